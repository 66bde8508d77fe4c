"""The table of formats: the one place where a file's name, or its first lines, choose how it is read."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from crystalkin.readers.records import ReadOptions, Record
from crystalkin.readers.streams import Stream, as_lines, as_text, on_disk

HEAD = 2**16
"""A signature is looked for in this many bytes."""


@dataclass(frozen=True)
class Format:
    name: str
    extensions: str
    """In lower case, separated by spaces."""
    finder: str
    """The function `(opened file, options) -> records`, as `module:name`. It is imported on first use."""
    opening: Callable[[Stream], AbstractContextManager[Any]] = as_lines
    file_names: str = ""
    """A pattern for the names that a program always gives such files."""
    signature: str = ""
    """A pattern that the start of such a file matches, whatever its name."""
    guess: str = ""
    """A looser one. It serves for a file that the user named, and so believes to hold structures."""
    as_value: str = ""
    """A pattern found in such text when it is a string in memory, or a table's cell."""

    def find(self, stream: Stream, options: ReadOptions) -> Iterator[Record]:
        with self.opening(stream) as opened:
            yield from self._finder()(opened, options)

    def find_in_text(self, text: str, options: ReadOptions) -> Iterator[Record]:
        return self._finder()(io.StringIO(text, newline=None), options)

    def _finder(self) -> Callable[[Any, ReadOptions], Iterator[Record]]:
        return resolve_name(f"crystalkin.readers.{self.finder}")


_NUMBER = r"[ \t]*[+-]?[\d.]+(?:[ed][+-]?\d+)?(?![^\s,!#]),?"
_REMARK = r"[ \t]*(?:[^\d\s.+-].*)?\r?\n"
_VASP_CELL = rf"\A.*\n{_NUMBER}(?:{_NUMBER * 2})?{_REMARK}(?:{_NUMBER * 3}{_REMARK}){{3}}"
_CIF_BLOCK = r"\A(?:\s|#.*)*+data_\S*\s+[_#l]"
_CIF_STRUCTURE = r"_(?:cell[_.]length_a|atom_site[_.](?:fract|cartn)_x)"
_XYZ_FRAME = r"\A\s*+\d+\s*\n.*lattice\s*="

CIF = Format(
    "CIF",
    "cif mcif",
    "cif:find",
    signature=rf"{_CIF_BLOCK}(?s:.*){_CIF_STRUCTURE}",
    guess=_CIF_BLOCK,
    as_value=_CIF_STRUCTURE,
)
FORMATS = (
    CIF,
    Format("extended XYZ", "extxyz xyz", "programs.extxyz:find", signature=_XYZ_FRAME, as_value=_XYZ_FRAME),
    Format(
        "POSCAR",
        "vasp poscar contcar",
        "programs.poscar:find",
        file_names=r"(?:poscar|contcar)(?:[_-][^.]*)?",
        signature=rf"{_VASP_CELL}(?:.*\n){{1,40}}? *(?:direct|cartesian)",
        guess=_VASP_CELL,
        as_value=_VASP_CELL,
    ),
    Format("ASE database", "db", "programs.ase_files:find_database", on_disk),
    Format("ASE trajectory", "traj", "programs.ase_files:find_trajectory", on_disk),
    Format("JSON", "json", "tables.json_files:find", as_text, guess=r"\A\s*[{\[]"),
    Format("JSON Lines", "jsonl ndjson", "tables.json_files:find_lines", as_text),
    Format("Parquet", "parquet pq", "tables.parquet_files:find", on_disk),
    Format("CSV", "csv tsv tab", "tables.delimited:find", guess=r"\A"),
)
"""Where several patterns match, the first format is taken."""

BY_EXTENSION = {extension: format for format in FORMATS for extension in format.extensions.split()}
NAMES = ", ".join(format.name for format in FORMATS)


def of_file(name: str, extension: str, stream: Stream) -> Format | None:
    """The extension decides, then the first lines, then the name."""
    if extension in BY_EXTENSION:
        return BY_EXTENSION[extension]
    return _matching("signature", _head(stream)) or next(
        (f for f in FORMATS if f.file_names and re.fullmatch(f.file_names, name, re.IGNORECASE)), None
    )


def guessed(stream: Stream) -> Format | None:
    return _matching("guess", _head(stream))


def of_value(text: str) -> Format | None:
    return _matching("as_value", text)


def _head(stream: Stream) -> str:
    return stream.peek(HEAD)[:HEAD].decode("utf-8-sig", "replace")


def _matching(field: str, text: str) -> Format | None:
    for format in FORMATS:
        if (pattern := getattr(format, field)) and re.search(pattern, text, re.IGNORECASE):
            return format
    return None
