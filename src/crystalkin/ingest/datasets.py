"""Add to a dataset, and remove one."""

import json
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple, get_args

from crystalkin.crystal.errors import QueryError, SourceError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest.digests import is_upgraded
from crystalkin.ingest.intake import Intake
from crystalkin.ingest.journal import Journal, open_journal
from crystalkin.ingest.made_up_ids import MadeUpIds, with_hashed_path
from crystalkin.ingest.nodes import IndexEntry, storable
from crystalkin.ingest.progress import Progress
from crystalkin.ingest.type_planning import types_are_outdated
from crystalkin.ingest.unfinished_copies import (
    clear_unfinished_copy,
    holds_unfinished_copy,
    refuse_unfinished_copy,
)
from crystalkin.ingest.writing import Edit, Writer
from crystalkin.labels.label import Label
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.parallel.workers import Workers
from crystalkin.readers import Scan
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import EntrySelection
from crystalkin.schema.graph import NODES, Values, structure_key
from crystalkin.schema.rows import IngestReport, Kind, LabelRow
from crystalkin.store.protocol import (
    Reader,
    Store,
    all_rows,
    lookup,
    no_such_dataset,
    read_datasets,
    stored_settings,
    unlinked_datasets,
)

LONGEST_NAME = 1000


class Target(NamedTuple):
    """The dataset that an ingest fills."""

    name: str
    kind: Kind | None
    """None keeps the kind of a dataset that exists."""
    mirror: bool = False
    """The dataset stands for the source: it keeps nothing that the source does not give now."""
    fingerprint: str | None = None
    """Tells later that the source has not changed, without reading it."""
    refresh: bool = False
    """Ask a service what it has now, whatever it said some days ago."""
    sync: bool = False
    """Also remove the entries that the source no longer has. One that is refused this time stays."""
    expected: int | None = None
    """The number of structures to come, for progress."""


def ingest(
    store: Store, workers: Workers, records: Scan, target: Target, settings: Settings, progress: Progress
) -> IngestReport:
    if not target.name.strip() or storable(target.name) != target.name or len(target.name) > LONGEST_NAME:
        raise QueryError(f"a dataset's name must be 1 to {LONGEST_NAME} printable characters")
    if target.kind not in (None, *get_args(Kind)):
        raise QueryError(f"the kind must be experimental, computed or generated, not {target.kind!r}")
    store.create(settings)
    stored_settings(store, settings)  # another process may have been first
    store.read(partial(refuse_unfinished_copy, location=store.location))
    with open_journal(store, target.name, settings) as journal:
        before, stored = store.read(partial(_read_dataset, name=target.name))
        kind = _kind(target, before)
        selection = EntrySelection(kind in ("computed", "generated"), target.refresh, progress)
        intake = Intake(journal, stored.values(), progress, lambda: selection.total or target.expected)
        settle = with_hashed_path if target.mirror else MadeUpIds(stored).settle
        accepted = intake.label(map(settle, records.references(selection)), workers, target.name, settings)
        del settle  # It holds every id.
        refused = [row for _, row in sorted(intake.refused.items())]

        edits = [Edit(stored.get(id), new) for id, new in accepted.items() if new != stored.get(id)]
        gone = {id for id in stored.keys() - accepted.keys() if _is_gone(stored[id], target, selection)}
        if target.sync:
            gone -= {row.id for row in refused}
            _check_read_whole(records, gone, bool(accepted or selection.coverage or selection.excluded))
        edits += [Edit(stored[id], None) for id in gone]
        alike = store.read(partial(_count_read_alike, journal=journal, dataset=target.name, edits=edits))
        covered, to_cover = _coverage(before, accepted.values(), target, selection)
        was_whole = before is not None and bool(before["complete"] or before["updating"])
        meanwhile = NODES["Dataset"].row(before or {}) | {
            "name": target.name,
            "kind": kind,
            "complete": False,
            "updating": was_whole,
            "fingerprint": None,
            "coverage": covered.to_json(),
        }
        final = meanwhile | {"complete": True, "updating": False, "fingerprint": target.fingerprint}
        final["coverage"] = to_cover.to_json()
        final["refused"] = json.dumps([row.model_dump() for row in refused]) if target.mirror else None
        if edits or not (before and before["complete"]):
            kept = (index_entry for id, index_entry in (stored | accepted).items() if id not in gone)
            counted = (before["site_sharing"], stored.values()) if before and before["complete"] else ()
            final["site_sharing"] = count_site_sharing(kept, *counted)
        unlinked = store.read(lambda reader: reader.unlinked)
        answered = bool(accepted or selection.coverage)  # a search that finds nothing is worth keeping
        if edits or (answered and (unlinked or final != before or store.read(types_are_outdated))):
            with store.writing() as graph:
                writer = Writer(graph, workers, journal, progress, len(edits))
                writer.write(edits, meanwhile, final if answered or len(stored) > len(gone) else None)
            unlinked = writer.unlinked

    changed = [edit for edit in edits if edit.new]
    return IngestReport(
        dataset=target.name,
        kind=kind,
        added=sum(edit.old is None for edit in changed),
        replaced=sum(edit.old is not None for edit in changed) - alike,
        unchanged=len(accepted) - len(changed) + alike + intake.repeats,
        removed=len(gone),
        passed_over=records.passed_over + selection.excluded.total(),
        excluded=dict(sorted(selection.excluded.items())),
        refused=refused,
        unlinked=[f"{system}: {cause}" for system, cause in sorted(unlinked.items())],
    )


