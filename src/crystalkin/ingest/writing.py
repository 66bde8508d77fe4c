"""Write structures together with the phases of every chemical system that they touch.

Each commit holds whole systems, so after any of them the phases are exactly those of the structures in it.
Work is ordered by system, so that a crowded one is linked once and not once a batch.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.journal import Journal
from crystalkin.ingest.link_turns import link_systems
from crystalkin.ingest.linking import Members, leave_unlinked
from crystalkin.ingest.nodes import IndexEntry, Tables, storable
from crystalkin.ingest.phase_changes import StoredLayer, read_layers
from crystalkin.ingest.progress import Done, Progress
from crystalkin.ingest.type_planning import TypePlanning
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import NODES, Change, Values, structure_key
from crystalkin.store.protocol import (
    Conflict,
    Header,
    Reader,
    Writing,
    all_rows,
    busy,
    lookup,
    read_datasets,
    table_rows,
)

BATCH = 5000
"""Structures, new or linked anew, in one commit. This bounds memory; a commit costs up to seconds."""

_ATTEMPTS = 20
_SIZES = NODES["ChemicalSystem"].only("size")


class Edit(NamedTuple):
    """A structure that is added, removed, or replaced."""

    old: IndexEntry | None
    new: IndexEntry | None

    @property
    def index_entry(self) -> IndexEntry:
        return next(each for each in (self.new, self.old) if each)

    @property
    def systems(self) -> set[str]:
        return {system for each in self if each for system in (each.system, each.host) if system}


class Writer:
    def __init__(
        self, graph: Writing, workers: Workers, journal: Journal, progress: Progress, total: int
    ) -> None:
        """`total` is the number of edits that are to be written."""
        self._graph = graph
        self._total = total
        self._workers = workers
        self._journal = journal
        self._progress = progress
        self._done = 0
        self.unlinked: dict[str, str] = {}
        """The cause, for each system that could not be linked."""

    def write(self, edits: Sequence[Edit], meanwhile: Values, final: Values | None) -> None:
        """The dataset's node is `meanwhile` until the last commit, and then `final`, or gone.

        The last batch also links the systems that an earlier ingest could not. The structure types follow
        it, since those span all systems.
        """
        batches = self._graph.read(partial(_batches, edits=edits))
        for batch in batches:
            self._insist(partial(self._commit, batch, meanwhile, last=batch is batches[-1]))
            self._done += len(batch)
            self._progress("linking", Done(self._done, self._total))
        self._insist(partial(self._finish, meanwhile["name"], final))

    def _insist(self, commit: Callable[[], None]) -> None:
        for _ in range(_ATTEMPTS):
            with suppress(Conflict):
                return commit()
        raise busy(self._graph.location)

    def _finish(self, name: str, dataset: Values | None) -> None:
        planning = TypePlanning(self._workers, self._progress)

        def plan(reader: Reader) -> tuple[Change, int]:
            change = planning.step(reader)
            if planning.finished:
                _plan_dataset(reader, change, name, dataset)
            return change, reader.header.revision

        while not planning.finished:
            self._write(*self._graph.read(plan))
            planning.committed()
        self.unlinked |= {f"the structure types {key}": cause for key, cause in planning.failures.items()}

    def _commit(self, batch: Sequence[Edit], dataset: Values, last: bool) -> None:
        self._write(*self._plan(batch, dataset, last))

    def _plan(self, batch: Sequence[Edit], dataset: Values, last: bool) -> tuple[Change, int]:
        """The change, and the revision that it is made from."""
        name = dataset["name"]

        def start(reader: Reader) -> tuple[Header, Change, list[Members], dict[str, StoredLayer]]:
            change = Change()
            change.deleted["Structure"] = {structure_key(name, edit.old.id) for edit in batch if edit.old}
            for edit in batch:
                if edit.new:
                    change.add(self._journal.tables(edit.new.digest))
            _plan_dataset(reader, change, name, dataset)
            _plan_labels(reader, change, {edit.old.label for edit in batch if edit.old})
            touched = set().union(*(edit.systems for edit in batch))
            if last:
                touched |= reader.unlinked.keys() - self.unlinked.keys()
            stored = read_layers(reader, touched)
            return reader.header, change, _members(reader, change, touched, stored), stored

        header, change, systems, stored = self._graph.read(start)
        for members, tables in self._link(systems, header.settings, len(batch)):
            stored.pop(members.system, StoredLayer()).replace(tables, change)
        for emptied in stored.values():
            emptied.replace({}, change)
        return change, header.revision

    def _write(self, change: Change, revision: int) -> None:
        if change.is_large:
            self._workers.free_memory()
        self._graph.commit(change, revision)

    def _link(
        self, systems: list[Members], settings: Settings, count: int
    ) -> Iterator[tuple[Members, Tables]]:
        def give_up(members: Members, cause: str) -> Tables:
            self.unlinked[members.system] = cause
            tables = leave_unlinked(members, settings)
            tables["ChemicalSystem"][0]["unlinked"] = storable(cause)
            return tables

        for members in systems:
            self.unlinked.pop(members.system, None)

        done, total = 0, sum(each.size for each in systems)
        for members, tables in link_systems(systems, self._workers, settings, give_up, self._progress):
            self._progress("linking", Done(self._done + count * done // total, self._total))
            done += members.size  # Only the commit completes the batch.
            yield members, tables


def _batches(reader: Reader, edits: Sequence[Edit]) -> list[list[Edit]]:
    def place(edit: Edit) -> str:
        return edit.index_entry.host or edit.index_entry.system

    systems = {system for edit in edits for system in edit.systems}
    sizes = {row["name"]: row["size"] for row in table_rows(reader, _SIZES, systems)}
    batches: list[list[Edit]] = [[]]
    weight = 0
    for _, group in groupby(sorted(edits, key=lambda e: (place(e), e.index_entry.id)), place):
        if weight >= BATCH:
            batches.append([])
            weight = 0
        together = list(group)
        batches[-1] += together
        touched = set().union(*(edit.systems for edit in together))
        weight += len(together) + sum(sizes.get(system, 0) for system in touched)
    return batches


def _plan_dataset(reader: Reader, change: Change, name: str, dataset: Values | None) -> None:
    if dataset is None:
        change.deleted["Dataset"].add(name)
    elif name in read_datasets(reader):
        change.updated["Dataset"].append(dataset)
    else:
        change.added["Dataset"].append(dataset)


def _plan_labels(reader: Reader, change: Change, labels_left: set[str]) -> None:
    """Add only the labels that are missing, and delete those that no structure will point to."""
    wanted = {values["sword"]: values for values in change.added["Label"]}
    present = set(reader.table(NODES["Label"].only(), list(wanted))["sword"].to_pylist())
    change.added["Label"] = [values for label, values in wanted.items() if label not in present]

    leaving = change.deleted["Structure"]
    parents = all_rows(reader, "structure_parents", leaving)
    orphans = (labels_left | {row["label"] for row in parents}) - wanted.keys()
    for query in ("label_structures", "label_children"):
        users = reader.each(lookup(query), orphans)
        orphans = {label for label in orphans if all(row["key"] in leaving for row in users[label])}
    change.deleted["Label"] = orphans


def _members(reader: Reader, change: Change, systems: set[str], stored: Collection[str]) -> list[Members]:
    """Those that the systems have after the change."""
    structures: dict[str, dict[str, str]] = defaultdict(dict)
    hosts: dict[str, dict[str, str]] = defaultdict(dict)
    for query, specimens in (("system_members", structures), ("system_hosts", hosts)):
        for system, rows in reader.each(lookup(query), stored).items():
            specimens[system] = {
                r["key"]: r["specimen"] for r in rows if r["key"] not in change.deleted["Structure"]
            }
    new: Counter[str] = Counter()
    for values in change.added["Structure"]:
        new.update(filter(None, (values["chemical_system"], values["host_system"])))
        structures[values["chemical_system"]][values["key"]] = values["specimen"]
        if values["host"]:
            hosts[values["host_system"]][values["key"]] = values["host"]
    mapped = read_mapped(reader, stored)
    members = [
        Members(s, structures[s], hosts[s], mapped=mapped.get(s, ()), new=new[s])
        for s in sorted(systems)
        if structures[s] or hosts[s]
    ]
    # The largest first, so that no core is left waiting for it at the end.
    return sorted(members, key=lambda each: -each.size)


def read_mapped(reader: Reader, systems: Iterable[str]) -> dict[str, tuple[str, ...]]:
    found = reader.each(lookup("system_mapped"), systems)
    return {system: tuple(row["mapped"] for row in rows if row["mapped"]) for system, rows in found.items()}
