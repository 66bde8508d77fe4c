"""Duplicates: two structures that are the same crystal, or of which one is a slight distortion."""

import heapq
from collections.abc import Callable, Iterator
from functools import cache, cached_property

import numpy as np

from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.descent import near_in_composition
from crystalkin.lineage.distortion import (
    Shape,
    distortions,
    exact_formula,
    holds_within,
    is_distortion,
    may_be_distortions,
    shape_of,
)
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.relation import relate

_FIRST_BLOCK = 256
_DOUBT = 0.05
"""The share of a limit by which symmetrising two structures might move their pair. It moves atoms by about a
hundredth of an ångström."""


def formula_key(crystal: Crystal) -> str:
    """Structures with two different keys are no duplicates, unless one key is empty.

    It is empty with disorder or unlocated hydrogen, where the same crystal may be given another formula.
    """
    return exact_formula(crystal) if crystal.ordered and not crystal.unlocated_hydrogen else ""


def are_duplicates(first: Labelled, second: Labelled, *, exact: bool = False) -> bool:
    """`exact` asks that their relation be `same` as well. A supercell with a point defect is no duplicate."""
    if formula_key(first.crystal) and formula_key(second.crystal):
        distortion = is_distortion(first, second)
        if not distortion:
            return False
    else:
        pair = comparable(first, second) if first.system == second.system else None
        if pair is None or not near_in_composition(pair[0].cell, pair[1].cell):
            return False
        distortion = is_distortion(*pair)
    if distortion and not exact:
        return True
    found = relate(first, second)
    return found is not None and found.relation == "same"


class Candidate:
    """A structure in a search for duplicates. Labelling costs more than all the rest, so one that comes
    without a label gets it only where a pair lies near a limit."""

    def __init__(self, structure: Crystal | Labelled, settings: Settings) -> None:
        self._structure, self._settings = structure, settings

    @cached_property
    def labelled(self) -> Labelled:
        given = self._structure
        return given if isinstance(given, Labelled) else label_crystal(given, self._settings)

    @cached_property
    def shape(self) -> Shape:
        given = self._structure
        return shape_of(given) if isinstance(given, Labelled) else Shape(given.reduced(), self._settings)


class DuplicateIndex:
    """A list of structures of one chemical system, in which to find each one's earlier duplicates."""

    def __init__(
        self,
        structure: Callable[[int], Candidate],
        keys: list[str],
        invariants: list[Floats],
        settings: Settings,
    ) -> None:
        """With each one's `formula_key`, and the invariant of its shape."""
        self._structure, self._keys, self._invariants = cache(structure), keys, invariants
        self._settings = settings
        self._places: dict[str, list[int]] = {"": []}
        for place, key in enumerate(keys):
            self._places.setdefault(key, []).append(place)
        self._tables = {
            key: (np.array(places), np.array([invariants[place] for place in places]))
            for key, places in self._places.items()
            if key
        }

    def candidates(self, place: int) -> Iterator[int]:
        """In order, the earlier places that the invariant does not rule out."""
        if not self._keys[place]:
            return iter(range(place))
        return heapq.merge(self._alike(place), (each for each in self._places[""] if each < place))

    def is_duplicate(self, place: int, earlier: int, *, exact: bool) -> bool:
        first, second = self._structure(place), self._structure(earlier)
        first.shape.invariant, second.shape.invariant = self._invariants[place], self._invariants[earlier]
        if self._keys[place] and self._keys[earlier]:
            if (mapping := next(distortions(first.shape, second.shape, 1 + _DOUBT), None)) is None:
                return False
            if not exact and holds_within(mapping, first.shape, second.shape, 1 - _DOUBT):
                return True
        return are_duplicates(first.labelled, second.labelled, exact=exact)

    def _alike(self, place: int) -> Iterator[int]:
        """The blocks grow, so that a copy of an early structure costs the same however long the list is."""
        places, table = self._tables[self._keys[place]]
        start, end = 0, int(places.searchsorted(place))
        while start < end:
            block = slice(start, min(2 * start + _FIRST_BLOCK, end))
            alike = may_be_distortions(self._invariants[place], table[block], self._settings, 1 + _DOUBT)
            yield from places[block][alike].tolist()
            start = block.stop
