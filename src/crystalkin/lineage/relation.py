"""The one answer to "are these two related, and how?".

`relate` is a function of two structures and their settings. Every command asks it, or its first step alone.
It tries these in order:

1. One descends from the other: its atoms map onto the other's sites, and its group is a subgroup.
2. Both descend from one parent, which each proposes by itself.
3. The frameworks coincide closely, or one is a slight distortion of the other, though neither of those holds.

It puts the two in an order of its own first, so swapping them swaps the direction and nothing else.

A reference with fewer elements than the query can be its end member instead.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import starmap
from typing import Literal

import numpy as np

from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.parent_cell import Placement
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.ancestors import ancestor_at, may_join
from crystalkin.lineage.descent import (
    descends,
    is_same,
    link_limits,
    overlay_limits,
    phase_limits,
    site_for_site,
)
from crystalkin.lineage.distortion import find_distortion, is_distortion, with_symmetry
from crystalkin.lineage.end_members import map_onto_end_member, may_hold_end_member, substitution
from crystalkin.lineage.evidence import Evidence, evidence_of
from crystalkin.lineage.hosts import comparable, lacks_hydrogen
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping, mapping_from
from crystalkin.lineage.site_rules import ANY_ELEMENTS, DESCENT, OVERLAY, SAME_ELEMENTS
from crystalkin.lineage.verdicts import Relation

Direction = Literal["query_from_reference", "reference_from_query", "shared_parent"]


@dataclass(frozen=True, eq=False)
class Relationship:
    """How a reference is related to a query. Both are in the form in which they were compared."""

    query: Labelled
    reference: Labelled
    parent_source: tuple[Labelled, int]
    """The one that the other descends from, with place 0; or their common parent, as the one that proposes it
    and its place in that one's `signatures`."""
    steps: tuple[Mapping | None, Mapping | None]
    """The query's mapping onto `via`, and the reference's. None for the one that is `via` itself."""
    alignment: Mapping
    """Lays one over the other: the structures themselves, or the idealised parents that they propose."""
    ignored_elements: tuple[str, ...] = ()

    def swapped(self) -> "Relationship":
        return replace(self, query=self.reference, reference=self.query, steps=(self.steps[1], self.steps[0]))

    @property
    def via(self) -> Label:
        return label_at(*self.parent_source)

    @property
    def descent(self) -> Direction:
        ours, theirs = self.steps
        return (
            "shared_parent" if ours and theirs else "query_from_reference" if ours else "reference_from_query"
        )

    @property
    def mapping(self) -> Mapping:
        """The step that the evidence describes: the query's, unless the reference descends from it."""
        return next(step for step in self.steps if step)

    @property
    def direct(self) -> bool:
        """The two structures themselves map onto each other."""
        return self.mapping is self.alignment

    @cached_property
    def _mappings(self) -> set[Mapping]:
        return {self.alignment, *filter(None, self.steps)}

    @property
    def differs_in_hydrogen(self) -> bool:
        return lacks_hydrogen(self.query) or lacks_hydrogen(self.reference)

    @cached_property
    def relation(self) -> Relation:
        if self.query.crystal.elements != self.reference.crystal.elements:
            return "end_member"
        if all(map(is_same, self._mappings)) and not self.differs_in_hydrogen:
            return "same"
        if self.reference.crystal.ordered:
            return "ordered_relative"
        is_parent = self.direct and self.descent == "query_from_reference" and self.mapping.rule is DESCENT
        if is_parent and descends(self.mapping) and not self.mapping.adds_vacancies:
            return "disordered_parent"
        return "disordered_relative"

    @cached_property
    def composition_distance(self) -> float:
        return round(composition_distance(self.query.crystal.fractions, self.reference.crystal.fractions), 6)

    @property
    def occupancy_distance(self) -> float:
        return round(self.alignment.occupancy_distance, 6)

    @property
    def polymorph(self) -> bool:
        return (
            self.relation == "ordered_relative"
            and self.query.crystal.ordered
            and not self.composition_distance
        )

    @property
    def distortion(self) -> bool:
        """One formula and one ordering: only positions and cell differ, and those slightly."""
        if self.ignored_elements or self.differs_in_hydrogen:
            return False
        return is_distortion(self.query, self.reference)

    @property
    def substitution(self) -> dict[str, list[str]] | None:
        if self.relation != "end_member":
            return None
        return substitution(self.mapping, reference_is_parent=self.descent == "query_from_reference")

    @cached_property
    def evidence(self) -> Evidence:
        return evidence_of(self.mapping)


def relate(query: Labelled, reference: Labelled, *, descent_only: bool = False) -> Relationship | None:
    """How a reference is related to a query; None if the search ended with nothing.

    `descent_only` stops after the first step. A search that fails raises a `StructureError`.
    """
    one_system = query.system == reference.system
    if not (one_system or may_hold_end_member(reference.system, query.system, query.settings)):
        return None
    pair = comparable(query, reference)
    if pair is None:
        return None
    ignored = tuple(sorted({*query.ignored_elements, *reference.ignored_elements}))
    if not one_system:
        mapping = None if any(map(lacks_hydrogen, pair)) else map_onto_end_member(*pair, query.system)
        return replace(_direct(*pair, mapping), ignored_elements=ignored) if mapping else None
    lower, upper = sorted(pair, key=lambda each: each.rank)
    found = _descent(lower, upper)
    if not (found or descent_only):
        found = _shared_parent(lower, upper) or _overlay(lower, upper) or _distortion(lower, upper)
    if found is None:
        return None
    return replace(found if lower is pair[0] else found.swapped(), ignored_elements=ignored)


