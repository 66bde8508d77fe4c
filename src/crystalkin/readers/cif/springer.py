"""Springer Materials and the Pauling File, which give one structure in up to three blocks."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from crystalkin.readers.records import Record

_BLOCK = re.compile(r"(?i)block (sm_\w+)-(?:standardized_unitcell|published_cell|niggli_reduced_cell)")
_EMPTY_SITES = re.compile(r"(?m)^[ \t]*\?(?:[ \t]+\?){4,}\s*$")


def without_repeats(records: Iterable[Record]) -> Iterator[Record]:
    """Of a datasheet's blocks, the first that has sites. That is the standardised cell, if it has any."""
    for datasheet, blocks in groupby(records, key=_datasheet):
        if datasheet:
            yield min(blocks, key=_is_empty)
        else:
            yield from blocks


def _datasheet(record: Record) -> str | None:
    match = _BLOCK.fullmatch(record.place)
    return match[1] if match else None


def _is_empty(record: Record) -> bool:
    _, found, sites = record.content.partition("_atom_site_fract_z")
    return not found or bool(_EMPTY_SITES.search(sites.partition("loop_")[0]))
