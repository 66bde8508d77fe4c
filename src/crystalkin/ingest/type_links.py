"""Link structure types to those from which they derive."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.ingest.progress import Done, Progress
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.evidence import evidence_of
from crystalkin.lineage.frameworks import Framework
from crystalkin.lineage.type_mappings import aristotypes, keeps_ions_apart, type_limits
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import EDGES, NODES, Change, Table, Values, edge, grouped, unpack
from crystalkin.store.protocol import Reader, table_rows

DERIVING_SECONDS = 3600.0
"""For one type."""

_READ_TOGETHER = 5000
_LEADER = NODES["StructureType"].only("space_group", "crystal")
_SPECIMEN = NODES["StructureType"].only("specimen")


class Descendant(NamedTuple):
    """A type, and the key, space group and packed leader of each one in the Wyckoff sets that it proposes."""

    key: str
    specimen: str
    candidates: dict[str, list[tuple[str, int, str]]]


@dataclass
class TypeIndex:
    """The types as the graph will have them, and what has changed."""

    types: dict[str, Values] = field(default_factory=dict)
    """Each with its `wyckoff_set` and `parent_sets`."""
    reshuffled: set[str] = field(default_factory=set)
    """The Wyckoff sets in which a type has come or gone."""
    underived: set[str] = field(default_factory=set)
    """The types that are new, or whose derivation failed or was cut short in an earlier ingest."""


def link_types(
    index: TypeIndex, reader: Reader, change: Change, workers: Workers, progress: Progress
) -> dict[str, str]:
    """Derive the new types, and those that propose a Wyckoff set whose types have changed.

    The edges go into `change`, which may have types that the graph lacks. Gives the cause for each failure.
    """
    if not (index.reshuffled or index.underived):
        return {}
    new = {row["key"]: row for row in change.added["StructureType"]}
    proposed = {
        key: sets
        for key, row in index.types.items()
        if (sets := row["parent_sets"].split())
        and (key in index.underived or not index.reshuffled.isdisjoint(sets))
    }
    failures, edges = {}, []

    def give_up(child: Descendant, cause: str) -> list[Values]:
        failures[child.key] = cause
        return []

    work, jobs = partial(derive, settings=reader.header.settings), _descendants(index, proposed, reader, new)
    for done, rows in enumerate(workers.map(work, jobs, give_up, seconds=DERIVING_SECONDS), start=1):
        progress("linking types", Done(done, len(proposed)))
        edges += rows
    stored = table_rows(reader, EDGES["DERIVES_FROM"], index.types.keys() - new.keys())
    edges += [row for row in stored if row["from_key"] not in proposed]
    old, now = (
        grouped(sorted(rows, key=lambda row: row["to_key"]), "from_key")
        for rows in (stored, with_direct(edges))
    )
    for key in sorted(old.keys() | now.keys()):
        if old[key] != now[key]:
            change.detached["DERIVES_FROM"] |= {key} if old[key] else set()
            change.added["DERIVES_FROM"] += now[key]
    return failures


def _descendants(
    index: TypeIndex, proposed: Mapping[str, list[str]], reader: Reader, new: dict[str, Values]
) -> Iterator[Descendant]:
    """Those that propose the same sets come together, so that a worker meets the same leaders again."""

    def read(table: Table, keys: set[str]) -> dict[str, Values]:
        return new | {row["key"]: row for row in table_rows(reader, table, keys - new.keys())}

    sets = grouped(index.types.values(), "wyckoff_set")
    leaders = read(_LEADER, {row["key"] for name in set().union(*proposed.values()) for row in sets[name]})

    @cache
    def candidates(name: str) -> list[tuple[str, int, str]]:
        keys = sorted(row["key"] for row in sets[name])
        return [(key, leaders[key]["space_group"], leaders[key]["crystal"]) for key in keys]

    order = sorted((names, key) for key, names in proposed.items() if any(map(candidates, names)))
    for start in range(0, len(order), _READ_TOGETHER):
        piece = order[start : start + _READ_TOGETHER]
        forms = read(_SPECIMEN, {key for _, key in piece})
        for names, key in piece:
            yield Descendant(key, forms[key]["specimen"], {name: candidates(name) for name in names})


def derive(child: Descendant, settings: Settings) -> list[Values]:
    """Its `DERIVES_FROM` edges, but for `direct`: to the closest type of each framework that it proposes."""
    edges: dict[str, Values] = {}
    for ideal in aristotypes(Labelled.from_bytes(unpack(child.specimen), settings)):
        rows = child.candidates.get(ideal.wyckoff_set, ())
        leaders = [(key, _leader(crystal, group, settings)) for key, group, crystal in rows]
        if leaders and (found := next(ideal.derivations(leaders, type_limits(settings)), None)):
            key, mapping = found
            values = {
                "subgroup_index": ideal.index,
                "subgroup_kind": evidence_of(mapping).subgroup_kind,
                "shift": round(mapping.shift, 4),
                "strain": round(mapping.strain, 4),
                "mixes_ions": not keeps_ions_apart(mapping),
            }
            edges.setdefault(key, edge(child.key, key, **values))
    return list(edges.values())


@lru_cache(maxsize=4096)
def _leader(crystal: str, space_group: int, settings: Settings) -> Framework:
    return Framework(Crystal.from_bytes(unpack(crystal)), settings, space_group)


def with_direct(edges: Collection[Values]) -> list[Values]:
    """An edge is direct if no other type lies between its ends."""
    parents = grouped(edges, "from_key")

    @cache
    def above(key: str) -> frozenset[str]:
        return frozenset().union(*(above(row["to_key"]) | {row["to_key"]} for row in parents[key]))

    return [
        row
        | {"direct": not any(row["to_key"] in above(other["to_key"]) for other in parents[row["from_key"]])}
        for row in edges
    ]