def _direct(first: Labelled, second: Labelled, mapping: Mapping, *, from_first: bool = False) -> Relationship:
    """`from_first` says that the mapping's child stands for the first, though it is not that one's cell."""
    if from_first or mapping.child is first.cell:
        return Relationship(first, second, (second, 0), (mapping, None), mapping)
    return Relationship(first, second, (first, 0), (None, mapping), mapping)


def _descent(lower: Labelled, upper: Labelled) -> Relationship | None:
    """A descent that empties no site is preferred: FeO descends from Fe0.92O, and not the other way.

    Two that have one space group and the same disorder must be as close as entries of one phase.
    """
    settings, found = lower.settings, list[tuple[bool, int, Mapping]]()
    if lower.rank == upper.rank:  # One structure twice needs no search.
        identity = Placement(np.eye(3, dtype=np.int64), np.zeros(3))
        if mapping := mapping_from(lower.cell, upper.cell, DESCENT, link_limits(settings), identity):
            return _direct(lower, upper, mapping)
    for child, parent in ((lower, upper), (upper, lower)):
        if mapping := find_mapping(child.cell, parent.cell, DESCENT, link_limits(settings)):
            is_step = descends(mapping)
            if (is_step and not mapping.adds_vacancies) or is_same(mapping):
                return _direct(lower, upper, mapping)
            if is_step or mapping.within(phase_limits(settings)):
                found.append((not is_step, len(found), mapping))
    return _direct(lower, upper, min(found)[2]) if found else None


def _overlay(lower: Labelled, upper: Labelled) -> Relationship | None:
    limits = overlay_limits(lower.settings)
    for child, parent in ((lower, upper), (upper, lower)):
        if mapping := find_mapping(child.cell, parent.cell, OVERLAY, limits):
            return _direct(lower, upper, mapping)
    return None


def _distortion(lower: Labelled, upper: Labelled) -> Relationship | None:
    if (found := find_distortion(lower, upper)) is None:
        return None
    mapping, from_lower = with_symmetry(found, lower, upper)
    return _direct(lower, upper, mapping, from_first=from_lower)


def shared_signatures(first: Labelled, second: Labelled) -> Iterator[tuple[int, int]]:
    """The places in both `signatures` that agree. Place 0 is the own label, and the parents follow."""
    common = {*first.signatures} & {*second.signatures} - {None}
    for i, each in enumerate(first.signatures if common else ()):
        if each in common:
            yield from ((i, j) for j, other in enumerate(second.signatures) if other == each and (i or j))


def label_at(labelled: Labelled, place: int) -> Label:
    return labelled.parents[place - 1].label if place else labelled.label


def _index_at(labelled: Labelled, place: int) -> int:
    return labelled.parents[place - 1].subgroup_index or 1 if place else 1


def _shared_parent(first: Labelled, second: Labelled) -> Relationship | None:
    """The nearest parent whose two idealised structures agree. One of those may be the structure itself."""

    if not (shared := list(shared_signatures(first, second))):
        return None

    def nearness(places: tuple[int, int]) -> tuple[int, int]:
        mixing = max(len(orbit.species) for orbit in label_at(first, places[0]).orbits)
        return mixing, math.prod(map(_index_at, pair, places))

    @cache
    def same_sites() -> bool:
        return site_for_site(first.cell, second.cell, ANY_ELEMENTS) is not None

    pair = first, second
    for places in sorted(shared, key=nearness):
        proposed = [(each, place - 1) for each, place in zip(pair, places, strict=True) if place]
        if not all(starmap(may_join, proposed)):
            continue
        # Many masks change no geometry. The bare sites decide for them all.
        if (nearness(places)[1] == 1 and not same_sites()) or not all(starmap(ancestor_at, proposed)):
            continue
        ancestors = (place and ancestor_at(each, place - 1) for each, place in zip(pair, places, strict=True))
        steps = [ancestor.mapping if ancestor else None for ancestor in ancestors]
        cells = [step.parent if step else each.cell for each, step in zip(pair, steps, strict=True)]
        if alignment := site_for_site(cells[0], cells[1], SAME_ELEMENTS):
            return _through(pair, places, steps, cells, alignment)
    return None


def _through(
    pair: tuple[Labelled, Labelled],
    places: tuple[int, int],
    steps: list[Mapping | None],
    cells: list[PrimitiveCell],
    alignment: Mapping,
) -> Relationship:
    """The parent of both is the one with more vacancies, or else the one that exists."""
    top = min((0, 1), key=lambda side: (cells[side].full.sum(), places[side] > 0))
    if steps[1 - top] is None:
        limits = link_limits(cells[0].settings)
        steps[1 - top] = find_mapping(cells[1 - top], cells[top], SAME_ELEMENTS, limits, [1]) or replace(
            alignment
        )
    return Relationship(*pair, (pair[top], places[top]), (steps[0], steps[1]), alignment)
