"""What is done with an uploaded file in a worker, so that no file can hang or crash the server."""

import pickle
from dataclasses import asdict
from typing import NamedTuple

from crystalkin.crystal.errors import SourceError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.lineage.ancestors import ancestor_at, parent_crystal
from crystalkin.lineage.evidence import evidence_of
from crystalkin.queries.label_rows import label_or_raise
from crystalkin.readers import Record, scan_upload
from crystalkin.schema.rows import Link
from crystalkin.views.explorer import capacity


def split_upload(data: bytes, name: str) -> list[Record]:
    records: list[Record] = []
    size = 0
    for record in scan_upload(name, data):
        records.append(record)
        size += len(pickle.dumps(record))
        if len(records) > capacity.UPLOAD_STRUCTURES or size > capacity.UNPACKED_BYTES:
            raise SourceError(
                f"The explorer takes at most {capacity.UPLOAD_STRUCTURES} structures at a time, and "
                f"{capacity.UNPACKED_BYTES // 2**20} MiB once unpacked. Use `crystalkin match` for this file."
            )
    return records


class Pairing(NamedTuple):
    crystals: list[Crystal]
    """The structure, after its idealised parent if one was named."""
    step: Link | None
    ancestors: set[str]
    """The parent labels that it descends from. The others serve only matching by the paper's rule."""


def beside_parent(record: Record, label: Label | None, settings: Settings) -> Pairing:
    _, labelled = label_or_raise(record, settings, "geometry")
    ancestors = {str(parent.label) for parent in labelled.parents if parent.ancestor}
    if label is None:
        return Pairing([labelled.crystal], None, ancestors)
    ideal = parent_crystal(labelled, label)
    position = [parent.label for parent in labelled.parents].index(label)
    ancestor = ancestor_at(labelled, position)
    if ancestor is None:
        return Pairing([ideal, labelled.crystal], None, ancestors)
    step = Link(id=str(label), **asdict(evidence_of(ancestor.mapping)))
    return Pairing([ancestor.cell.crystal, labelled.crystal], step, ancestors)
