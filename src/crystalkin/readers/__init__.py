"""Reading structures from files, folders, archives, services and objects in memory.

`scan` streams a source as cheap, picklable records. `Record.read` parses one, wherever it runs.
"""

from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.sources import (
    Scan,
    check_exists,
    is_remote,
    named_kind,
    names_nothing,
    read_one,
    scan,
    scan_upload,
)

__all__ = [
    "Entry",
    "ReadOptions",
    "Record",
    "Scan",
    "check_exists",
    "is_remote",
    "named_kind",
    "names_nothing",
    "read_one",
    "scan",
    "scan_upload",
]
