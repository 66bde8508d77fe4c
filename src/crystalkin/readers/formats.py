"""The table of formats: the one place where a file's name, or its first lines, choose how it is read."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from crystalkin.readers.records import ReadOptions, Record
from crystalkin.readers.streams import Stream, as_lines, as_text, decoded, on_disk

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
_COMMENTS = r"\A(?:\s|[#!].*)*+"
_XYZ_FRAME = r"\A\s*+\d+\s*\n.*lattice\s*="

CIF = Format(
    "CIF",
    "cif mcif",
    "cif.blocks:find",
    signature=rf"{_CIF_BLOCK}(?s:.*){_CIF_STRUCTURE}",
    guess=_CIF_BLOCK,
    as_value=_CIF_STRUCTURE,
)
FORMATS = (
    CIF,
    Format("extended XYZ", "extxyz xyz", "programs.extxyz:find", signature=_XYZ_FRAME, as_value=_XYZ_FRAME),
    Format(
        "XDATCAR",
        "xdatcar",
        "programs.poscar:find_trajectory",
        file_names=r"xdatcar(?:[._-].*)?",
        signature=rf"{_VASP_CELL}(?:.*\n){{1,40}}? *direct +configuration",
    ),
    Format(
        "POSCAR",
        "vasp poscar contcar",
        "programs.poscar:find",
        file_names=r"(?:poscar|contcar)(?:[_-][^.]*)?",
        signature=rf"{_VASP_CELL}(?:[ \t]*[a-z].*\n){{0,3}}[ \t]*\d[ \t\d]*(?:[!#a-z].*)?\n",
        guess=_VASP_CELL,
        as_value=_VASP_CELL,
    ),
    Format(
        "vasprun.xml",
        "",
        "programs.vasprun:find",
        as_text,
        file_names=r"vasprun\.xml",
        signature=r"\A\s*(?:<\?xml.*?>)?\s*<modeling>",
    ),
    Format(
        "OUTCAR",
        "outcar",
        "programs.through_ase:find_outcar",
        on_disk,
        file_names=r"outcar(?:[._-].*)?",
        signature=r"\A\s*vasp\.\d(?s:.*)POTCAR:",
    ),
    Format("SHELX or AIRSS", "res ins", "programs.shelx:find", signature=r"\ATITL(?s:.*)\nCELL +\d"),
    Format(
        "CASTEP output",
        "castep",
        "programs.through_ase:find_castep_output",
        on_disk,
        signature=r"\| +CCC +AA +SSS +TTTTT",
    ),
    Format("CASTEP cell", "cell", "programs.castep:find"),
    Format(
        "pw.x output",
        "pwo",
        "programs.through_ase:find_espresso_output",
        on_disk,
        signature=r"(?m:^) +Program PWSCF v",
    ),
    Format("pw.x input", "pwi", "programs.espresso:find", signature=rf"{_COMMENTS}&(?s:.*)ibrav *="),
    Format(
        "FHI-aims output",
        "",
        "programs.through_ase:find_aims_output",
        on_disk,
        signature=r"Invoking FHI-aims \.\.\.|(?m:^) +FHI-aims version +:",
    ),
    Format(
        "FHI-aims geometry",
        "",
        "programs.aims:find",
        file_names=r"geometry\.in",
        signature=rf"{_COMMENTS}(?:lattice_vector|atom|atom_frac)[ \t]+[\d.+-]",
    ),
    Format("LAMMPS dump", "lammpstrj", "programs.lammps:find_dump", signature=r"\AITEM: (?:TIME|UNITS)"),
    Format(
        "LAMMPS data",
        "",
        "programs.lammps:find_data",
        signature=r"\A.*\n(?:\s|#.*|\d+ +\w+ +types)*+\d+[ \t]+atoms\b(?s:.*)(?:xlo[ \t]+xhi|avec)",
    ),
    Format("ASE database", "db", "programs.ase_files:find_database", on_disk),
    Format("ASE trajectory", "traj", "programs.ase_files:find_trajectory", on_disk),
    Format("JSON", "json", "tables.json_files:find", as_text, guess=r"\A\s*[{\[]"),
    Format("JSON Lines", "jsonl ndjson", "tables.json_files:find_lines", as_text),
    Format("Parquet", "parquet pq", "tables.parquet_files:find", on_disk),
    Format("Excel", "xlsx xlsm", "tables.workbooks:find", on_disk),
    Format("CSV", "csv tsv tab", "tables.delimited:find", guess=r"\A"),
)
"""Where several patterns match, the first format is taken."""

BY_EXTENSION = {extension: format for format in FORMATS for extension in format.extensions.split()}
NAMES = ", ".join(format.name for format in FORMATS)


def of_file(name: str, extension: str, stream: Stream) -> Format | None:
    """The extension decides, then the name, then the first lines."""
    by_name = (f for f in FORMATS if f.file_names and re.fullmatch(f.file_names, name, re.IGNORECASE))
    return BY_EXTENSION.get(extension) or next(by_name, None) or _matching("signature", _head(stream))


def has_fixed_name(stem: str) -> bool:
    """Every run has such a file, so there the folder is what names the structure."""
    return stem.lower() in (
        "poscar",
        "contcar",
        "xdatcar",
        "outcar",
        "vasprun.xml",
        "geometry.in",
        "aims.out",
    )


def guessed(stream: Stream) -> Format | None:
    return _matching("guess", _head(stream))


def of_value(text: str) -> Format | None:
    return _matching("as_value", text)


def _head(stream: Stream) -> str:
    return decoded(io.BytesIO(stream.peek(HEAD)[:HEAD])).read()


def _matching(field: str, text: str) -> Format | None:
    for format in FORMATS:
        if (pattern := getattr(format, field)) and re.search(pattern, text, re.IGNORECASE):
            return format
    return None