def remove(store: Store, workers: Workers, name: str, settings: Settings, progress: Progress) -> int:
    """Leaves the graph that there would be had the dataset never been added."""
    if store.read(lambda reader: name in reader.datasets and holds_unfinished_copy(reader)):
        with store.writing() as graph:
            clear_unfinished_copy(graph)
        return 0
    with open_journal(store, name, settings) as journal:
        before, stored = store.read(partial(_read_dataset, name=name))
        if before:
            edits = [Edit(index_entry, None) for index_entry in stored.values()]
            meanwhile = before | {"complete": False, "updating": False, "fingerprint": None}
            with store.writing() as graph:
                Writer(graph, workers, journal, progress, len(edits)).write(edits, meanwhile, None)
            return len(edits)
    raise no_such_dataset(name, store.read(read_datasets))


def is_ingested(reader: Reader, target: Target) -> bool:
    """Whether an ingest would have nothing to do, as far as can be told without reading the source."""
    stored = reader.datasets.get(target.name)
    unchanged = stored and target.fingerprint and stored["fingerprint"] == target.fingerprint
    return bool(unchanged) and target.name not in unlinked_datasets(reader)


def earlier_refusals(reader: Reader, name: str) -> IngestReport | None:
    """The report that a new ingest of an unchanged `reference` would give, if it would refuse anything."""
    dataset = reader.datasets[name]
    refused = [LabelRow(**row) for row in json.loads(dataset["refused"] or "[]")]
    if not refused:
        return None
    (size,) = all_rows(reader, "dataset_size", [name])
    return IngestReport(dataset=name, kind=dataset["kind"], unchanged=size["structures"], refused=refused)


def _check_read_whole(records: Scan, gone: set[str], usable: bool) -> None:
    """An entry is not gone for being in a part of the source that could not be read."""
    if gone and (records.cut_short or not usable):
        cause = (
            f"{records.cut_short[0]} could not be read whole" if records.cut_short else "it gave no structure"
        )
        raise SourceError(
            f"{records.name} cannot be synced: {cause}, so {len(gone):,} entries might be removed wrongly; "
            "nothing was changed"
        )


def count_site_sharing(
    index_entries: Iterable[IndexEntry], earlier: str = "[]", counted: Iterable[IndexEntry] = ()
) -> str:
    """`earlier` has the counts for the entries `counted`, so that only the difference is looked at."""
    labels, before = ({each.label for each in entries} for entries in (index_entries, counted))
    added, gone = (SiteSharing.count(map(Label.parse, each)) for each in (labels - before, before - labels))
    return (SiteSharing.from_json(earlier) + added - gone).to_json()


def _is_gone(stored: IndexEntry, target: Target, selection: EntrySelection) -> bool:
    """Of an entry that this ingest has not taken. A search of some systems says nothing of the others."""
    if stored.id in selection.withdrawn:
        return True
    searched = selection.coverage
    return (target.mirror or target.sync) and (
        not searched or searched.scope != "systems" or searched.includes(stored.system)
    )


def _coverage(
    before: Values | None, accepted: Iterable[IndexEntry], target: Target, selection: EntrySelection
) -> tuple[Coverage, Coverage]:
    """What the dataset answers for while it is written, and afterwards."""
    earlier = Coverage.from_json(before["coverage"]) if before else Coverage()
    follows = target.mirror or target.sync
    if searched := selection.coverage:
        return earlier, searched if follows and searched.scope != "systems" else earlier | searched
    if follows or not before:
        return Coverage("all"), Coverage("all")
    return earlier, earlier | Coverage(exact=frozenset(each.system for each in accepted))


def _count_read_alike(reader: Reader, journal: Journal, dataset: str, edits: Iterable[Edit]) -> int:
    """Of the entries that an earlier release read, those that still have the same atoms and columns."""
    digests = {
        structure_key(dataset, old.id): new.digest
        for old, new in edits
        if old and new and is_upgraded(old.digest)
    }
    alike = 0
    for key, digest in digests.items():
        (new,) = journal.tables(digest)["Structure"]
        for row in all_rows(reader, "structure_node", [key]):
            alike += all(row["node"][name] == new[name] for name in ("crystal", "properties"))
    return alike


def _read_dataset(reader: Reader, name: str) -> tuple[Values | None, dict[str, IndexEntry]]:
    dataset = read_datasets(reader).get(name)
    entries = reader.rows(lookup("dataset_entries"), dataset=name) if dataset else []
    return dataset, {row["id"]: IndexEntry(**row) for row in entries}


def _kind(target: Target, before: Values | None) -> Kind:
    kind = target.kind or (before["kind"] if before else None)
    if kind is None:
        raise QueryError(f"say whether the dataset {target.name!r} is experimental, computed or generated")
    if before is None or before["kind"] == "unspecified":
        return kind
    if kind not in ("unspecified", before["kind"]):
        raise QueryError(
            f"the dataset {target.name!r} is {before['kind']}, not {kind}; name another, or remove it first"
        )
    return before["kind"]
