"""Label sources with no database."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from crystalkin.crystal.errors import QueryError, StructureError
from crystalkin.crystal.settings import Rule, Settings
from crystalkin.ingest.record_labels import label_record, refuse_record
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.parallel.workers import Workers
from crystalkin.readers import Entry, ReadOptions, Record, scan
from crystalkin.schema.rows import LabelRow, ParentRow


def label_fields(entry: Entry, labelled: Labelled | None, *, parents: bool = True) -> dict[str, Any]:
    """The fields of a `LabelRow`, and so the first of a `MatchRow`."""
    fields = {"id": entry.id, "source": entry.source, "repairs": list(entry.repairs), "error": entry.error}
    if labelled is None:
        return fields
    return fields | {
        "formula": labelled.crystal.formula,
        "composition": labelled.crystal.composition,
        "space_group": labelled.label.space_group,
        "ordered": labelled.label.ordered,
        "label": str(labelled.label),
        "parents": [
            ParentRow(label=str(p.label), method=p.method, paper=p.paper, subgroup_index=p.subgroup_index)
            for p in (labelled.parents if parents else ())
        ],
    }


def label_row(entry: Entry, labelled: Labelled | None, *, parents: bool = True) -> LabelRow:
    return LabelRow(**label_fields(entry, labelled, parents=parents))


def label_rows(
    records: Iterable[Record], workers: Workers, settings: Settings, rule: Rule
) -> Iterator[LabelRow]:
    return workers.map(partial(_row_of, settings=settings, rule=rule), records, refused_row)


def _row_of(record: Record, settings: Settings, rule: Rule) -> LabelRow:
    return label_row(*label_record(record, settings, rule))


def refused_row(record: Record, cause: str) -> LabelRow:
    return label_row(*refuse_record(record, cause))


def only_record(source: Any, options: ReadOptions) -> Record:
    """The record of a source that must hold one structure."""
    return scan(source, options).only()


def label_or_raise(record: Record, settings: Settings, rule: Rule) -> tuple[Entry, Labelled]:
    entry, labelled = label_record(record, settings, rule)
    if labelled is None:
        raise StructureError(entry.error)
    return entry, labelled


def label_one(record: Record, settings: Settings, rule: Rule) -> LabelRow:
    return label_row(*label_or_raise(record, settings, rule))


def parent_cif_of(record: Record, label: Label, settings: Settings) -> str:
    """The idealised parent with this label."""
    from crystalkin.labels.cif_writer import to_cif
    from crystalkin.lineage.ancestors import parent_crystal

    entry, labelled = label_or_raise(record, settings, "geometry")
    if label not in (parent.label for parent in labelled.parents):
        raise no_such_parent(entry.id, labelled)
    return to_cif(parent_crystal(labelled, label), settings)


def no_such_parent(id: str, labelled: Labelled) -> QueryError:
    labels = " ".join(str(parent.label) for parent in labelled.parents)
    return QueryError(f"name one of the parents of {id}: {labels}" if labels else f"{id} has no parent")


def chemical_systems(records: Iterable[Record], workers: Workers) -> frozenset[str]:
    """Those of the records that can be read. They limit what a remote source fetches."""
    return frozenset(filter(None, workers.map(_system_of, records, lambda record, cause: None)))


def _system_of(record: Record) -> str | None:
    crystal = record.read().crystal
    return crystal.chemical_system if crystal else None
