"""A query's relatives among the references of its chemical system, and its end members in smaller ones."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, get_args

import numpy as np

from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.descent import near_in_composition
from crystalkin.lineage.end_members import may_hold_end_member
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.relation import Relationship, relate
from crystalkin.lineage.verdicts import Relation

References = Mapping[str, Mapping[str, Labelled]]
"""By chemical system, then by key."""

_BLENDS = np.linspace(0, 1, 21)[:, None, None, None]


class Relatives(NamedTuple):
    found: dict[str, Relationship]
    """By the reference's key, the best first."""
    ordering_of: list[str]
    """The disordered parent whose occupancies are near the query's, or the two between which those lie."""

    @property
    def relations(self) -> set[Relation]:
        """For the verdict, in which a parent that is far from the query's occupancies is a mere relative."""
        relations = {each.relation for each in self.found.values()}
        if "disordered_parent" in relations and not self.ordering_of:
            return relations - {"disordered_parent"} | {"disordered_relative"}
        return relations


def relatives(query: Sequence[Labelled], references: References, *, complete: bool = True) -> Relatives:
    """`query` is what `with_host` gives. Each reference counts with its best relation to either form.

    If not `complete`, it leaves out references that would change neither the verdict nor the FT metrics.
    """
    search = _all if complete or len(query) > 1 else _one_of_each
    pairs = [pair for form in query for pair in search(form, references.get(form.system, {}))]
    if complete or not pairs:
        end_members = _end_members(query, references)
        pairs += end_members if complete else islice(end_members, 1)
    found: dict[str, Relationship] = {}
    for key, each in sorted(pairs, key=lambda pair: (rank(pair[1]), pair[0])):
        found.setdefault(key, each)
    return Relatives(found, _ordering_of(found))


def rank(found: Relationship) -> tuple[float | tuple[int, int, bytes], ...]:
    """Sorts the best first. It depends on the structures alone, and never on their names."""
    mapping = found.mapping
    return (
        get_args(Relation).index(found.relation),
        found.differs_in_hydrogen,
        len(found.ignored_elements),
        round(found.occupancy_distance, 3) if found.relation == "disordered_parent" else 0,
        round(found.composition_distance, 3),
        not found.direct,
        round(mapping.cost, 3),
        mapping.index or math.inf,
        round(abs(math.log(mapping.child.volume / mapping.parent.volume / mapping.multiple)), 5),
        found.reference.rank,
    )


def _all(query: Labelled, references: Mapping[str, Labelled]) -> Iterator[tuple[str, Relationship]]:
    return ((key, found) for key, reference in references.items() if (found := relate(query, reference)))


def _end_members(query: Sequence[Labelled], references: References) -> Iterator[tuple[str, Relationship]]:
    for form in query:
        for system, members in references.items():
            if may_hold_end_member(system, form.system, form.settings):
                yield from _all(form, members)


def _one_of_each(query: Labelled, references: Mapping[str, Labelled]) -> Iterator[tuple[str, Relationship]]:
    known = ordering = False
    seen: set[bool] = set()  # Whether ordered, for each kind of reference that is a relative.
    for key, reference in references.items():
        if not (pair := comparable(query, reference)):
            continue
        ordered = pair[1].crystal.ordered
        may_be_same = not known and near_in_composition(pair[0].cell, pair[1].cell)
        if ordered in seen and not may_be_same and (known or ordering or ordered):
            continue
        if found := relate(query, reference, descent_only=ordered in seen and not may_be_same):
            known |= found.relation == "same"
            ordering |= _is_near_parent(found)
            seen |= {ordered} if found.relation != "same" else set()
            yield key, found


def _is_parent(found: Relationship) -> bool:
    return found.relation == "disordered_parent" and not found.differs_in_hydrogen


def _is_near_parent(found: Relationship) -> bool:
    limit = found.query.settings.ordering_composition
    return _is_parent(found) and found.occupancy_distance <= limit


def _ordering_of(found: Mapping[str, Relationship]) -> list[str]:
    series = defaultdict(list)
    for key, each in found.items():
        if _is_near_parent(each):
            return [key]
        if _is_parent(each):
            series[id(each.query), each.reference.signatures[0], each.mapping.index].append(key)
    return next(filter(None, (_bracket(found, keys) for keys in series.values() if len(keys) > 1)), [])


def _bracket(found: Mapping[str, Relationship], keys: Collection[str]) -> list[str]:
    """Two entries of one solid solution, of which a blend is near the query's occupancies.

    Differences are compared on the query's own orbits, which both mappings have in common.
    """
    query, rows = found[next(iter(keys))].query, {}
    limit, orbits = query.settings.ordering_composition, np.unique(query.cell.orbits)
    for key in keys:
        mapping = found[key].mapping
        differences, sites = mapping.occupancy_differences, mapping.sites[orbits]
        if np.abs(differences[~mapping.averaged.any(axis=1)]).sum(axis=1).max(initial=0) / 2 <= limit:
            rows[key] = differences[sites] * (sites >= 0)[:, None]
    table = np.array(list(rows.values()))
    for key, row in rows.items():
        distances = np.abs(_BLENDS * row + (1 - _BLENDS) * table).sum(axis=3).max(axis=2).min(axis=0) / 2
        if distances.min() <= limit:
            return [key, list(rows)[distances.argmin()]]
    return []
