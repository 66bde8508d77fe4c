"""Excel workbooks: every sheet that has a column of structures."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from crystalkin.crystal.errors import SourceError
from crystalkin.readers.records import NoStructures, ReadOptions, Record, refused
from crystalkin.readers.streams import check_ratio
from crystalkin.readers.tables.delimited import find_in_sheet

_CELL_LENGTH = 32_767
"""Excel cuts longer text off, and says nothing."""


def find(path: Path, options: ReadOptions) -> Iterator[Record]:
    with path.open("rb") as stream:
        with zipfile.ZipFile(stream) as archive:
            check_ratio(sum(member.file_size for member in archive.infolist()), path.stat().st_size)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            yield from _in_sheets(book.worksheets, options)


def _in_sheets(sheets: list[Any], options: ReadOptions) -> Iterator[Record]:
    found = False
    failure: SourceError = NoStructures("has no sheet with a column of structures")
    for sheet in sheets:
        try:
            with suppress(NoStructures):
                for record in find_in_sheet(_rows(sheet), options):
                    found = True
                    place = f"sheet {sheet.title}, {record.place}" if len(sheets) > 1 else record.place
                    yield replace(_unless_cut(record), place=place)
        except SourceError as error:
            if not options.structure_column or "has no column" not in str(error):
                raise
            failure = error  # The column that the user named may be on another sheet.
    if not found:
        raise failure


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state a wrong size.
    for cells in sheet.iter_rows(values_only=True):
        row = ["" if cell is None else unescape(str(cell)) for cell in cells]
        if any(map(str.strip, row)):
            yield row


def _unless_cut(record: Record) -> Record:
    if isinstance(record.content, str) and len(record.content) == _CELL_LENGTH:
        cut = refused(f"is cut off at the {_CELL_LENGTH:,} characters that a cell of Excel holds")
        return replace(record, parse=cut.parse, content=cut.content)
    return record
