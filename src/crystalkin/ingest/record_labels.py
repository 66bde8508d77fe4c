"""Read and label one record. This runs in the workers."""

from dataclasses import replace

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Rule, Settings
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.readers import Entry, Record


def label_record(
    record: Record, settings: Settings, rule: Rule, *, parents: bool = True
) -> tuple[Entry, Labelled | None]:
    """A structure that cannot be read or labelled gives None, and an entry with its error.

    With `parents=False` they are left until first use, and the caller must then catch `StructureError`.
    """
    entry = record.read()
    if entry.crystal is None:
        return entry, None
    try:
        labelled = label_crystal(entry.crystal, settings, rule)
        if parents:
            _ = labelled.parents
        return entry, labelled
    except StructureError as error:
        return replace(entry, crystal=None, error=f"{entry.place}: {error}"), None


def refuse_record(record: Record, cause: str) -> tuple[Entry, None]:
    """What `label_record` would give for a record that ended its worker."""
    error = f"{record.place}: {cause}"
    return Entry(id=record.id, source=record.source, place=record.place, crystal=None, error=error), None
