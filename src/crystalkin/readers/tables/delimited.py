"""CSV and TSV, and finding the header among the rows of any sheet."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from crystalkin.readers import limits
from crystalkin.readers.records import ReadOptions, Record
from crystalkin.readers.tables.structure_column import SAMPLE_ROWS, find_rows, holds_structure

_DELIMITERS = ",;\t|"
_END = "\ue000"
"""Fed to the parser after the last line. It ends up inside a cell only if a quote was never closed."""
_SAMPLE_BYTES = 2**18


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.STRUCTURE_BYTES))
    lines = iter(lines)
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if size > _SAMPLE_BYTES and len(head) > SAMPLE_ROWS:
            break
    delimiter = max(_DELIMITERS, key=lambda candidate: _fit(head, candidate))
    rows = (row for row in _rows(chain(head, lines, ["\n", _END]), delimiter) if row != [_END])
    yield from find_in_sheet(rows, options)


def find_in_sheet(rows: Iterator[list[str]], options: ReadOptions) -> Iterator[Record]:
    """Rows that are not empty: perhaps titles, perhaps a header, and then one structure each."""
    sample = list(islice(rows, SAMPLE_ROWS))
    start = _header_index(sample)
    names = _distinct(sample[start]) if start is not None else []
    if start is None or not names:
        names = [f"column {number}" for number in range(1, max(map(len, sample), default=0) + 1)]
    body = chain(sample[0 if start is None else start + 1 :], rows)
    header = sample[start] if start is not None else None
    yield from find_rows((_as_mapping(names, row) for row in body if row != header), options)


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    return filter(_is_filled, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))


def _is_filled(row: list[str]) -> bool:
    return any(cell and not cell.isspace() for cell in row)


def _is_data(row: list[str]) -> bool:
    return any(holds_structure(cell) or cell.startswith("[[") for cell in row)


def _fit(head: list[str], delimiter: str) -> tuple[bool, bool, int]:
    """The right delimiter makes the first row with a structure as wide as a row above it."""
    rows = []
    try:
        for row in islice(_rows(head, delimiter), SAMPLE_ROWS):
            if _is_data(row):
                whole = any(holds_structure(cell) and not cell.endswith('"') for cell in row)
                return whole, len(row) in rows, len(row)
            rows.append(len(row))
    except csv.Error:
        pass
    return False, False, 0


def _header_index(sample: list[list[str]]) -> int | None:
    """Titles may stand above the header, and rows without a structure below it."""
    first = next((index for index, row in enumerate(sample) if _is_data(row)), None)
    if first is None:
        return 0 if sample else None
    column = next(i for i, cell in enumerate(sample[first]) if _is_data([cell]))
    above = [index for index in range(first) if len(sample[index]) > column and sample[index][column].strip()]

    def likeness(index: int) -> tuple[bool, int]:
        row = sample[index]
        named = bool(re.search(r"(?i)cif|struct|poscar|lattice", row[column])) and len(row[column]) < 40
        return named and len(row) >= len(sample[first]) - 1, sum(bool(cell.strip()) for cell in row)

    return max(above, key=likeness, default=None)


def _distinct(header: list[str]) -> list[str]:
    names: dict[str, None] = {}
    for number, cell in enumerate(header, start=1):
        name = cell.strip()
        names[f"{name or 'column'} {number}" if name in names else name] = None
    return list(names)


def _as_mapping(names: list[str], row: list[str]) -> dict[Any, str]:
    """A fault in the row itself goes under None."""
    mapping: dict[Any, str] = dict(zip(names, row, strict=False))
    if row[-1].endswith(_END):
        mapping[None] = "is cut off: the file ends inside a quoted cell"
    elif _is_filled(row[len(names) :]):
        mapping[None] = "has more cells than the header has names; a quote or a delimiter is astray"
    return mapping
