"""The structure in each row of a table, whatever file the rows come from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from crystalkin.crystal.errors import SourceError
from crystalkin.readers import dictionaries, formats, objects
from crystalkin.readers.columns import id_column, named_column, plain, scalars, split_id
from crystalkin.readers.records import NoStructures, ReadOptions, Record, refused

SAMPLE_ROWS = 50
"""Titles, headers and the first structure are looked for in this many rows."""
_DICTIONARY = re.compile(r"""['"](?:sites|(?:cartesian|fractional)_site_positions|lattice_mat)['"]\s*:""")


def find_rows(
    rows: Iterable[Mapping[Any, Any]], options: ReadOptions, in_memory: bool = False
) -> Iterator[Record]:
    """A row with a fault of its own has the cause under the key None."""
    rows = iter(rows)
    sample = list(islice(rows, SAMPLE_ROWS))
    names = [name for name in dict.fromkeys(name for row in sample for name in row) if name is not None]
    if in_memory and not sample:
        return
    try:
        column = structure_column(names, sample, options)
    except NoStructures:  # A model may begin with nothing but failed samples.
        column = next((name for name in names if plain(name) in ("cif", "structure")), None)
        if not (in_memory and column):
            raise
    identity = id_column(names, options.id_column)
    optimade = (*dictionaries.OPTIMADE_FIELDS, *(f for f in dictionaries.OPTIMADE_SPAN_FIELDS if f in names))
    structural = optimade if column is None else (column,)
    for number, row in enumerate(chain(sample, rows), start=1):
        if None in row:
            record = refused(row[None])
        elif column is None:
            record = Record(dictionaries.parse, {key: row.get(key) for key in structural})
        else:
            record = in_cell(row.get(column), options)
        own, properties = split_id(
            scalars({k: v for k, v in row.items() if k and k not in structural}), identity
        )
        yield replace(
            record, place=f"row {number}", id=own or record.id, properties=record.properties | properties
        )


def structure_column(names: list[str], sample: list[Mapping[str, Any]], options: ReadOptions) -> str | None:
    """The column of structures, or None where each is spread over OPTIMADE's columns."""
    if options.structure_column:
        return named_column(names, options.structure_column)
    if {"lattice_vectors", "species_at_sites"} <= {*names} and {*dictionaries.OPTIMADE_POSITIONS} & {*names}:
        return None
    columns = [name for name in names if any(holds_structure(row.get(name)) for row in sample)]
    # MP-20 and its kin give one structure in several forms, as cif and cif.conv.
    if len(columns) > 1 and all(plain(name).startswith(plain(columns[0]) + "_conv") for name in columns[1:]):
        return columns[0]
    if len(columns) > 1:
        raise SourceError(
            f"the structures may be in {' or '.join(columns)}; choose one with --structure-column"
        )
    if not columns:
        raise NoStructures(
            "has no column of CIF text, POSCAR text or structure dictionaries, or is not UTF-8 text"
        )
    return columns[0]


def holds_structure(cell: Any) -> bool:
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if isinstance(cell, str):
        return len(cell) > 40 and bool(_DICTIONARY.search(cell) or formats.of_value(_unescaped(cell)))
    return objects.is_structure(cell) or (
        isinstance(cell, Mapping) and dictionaries.is_structure(cell.get("structure"))
    )


def in_cell(cell: Any, options: ReadOptions) -> Record:
    """The one structure in a table's cell."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if not isinstance(cell, str | float | None):
        return objects.find(cell, options) or Record(dictionaries.parse, cell)
    if not isinstance(cell, str) or not cell.strip():
        return refused("has no structure")
    records = list(islice(in_text(cell, options), 2))
    return records[0] if len(records) == 1 else refused("has several structures where one belongs")


def in_text(text: str, options: ReadOptions) -> Iterator[Record]:
    """The structures in text that has no file name to tell its format."""
    if text.lstrip().startswith("{"):
        return iter([Record(dictionaries.parse, text)])
    text = _unescaped(text)
    return (formats.of_value(text) or formats.CIF).find_in_text(text, options)


def _unescaped(text: str) -> str:
    """Some tables keep each cell on one line, with a backslash and an n for a line break."""
    return text if "\n" in text else text.replace("\\r", "").replace("\\n", "\n")
