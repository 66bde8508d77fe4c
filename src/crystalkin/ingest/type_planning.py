"""Bring the structure types up to date with the phases.

The graph itself shows what is to be done: a new or newly linked phase has no type, and a type that has lost
a phase has fewer than its `size`. So whatever cut an ingest short, the next one finishes the job.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from crystalkin.ingest.nodes import Tables
from crystalkin.ingest.progress import Done, Progress
from crystalkin.ingest.type_layer import (
    ENTRY_FIELDS,
    Descendant,
    Isopointal,
    catalogue_row,
    derive,
    sort_into_types,
)
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import EDGES, NODES, Change, Table, Values, structure_key
from crystalkin.store.protocol import Reader, lookup

SORTING_SECONDS = 4 * 3600.0
"""For one Wyckoff set."""

_READ_TOGETHER = 5000
"""Phases."""
_MOST_LISTED = 200
"""With more Wyckoff sets than this, reading all phases is quicker than testing each against the list."""
_UNDERIVED = -1


def _columns(name: str, *columns: str) -> Table:
    return replace(NODES[name], properties={each: NODES[name].properties[each] for each in ("key", *columns)})


_PHASE = _columns("Phase", "ordered", "inferred", "chemical_system", "crystal")
_ENTRY = _columns("Structure", "dataset", "specimen", *ENTRY_FIELDS)
_LEADER = _columns("StructureType", "space_group", "crystal", "specimen")


def outdated_sets(reader: Reader) -> set[str]:
    return {
        row["wyckoff_set"] for name in ("untyped_sets", "shrunken_sets") for row in reader.rows(lookup(name))
    }


def plan_types(reader: Reader, workers: Workers, progress: Progress) -> tuple[Change, dict[str, str]]:
    """The change, and the cause for each Wyckoff set that could not be sorted. The phases of such a set keep
    no type, and its catalogues say why."""
    planning = _Planning(reader, workers, progress)
    if outdated := outdated_sets(reader):
        planning.sort(outdated)
        planning.link()
    return planning.change, planning.failures


class _Planning:
    def __init__(self, reader: Reader, workers: Workers, progress: Progress) -> None:
        self.progress = progress
        self.reader, self.workers, self.settings = reader, workers, reader.header.settings
        self.change = Change()
        self.failures: dict[str, str] = {}
        self.types: dict[str, Values] = {}
        """Each with its `wyckoff_set` and `parent_sets`, as the graph will have them."""
        self.reshuffled: set[str] = set()
        """The Wyckoff sets in which a type has come or gone."""
        self.retried: set[str] = set()
        """The types whose derivation failed in an earlier ingest."""

    def _read(self, table: Table, keys: Iterable[str]) -> list[Values]:
        wanted = sorted(keys)
        return self.reader.table(table, wanted).to_pylist() if wanted else []

    def sort(self, outdated: set[str]) -> None:
        self.types = {row["key"]: row for row in self.reader.rows(lookup("type_index"))}
        types = _by(self.types.values(), "wyckoff_set")
        every = len(outdated) > _MOST_LISTED
        rows = self.reader.rows(lookup("set_members"), every=every, sets=[""] if every else sorted(outdated))
        members = _by(rows, "wyckoff_set")
        # The largest first, so that no core is left waiting for it at the end.
        names = sorted(outdated, key=lambda name: (-len(members[name]), name))
        waiting: list[Isopointal] = []

        def groups() -> Iterator[Isopointal]:
            for piece in _pieces(names, members):
                for group in self._groups(piece, members, types):
                    waiting.append(group)
                    yield group

        work = partial(sort_into_types, settings=self.settings)
        done = 0
        for tables in self.workers.map(work, groups(), self._give_up, seconds=SORTING_SECONDS, chunk=8):
            done += len(members[waiting[0].wyckoff_set])
            self.progress("sorting into types", Done(done, len(rows)))
            self._replace(waiting.pop(0), tables)

    def _groups(
        self, names: list[str], members: dict[str, list[Values]], types: dict[str, list[Values]]
    ) -> Iterator[Isopointal]:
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

    def _give_up(self, group: Isopointal, cause: str) -> Tables:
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
            change.updated[name] += [row for key, row in new.items() if old.get(key, row) != row]
            if name == "StructureType" and old.keys() != new.keys():
                self.reshuffled.add(group.wyckoff_set)
                for key in old:
                    del self.types[key]
                self.types |= new
        self.retried.update(row["key"] for row in group.types if row["size"] == _UNDERIVED)
        before = {phase["key"]: phase["type"] for phase in group.phases}
        moved = [row for row in tables.get("HAS_TYPE", ()) if row["to_key"] != before[row["from_key"]]]
        change.added["HAS_TYPE"] += moved
        remaining = (row["from_key"] for row in moved if before[row["from_key"]] in self.types)
        change.detached["HAS_TYPE"].update(remaining)

    def link(self) -> None:
        """Derive the new types, and those that propose a Wyckoff set whose types have changed."""
        if not (self.reshuffled or self.retried):
            return
        new = {row["key"]: row for row in self.change.added["StructureType"]}
        proposed = {key: row["parent_sets"].split() for key, row in self.types.items()}
        children = {
            key
            for key, sets in proposed.items()
            if sets and (key in new or key in self.retried or not self.reshuffled.isdisjoint(sets))
        }
        sets = _by(self.types.values(), "wyckoff_set")
        wanted = children.union(
            row["key"] for name in set().union(*map(proposed.__getitem__, children)) for row in sets[name]
        )
        leaders = new | {row["key"]: row for row in self._read(_LEADER, wanted - new.keys())}

        @cache
        def candidates(name: str) -> list[tuple[str, int, str]]:
            keys = sorted(row["key"] for row in sets[name])
            return [(key, leaders[key]["space_group"], leaders[key]["crystal"]) for key in keys]

        jobs = (
            Descendant(key, leaders[key]["specimen"], {name: candidates(name) for name in proposed[key]})
            for key in sorted(children, key=lambda key: (proposed[key], key))
            if any(sets[name] for name in proposed[key])
        )
        found = self.workers.map(
            partial(derive, settings=self.settings), jobs, self._underived, seconds=SORTING_SECONDS
        )
        edges = []
        for done, rows in enumerate(found, start=1):
            self.progress("linking types", Done(done, len(children)))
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
            own = self._read(NODES["StructureType"], [child.key])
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


def _by(rows: Iterable[Values], column: str) -> defaultdict[str, list[Values]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def _pieces(names: list[str], members: dict[str, list[Values]]) -> Iterator[list[str]]:
    piece, size = [], 0
    for name in names:
        piece.append(name)
        size += len(members[name])
        if size >= _READ_TOGETHER or name is names[-1]:
            yield piece
            piece, size = [], 0
