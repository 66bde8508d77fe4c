"""Read the graph, or a part of it, as Arrow tables of a bounded size."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import pyarrow
from pyarrow import compute

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.structure import Crystal, system_of
from crystalkin.queries.formulas import parse_elements
from crystalkin.schema.arrow import among, to_arrow
from crystalkin.schema.graph import EDGES, GEOMETRY, NODES, TABLES, Table, Values, structure_key, unpack
from crystalkin.schema.rows import Family
from crystalkin.store.protocol import Reader, all_rows, header_values, no_such_dataset

PIECE = 2000
"""Nodes with coordinates that are read together. Ten times as many of any other kind are."""

Piece = tuple[str, pyarrow.Table]
"""Some rows of the table with this name."""

_LABEL = ("sword", "space_group", "chemical_system", "ordered")
_CITED = ("formula", "name", "citation", "doi")
_LABEL_LAYER = {
    "Dataset": ("name", "kind", "complete", "site_sharing"),
    "Label": _LABEL,
    "Structure": ("key", "id", "dataset", *_LABEL, *_CITED, "source", "fractions", "digest", "host_system"),
    **{name: tuple(EDGES[name].properties) for name in ("IN_DATASET", "HAS_LABEL", "HAS_PARENT")},
}
"""What may be published of references whose coordinates may not. A table's other columns may hold those."""

_DESCRIPTION = {"formula": str, "name": str, "citation": str, "doi": str, "entries": int}
"""What a phase takes from its structures, so that it can be told apart in a drawing."""


@dataclass(frozen=True)
class Scope:
    """What to read. The limits combine, and with none it is the whole graph."""

    dataset: str | None = None
    systems: frozenset[str] | None = None
    phases: frozenset[str] | None = None
    labels_only: bool = False
    phases_only: bool = False
    described: bool = False
    """Phases also have the formula, name and citation of their structures."""

    @property
    def limited(self) -> bool:
        return (self.dataset, self.systems, self.phases) != (None, None, None)

    @property
    def tables(self) -> dict[str, Table]:
        if self.labels_only:
            return {
                name: replace(table, properties={k: v for k, v in table.properties.items() if k in shown})
                for name, table in TABLES.items()
                if (shown := _LABEL_LAYER.get(name)) is not None
            }
        tables = dict(TABLES)
        if self.described or self.phases_only:
            tables["Phase"] = replace(NODES["Phase"], properties=NODES["Phase"].properties | _DESCRIPTION)
        if self.phases_only:
            return {name: table for name, table in tables.items() if set(table.ends or [name]) == {"Phase"}}
        return {name: table for name, table in tables.items() if name != "Header" or not self.limited}


def scope_of(
    reader: Reader,
    dataset: str | None,
    system: str | None,
    family: Family | None,
    labels_only: bool,
    phases_only: bool,
) -> Scope:
    if labels_only and phases_only:
        raise QueryError("an export holds either only labels or only phases, not both")
    if dataset is not None and dataset not in reader.datasets:
        raise no_such_dataset(dataset, reader.datasets)
    systems = phases = None
    if system is not None:
        systems = frozenset([system_of(parse_elements(system) or ())])
        if not all_rows(reader, "system_size", systems):
            raise QueryError(f"the database has no chemical system {system[:100]!r}; write one like Cu-Ge-S")
    if family is not None:
        phases = frozenset(node.key for node in family.nodes)
        systems = systems or frozenset(row["system"] for row in all_rows(reader, "phase", phases))
    return Scope(dataset, systems, phases, labels_only, phases_only)


def read_pieces(reader: Reader, scope: Scope) -> Iterator[Piece]:
    """All nodes and then all edges, table by table, in the order of their keys."""
    keys = _keys_in(reader, scope) if scope.limited else {name: reader.keys(NODES[name]) for name in NODES}
    members = _Members(reader, keys["Structure"])
    aliases = _aliases(reader.datasets) if scope.labels_only else {}
    for name, table in scope.tables.items():
        if name == "Header":
            yield name, to_arrow(table.columns, [header_values(reader.header.settings)])
            continue
        stored = TABLES[name] if name == "Phase" else table
        for rows in _pages(reader, stored, keys[table.ends[0] if table.ends else name]):
            if table.ends and scope.limited:
                rows = among(rows, "to_key", keys[table.ends[1]])
            if scope.dataset is not None and name != "Structure":
                rows = _without_geometry(rows, table, members.unshared if name == "Phase" else set())
            if name == "Phase" and table != stored:
                rows = members.describe(rows)
            if len(rows):
                yield name, _renamed(rows, table, aliases)


def _pages(reader: Reader, table: Table, keys: Iterable[str]) -> Iterator[pyarrow.Table]:
    """The nodes with these keys, or the edges that lead from them."""
    ordered = sorted(keys)
    size = PIECE if GEOMETRY & table.properties.keys() else 10 * PIECE
    identity = list(table.columns)[: len(table.ends) or 1]
    for start in range(0, len(ordered), size):
        rows = reader.table(table, ordered[start : start + size])
        yield rows.sort_by([(column, "ascending") for column in identity])


