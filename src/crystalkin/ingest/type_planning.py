"""Bring the structure types up to date with the phases.

The graph itself shows what is to be done: a new or newly linked phase has no type, and a type that has lost
a phase has fewer than its `size`. Where the work takes several commits, a mark stands between the first and
the last. So whatever cut an ingest short, the next one finishes the job.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from itertools import chain

from crystalkin.ingest.link_turns import TURN_SECONDS
from crystalkin.ingest.nodes import Tables
from crystalkin.ingest.progress import Done, Progress
from crystalkin.ingest.type_layer import (
    ENTRY_FIELDS,
    Begun,
    Descendant,
    Isopointal,
    catalogue_row,
    derive,
    sort_into_types,
)
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import EDGES, NODES, Change, Table, Values, structure_key
from crystalkin.store.protocol import Conflict, Reader, lookup

SORTING_SECONDS = 4 * 3600.0
"""For one Wyckoff set."""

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
_LEADER = NODES["StructureType"].only("space_group", "crystal")
_SPECIMEN = NODES["StructureType"].only("specimen")


def types_are_outdated(reader: Reader) -> bool:
    return bool(_outdated_sets(reader) or _is_marked(reader))


def _outdated_sets(reader: Reader) -> set[str]:
    return {
        row["wyckoff_set"] for name in ("untyped_sets", "shrunken_sets") for row in reader.rows(lookup(name))
    }


def _is_marked(reader: Reader) -> bool:
    return bool(len(reader.table(NODES["TypeCatalogue"].only(), [_MARK["key"]])))


class TypePlanning:
    """Commit what `step` gives, until `finished`."""

    def __init__(self, workers: Workers, progress: Progress) -> None:
        self.workers, self.progress = workers, progress
        self.finished = False
        self.failures: dict[str, str] = {}
        """The cause for each Wyckoff set that could not be sorted. The phases of such a set keep no type, and
        its catalogues say why."""
        self.types: dict[str, Values] = {}
        """Each with its `wyckoff_set` and `parent_sets`, as the graph will have them."""
        self.reshuffled: set[str] = set()
        """The Wyckoff sets in which a type has come or gone."""
        self.underived: set[str] = set()
        """The types that are new, or whose derivation failed or was cut short in an earlier ingest."""
        self._revision: int | None = None

    def step(self, reader: Reader) -> Change:
        """`Conflict` if anything but the last step has been committed since."""
        if self._revision not in (None, reader.header.revision):
            raise Conflict("another process wrote while the types were being sorted")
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

    def _read(self, table: Table, keys: Iterable[str]) -> list[Values]:
        wanted = sorted(keys)
        return self.reader.table(table, wanted).to_pylist() if wanted else []

    def _start(self, marked: bool) -> None:
        outdated, rows = _outdated_sets(self.reader), []
        if outdated or marked:
            self.types = {row["key"]: row for row in self.reader.rows(lookup("type_index"))}
            self.underived.update(self.types if marked else ())
            every = len(outdated) > _MOST_LISTED or not outdated
            sets = [""] if every else sorted(outdated)
            rows = self.reader.rows(lookup("set_members"), every=every, sets=sets)
        self._members, self._stored = _by(rows, "wyckoff_set"), _by(self.types.values(), "wyckoff_set")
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
            row["key"]: row | {"entries": []} for row in self._read(_PHASE, {row["phase"] for row in rows})
        }
        entries = {
            row["key"]: row for row in self._read(_ENTRY, filter(None, (row["entry"] for row in rows)))
        }
        for row in rows:
            phases[row["phase"]]["type"] = row["type"]
            phases[row["phase"]]["entries"] += [entries[row["entry"]]] if row["entry"] else []
        keys = (row["key"] for name in names for row in types[name])
        stored = _by(self._read(NODES["StructureType"], keys), "wyckoff_set")
        keys = (structure_key(dataset, name) for name in names for dataset in datasets)
        catalogues = _by(self._read(NODES["TypeCatalogue"], keys), "wyckoff_set")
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
                self.reshuffled.add(group.wyckoff_set)
                for key in old:
                    del self.types[key]
                self.types |= {key: {each: row[each] for each in _INDEXED} for key, row in new.items()}
                self.underived |= new.keys() - old.keys()
        self.underived.update(row["key"] for row in group.types if row["size"] == _UNDERIVED)
        before = {phase["key"]: phase["type"] for phase in group.phases}
        moved = [row for row in tables.get("HAS_TYPE", ()) if row["to_key"] != before[row["from_key"]]]
        change.added["HAS_TYPE"] += moved
        remaining = (row["from_key"] for row in moved if before[row["from_key"]] in self.types)
        change.detached["HAS_TYPE"].update(remaining)

    def _link(self) -> None:
        """Derive the new types, and those that propose a Wyckoff set whose types have changed."""
        if not (self.reshuffled or self.underived):
            return
        new = {row["key"]: row for row in self.change.added["StructureType"]}
        proposed = {key: row["parent_sets"].split() for key, row in self.types.items()}
        children = {
            key
            for key, sets in proposed.items()
            if sets and (key in self.underived or not self.reshuffled.isdisjoint(sets))
        }
        sets = _by(self.types.values(), "wyckoff_set")

        def read(table: Table, keys: set[str]) -> dict[str, Values]:
            return new | {row["key"]: row for row in self._read(table, keys - new.keys())}

        names = set().union(*map(proposed.__getitem__, children))
        leaders = read(_LEADER, {row["key"] for name in names for row in sets[name]})

        @cache
        def candidates(name: str) -> list[tuple[str, int, str]]:
            keys = sorted(row["key"] for row in sets[name])
            return [(key, leaders[key]["space_group"], leaders[key]["crystal"]) for key in keys]

        def jobs() -> Iterator[Descendant]:
            for start in range(0, len(order), _READ_TOGETHER):
                forms = read(_SPECIMEN, set(keys := order[start : start + _READ_TOGETHER]))
                for key in keys:
                    yield Descendant(key, forms[key]["specimen"], {s: candidates(s) for s in proposed[key]})

        order = [key for key in children if any(sets[name] for name in proposed[key])]
        order.sort(key=lambda key: (proposed[key], key))
        work, edges = partial(derive, settings=self.settings), []
        found = self.workers.map(work, jobs(), self._underived, seconds=SORTING_SECONDS)
        for done, rows in enumerate(found, start=1):
            self.progress("linking types", Done(done, len(order)))
            edges += rows
        stored = self._read(EDGES["DERIVES_FROM"], self.types.keys() - new.keys())
        edges += [row for row in stored if row["from_key"] not in children]
        old, now = (
            _by(sorted(rows, key=lambda row: row["to_key"]), "from_key")
            for rows in (stored, with_direct(edges))
        )
        for key in sorted(old.keys() | now.keys()):
            if old[key] != now[key]:
                self.change.detached["DERIVES_FROM"] |= {key} if old[key] else set()
                self.change.added["DERIVES_FROM"] += now[key]

    def _underived(self, child: Descendant, cause: str) -> list[Values]:
        """A `size` that no type has makes the next ingest try again."""
        self.failures[child.key] = cause
        rows = self.change.added["StructureType"] + self.change.updated["StructureType"]
        if not (own := [row for row in rows if row["key"] == child.key]):
            own = [{"key": child.key}]
            self.change.updated["StructureType"] += own
        own[0]["size"] = _UNDERIVED
        return []


def with_direct(edges: Collection[Values]) -> list[Values]:
    """An edge is direct if no other type lies between its ends."""
    parents = _by(edges, "from_key")

    @cache
    def above(key: str) -> frozenset[str]:
        return frozenset().union(*(above(row["to_key"]) | {row["to_key"]} for row in parents[key]))

    return [
        row
        | {"direct": not any(row["to_key"] in above(other["to_key"]) for other in parents[row["from_key"]])}
        for row in edges
    ]


def _queued(groups: Iterable[Isopointal]) -> tuple[Iterator[Isopointal], deque[Isopointal]]:
    """The groups again, and a queue that each joins as it passes. `tee` would keep them for longer."""
    queue: deque[Isopointal] = deque()

    def passing() -> Iterator[Isopointal]:
        for group in groups:
            queue.append(group)
            yield group

    return passing(), queue


def _by(rows: Iterable[Values], column: str) -> defaultdict[str, list[Values]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def _pieces(names: list[str], members: dict[str, list[Values]], most: int) -> Iterator[list[str]]:
    piece, size = [], 0
    for name in names:
        piece.append(name)
        size += len(members[name])
        if size >= most or name is names[-1]:
            yield piece
            piece, size = [], 0
