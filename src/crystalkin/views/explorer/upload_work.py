"""What is done with an uploaded file in a worker, so that no file can hang or crash the server."""

import pickle
from typing import NamedTuple

from crystalkin.crystal.errors import SourceError
from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import Label
from crystalkin.lineage.ancestors import parent_crystal
from crystalkin.queries.label_rows import label_or_raise
from crystalkin.readers import Record, scan_upload
from crystalkin.views.explorer import capacity


class Contents(NamedTuple):
    records: list[Record]
    passed_over: int
    """Files of an archive that hold no structure."""
    passed_over_names: list[str]


def split_upload(data: bytes, name: str) -> Contents:
    records: list[Record] = []
    scan, size = scan_upload(name, data), 0
    for record in scan:
        records.append(record)
        size += len(pickle.dumps(record))
        if len(records) > capacity.UPLOAD_STRUCTURES or size > capacity.UNPACKED_BYTES:
            raise SourceError(
                f"The explorer takes at most {capacity.UPLOAD_STRUCTURES} structures at a time, and "
                f"{capacity.UNPACKED_BYTES // 2**20} MiB once unpacked. Use `crystalkin match` for this file."
            )
    return Contents(records, scan.passed_over, scan.passed_over_names)


def ancestor_labels(record: Record, asked: Label | None, settings: Settings) -> set[str]:
    """The parent labels that the structure descends from. The others serve only the paper's rule.

    It is an error if the one asked for is no parent.
    """
    _, labelled = label_or_raise(record, settings, "geometry")
    if asked:
        parent_crystal(labelled, asked)
    return {str(parent.label) for parent in labelled.parents if parent.ancestor}
