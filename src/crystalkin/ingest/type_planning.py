"""Bring the structure types up to date with the phases.

The graph itself shows what is to be done: a new or newly linked phase has no type, and a type that has lost
a phase has fewer than its `size`. Where the work takes several commits, a mark stands between the first and
the last. So whatever cut an ingest short, the next one finishes the job.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from crystalkin.ingest.link_turns import TURN_SECONDS
from crystalkin.ingest.nodes import Tables
from crystalkin.ingest.progress import Done, Progress
from crystalkin.ingest.type_layer import (
    ENTRY_FIELDS,
    Begun,
    Isopointal,
    catalogue_row,
    sort_into_types,
)
from crystalkin.ingest.type_links import TypeIndex, link_types
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import NODES, Change, Values, grouped, structure_key
from crystalkin.store.protocol import Conflict, Reader, lookup, table_rows

SORTING_SECONDS = 3600.0
"""For one turn at one Wyckoff set."""

_READ_TOGETHER = 5000
"""Phases."""
_MOST_LISTED = 200
"""With more Wyckoff sets than this, reading all phases is quicker than testing each against the list."""
COMMITTED_TOGETHER = 20_000
"""Phases. This bounds memory."""
_UNDERIVED = -1
_MARK = catalogue_row("", "", None, "the types are not all linked yet")
"""No dataset has an empty name."""


_INDEXED = ("key", "wyckoff_set", "parent_sets")
_PHASE = NODES["Phase"].only("ordered", "inferred", "chemical_system", "crystal")
_ENTRY = NODES["Structure"].only("dataset", "specimen", *ENTRY_FIELDS)


def types_are_outdated(reader: Reader) -> bool:
    return bool(_outdated_sets(reader) or _is_marked(reader))


def _outdated_sets(reader: Reader) -> set[str]:
    return {
        row["wyckoff_set"] for name in ("untyped_sets", "shrunken_sets") for row in reader.rows(lookup(name))
    }


def _is_marked(reader: Reader) -> bool:
    return bool(table_rows(reader, NODES["TypeCatalogue"].only(), [_MARK["key"]]))


class TypePlanning:
    """Commit what `step` gives and call `committed`, until `finished`."""

    def __init__(self, workers: Workers, progress: Progress) -> None:
        self.workers, self.progress = workers, progress
        self.finished = False
        self.failures: dict[str, str] = {}
        """The cause for each Wyckoff set that could not be sorted. The phases of such a set keep no type, and
        its catalogues say why."""
        self.index = TypeIndex()
        self._revision: int | None = None
        self._uncommitted = False

    def committed(self) -> None:
        self._uncommitted = False

    def step(self, reader: Reader) -> Change:
        """`Conflict` if anything but the last step has been committed since, or if the read is run again."""
        if self._uncommitted or self._revision not in (None, reader.header.revision):
            raise Conflict("another process wrote while the types were being sorted")
        self._uncommitted = True
        self.reader, self.settings, self.change = reader, reader.header.settings, Change()
        marked = _is_marked(reader)
        if self._revision is None:
            self._start(marked)
        self._revision = reader.header.revision + 1
        if self._waiting:
            self._sort(self._waiting.pop(0))
        if self._waiting:
            self.change.added["TypeCatalogue"] += [] if marked else [_MARK]
        else:
            self._link()
            self.change.deleted["TypeCatalogue"].update([_MARK["key"]] if marked else [])
            self.finished = True
        return self.change

    def _start(self, marked: bool) -> None:
        outdated, rows = _outdated_sets(self.reader), []
        if outdated or marked:
            self.index.types = {row["key"]: row for row in self.reader.rows(lookup("type_index"))}
            self.index.underived.update(self.index.types if marked else ())
        if outdated:
            every = len(outdated) > _MOST_LISTED
            sets = [""] if every else sorted(outdated)
            rows = self.reader.rows(lookup("set_members"), every=every, sets=sets)
        self._members, self._stored = (
            grouped(rows, "wyckoff_set"),
            grouped(self.index.types.values(), "wyckoff_set"),
        )
        # The largest first, so that no core is left waiting for it at the end.
        names = sorted(outdated, key=lambda name: (-len(self._members[name]), name))
        self._waiting = list(_pieces(names, self._members, COMMITTED_TOGETHER))
        self._done = Done(0, len({row["phase"] for name in names for row in self._members[name]}))

    def _sort(self, names: list[str]) -> None:
        """A set that takes long comes back after a turn, so that progress shows, and then goes on."""
        pieces = _pieces(names, self._members, _READ_TOGETHER)
        groups: Iterable[Isopointal] = chain.from_iterable(map(self._groups, pieces))
        work = partial(sort_into_types, settings=self.settings, seconds=TURN_SECONDS)
        while groups:
            (sent, waiting), groups = _queued(groups), []
            for result in self.workers.map(work, sent, self._give_up, seconds=SORTING_SECONDS, chunk=4):
                group = waiting.popleft()
                if isinstance(result, Begun):
                    groups.append(group._replace(begun=result.leaders))
                else:
                    self._replace(group, result)
                placed = len(result.leaders if isinstance(result, Begun) else group.phases)
                self._done = Done(self._done + placed - len(group.begun or ()), self._done.total)
                self.progress("sorting into types", self._done)

    def _groups(self, names: list[str]) -> Iterator[Isopointal]:
        members, types = self._members, self._stored
        rows, datasets = [row for name in names for row in members[name]], self.reader.datasets
        phases: dict[str, Values] = {
            row["key"]: row | {"entries": []}
            for row in table_rows(self.reader, _PHASE, {row["phase"] for row in rows})
        }
        entries = {
            row["key"]: row
            for row in table_rows(self.reader, _ENTRY, filter(None, (row["entry"] for row in rows)))
        }
        for row in rows:
            phases[row["phase"]]["type"] = row["type"]
            phases[row["phase"]]["entries"] += [entries[row["entry"]]] if row["entry"] else []
        keys = (row["key"] for name in names for row in types[name])
        stored = grouped(table_rows(self.reader, NODES["StructureType"], keys), "wyckoff_set")
        keys = (structure_key(dataset, name) for name in names for dataset in datasets)
        catalogues = grouped(table_rows(self.reader, NODES["TypeCatalogue"], keys), "wyckoff_set")
        experimental = frozenset(name for name, row in datasets.items() if row["kind"] == "experimental")
        for name in names:
            own = [phases[key] for key in {row["phase"] for row in members[name]}]
            yield Isopointal(name, own, stored[name], catalogues[name], experimental)

    def _give_up(self, group: Isopointal, cause: str) -> Tables | Begun:
        self.failures[group.wyckoff_set] = cause
        datasets = sorted({row["dataset"] for phase in group.phases for row in phase["entries"]})
        return {"TypeCatalogue": [catalogue_row(each, group.wyckoff_set, None, cause) for each in datasets]}

    def _replace(self, group: Isopointal, tables: Tables) -> None:
        """Write only what differs from that which is stored."""
        change = self.change
        for name, rows in (("StructureType", group.types), ("TypeCatalogue", group.catalogues)):
            old, new = ({row["key"]: row for row in each} for each in (rows, tables.get(name, ())))
            change.deleted[name] |= old.keys() - new.keys()
            change.added[name] += [row for key, row in new.items() if key not in old]
            change.updated[name] += [
                {each: value for each, value in row.items() if each == "key" or value != old[key][each]}
                for key, row in new.items()
                if old.get(key, row) != row
            ]
            if name == "StructureType" and old.keys() != new.keys():
                self.index.reshuffled.add(group.wyckoff_set)
                for key in old:
                    del self.index.types[key]
                self.index.types |= {key: {each: row[each] for each in _INDEXED} for key, row in new.items()}
                self.index.underived |= new.keys() - old.keys()
        self.index.underived.update(row["key"] for row in group.types if row["size"] == _UNDERIVED)
        before = {phase["key"]: phase["type"] for phase in group.phases}
        moved = [row for row in tables.get("HAS_TYPE", ()) if row["to_key"] != before[row["from_key"]]]
        change.added["HAS_TYPE"] += moved
        remaining = (row["from_key"] for row in moved if before[row["from_key"]] in self.index.types)
        change.detached["HAS_TYPE"].update(remaining)

    def _link(self) -> None:
        """A type that fails gets a `size` that none has, which makes the next ingest try again."""
        failures = link_types(self.index, self.reader, self.change, self.workers, self.progress)
        self.failures |= failures
        written = self.change.added["StructureType"] + self.change.updated["StructureType"]
        others = [{"key": key} for key in failures.keys() - {row["key"] for row in written}]
        self.change.updated["StructureType"] += others
        for row in written + others:
            if row["key"] in failures:
                row["size"] = _UNDERIVED


def _queued(groups: Iterable[Isopointal]) -> tuple[Iterator[Isopointal], deque[Isopointal]]:
    """The groups again, and a queue that each joins as it passes. `tee` would keep them for longer."""
    queue: deque[Isopointal] = deque()

    def passing() -> Iterator[Isopointal]:
        for group in groups:
            queue.append(group)
            yield group

    return passing(), queue


def _pieces(names: list[str], members: dict[str, list[Values]], most: int) -> Iterator[list[str]]:
    piece, size = [], 0
    for name in names:
        piece.append(name)
        size += len(members[name])
        if size >= most or name is names[-1]:
            yield piece
            piece, size = [], 0
