"""COD's table of entries, as its search gives it in CSV.

The columns are those that cod-tools fills (COD::CIF::Data::CIF2COD). The whole table is about 400 MB, so
only what chooses an entry is kept.
"""

import csv
import hashlib
import io
from collections.abc import Callable, Iterator
from itertools import dropwhile
from typing import IO, Any, NamedTuple

from crystalkin.crystal.structure import system_of
from crystalkin.readers.provenance import Reason, is_molecular, reason_in_columns
from crystalkin.readers.species import parse_formula

_COLUMNS = ("formula", "calcformula", "mineral", "method", "duplicateof", "status", "flags", "svnrevision")


class IndexRow(NamedTuple):
    code: str
    revision: str
    """Changes whenever the entry's CIF does."""
    systems: list[str]
    """Of the authors' formula and of the one calculated from the sites. They often differ."""
    molecular: bool
    reason: Reason | None


def condense(answer: IO[bytes], progress: Callable[[int], None] = lambda rows: None) -> bytes:
    """A line for each entry, which `rows` reads. Comments come first. An empty list may lack a header."""
    lines = io.TextIOWrapper(answer, "utf-8-sig", "replace", newline="")
    table = csv.reader(dropwhile(lambda line: line.startswith("#") or line.isspace(), lines))
    kept, whole = bytearray(), True
    try:
        header = next(table, None)
        if header is None:
            return b""
        if not {"file", "formula"} <= set(header):
            raise ValueError("the answer is not a list of COD entries")
        code_at = header.index("file")
        wanted = [(name, header.index(name)) for name in _COLUMNS if name in header]
        for count, cells in enumerate(table):
            if len(cells) > code_at and _is_code(cells[code_at]):
                whole = len(cells) >= len(header)
                # Where a stray quote has shifted the columns, the entry is fetched and its CIF decides.
                columns = {name: cells[at] for name, at in wanted} if len(cells) == len(header) else {}
                kept += _line(cells[code_at], columns, cells).encode()
            if count % 1000 == 0:
                progress(count)
    except csv.Error as failure:
        raise ValueError(f"the list of COD entries is damaged ({failure})") from None
    if not whole:
        raise ValueError("the list of COD entries is cut off; run again")
    return bytes(kept)


def rows(condensed: bytes) -> Iterator[IndexRow]:
    reason: Any
    for line in io.BytesIO(condensed):
        code, revision, systems, molecular, reason = line[:-1].decode().split("\t")
        yield IndexRow(code, revision, systems.split(), bool(molecular), reason or None)


def _is_code(text: str) -> bool:
    return 7 <= len(text) < 12 and text.isascii() and text.isdigit()


def _line(code: str, columns: dict[str, str], cells: list[str]) -> str:
    stated, calculated = (columns.get(name, "").strip("- ") for name in ("formula", "calcformula"))
    formula = parse_formula(stated)
    systems = {system_of(formula), system_of(formula if calculated == stated else parse_formula(calculated))}
    molecular = is_molecular(formula) and columns.get("mineral", "") in ("", "NULL", "\\N")
    reason = reason_in_columns(columns)
    if not reason and "has coordinates" not in columns.get("flags", "has coordinates"):
        reason = "without_coordinates"
    revision = columns.get("svnrevision", "")
    if not revision.isdecimal():
        revision = hashlib.blake2b(ascii(cells).encode(), digest_size=8).hexdigest()
    return f"{code}\t{revision}\t{' '.join(sorted(systems))}\t{'m' * molecular}\t{reason or ''}\n"