def _edges(reader: Reader, name: str, keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    for rows in _pages(reader, EDGES[name].only(), keys):
        yield from zip(rows["from_key"].to_pylist(), rows["to_key"].to_pylist(), strict=True)


def _keys_in(reader: Reader, scope: Scope) -> dict[str, set[str]]:
    """By table: the structures and phases within the limits, and all that their edges lead to."""
    phases = structures = None
    if scope.systems is not None:
        phases = {row["key"] for row in all_rows(reader, "system_phases", scope.systems)}
        phases &= phases if scope.phases is None else scope.phases
        entries = all_rows(reader, "system_entries", scope.systems)
        structures = {row["key"] for row in entries if row["phase"] in phases}
    if scope.dataset is not None:
        own = {row["key"] for row in all_rows(reader, "dataset_keys", [scope.dataset])}
        structures = own if structures is None else structures & own

    keys: dict[str, set[str]] = {name: set() for name in NODES}
    reached = {
        "Structure": structures or set(),
        "Phase": phases if phases and scope.dataset is None else set(),
    }
    while any(reached.values()):
        for name, new in reached.items():
            keys[name] |= new
        starts, reached = reached, defaultdict(set)
        for name, table in EDGES.items():
            start, end = table.ends
            found = {key for _, key in _edges(reader, name, starts.get(start, ()))} - keys[end]
            reached[end] |= found & phases if end == "Phase" and phases is not None else found
    return keys


class _Members:
    """What the structures in scope say of their phases."""

    def __init__(self, reader: Reader, structures: Iterable[str]) -> None:
        self._reader = reader
        self._structures = structures

    @cached_property
    def _phase_of(self) -> dict[str, str]:
        return dict(_edges(self._reader, "IS_PHASE", self._structures))

    @cached_property
    def unshared(self) -> set[str]:
        """The phases whose geometry can have come from these structures alone."""
        others = set(self._reader.keys(NODES["Structure"])).difference(self._structures)
        shared = {
            key for name in ("IS_PHASE", "HOST_IS_PHASE") for _, key in _edges(self._reader, name, others)
        }
        return set(self._phase_of.values()) - shared

    @cached_property
    def _descriptions(self) -> dict[str, Values]:
        members = defaultdict(list)
        cited = NODES["Structure"].only(*_CITED)
        for rows in _pages(self._reader, cited, self._phase_of):
            for row in rows.to_pylist():
                members[self._phase_of[row["key"]]].append(row)
        return {phase: _description(rows) for phase, rows in members.items()}

    def describe(self, phases: pyarrow.Table) -> pyarrow.Table:
        """A phase with no structure has only the formula of its own cell."""
        rows = [
            self._descriptions.get(key)
            or {"entries": 0, "formula": crystal and Crystal.from_bytes(unpack(crystal)).formula}
            for key, crystal in zip(phases["key"].to_pylist(), phases["crystal"].to_pylist(), strict=True)
        ]
        added = to_arrow(_DESCRIPTION, rows)
        return pyarrow.table({name: each[name] for each in (phases, added) for name in each.column_names})


def _description(members: list[Values]) -> Values:
    """That of the first cited member with the commonest name, so that formula, name and citation agree."""
    chosen = members[0]
    if len(members) > 1:
        names = Counter(row["name"] for row in members if row["name"])
        chosen = max(members, key=lambda row: (names[row["name"]], row["citation"] is not None))
    return chosen | {"entries": len(members)}


def _without_geometry(rows: pyarrow.Table, table: Table, kept: set[str]) -> pyarrow.Table:
    """The geometry of a phase, or of its parents, may be that of another dataset's entry."""
    for column in GEOMETRY.intersection(rows.column_names):
        own = compute.is_in(rows[table.key], pyarrow.array(kept, pyarrow.string()))
        rows = rows.set_column(
            rows.column_names.index(column), column, compute.if_else(own, rows[column], None)
        )
    return rows


def _aliases(datasets: Iterable[str]) -> dict[str, str]:
    """A reference file or folder is named by its full path, which is nobody else's business."""
    taken = set(datasets)
    free = (name for number in count(1) if (name := f"reference-{number}") not in taken)
    return {name: next(free) for name in sorted(taken) if name.startswith("/")}


def _renamed(rows: pyarrow.Table, table: Table, aliases: dict[str, str]) -> pyarrow.Table:
    """With these datasets under their aliases, in their own keys and in those of their structures."""
    holders = dict(zip(("from_key", "to_key"), table.ends, strict=False)) or {table.key: table.name}
    for column, node in (holders | {"dataset": "Dataset"}).items():
        for name, alias in aliases.items() if column in table.columns else ():
            if node == "Dataset":
                renamed = compute.if_else(compute.equal(rows[column], name), alias, rows[column])
            elif node in ("Structure", "TypeCatalogue"):
                start = "^" + re.escape(structure_key(name, ""))
                renamed = compute.replace_substring_regex(rows[column], start, structure_key(alias, ""))
            else:
                continue
            rows = rows.set_column(rows.column_names.index(column), column, renamed)
    return rows
