"""Duplicates: two structures that are the same crystal, or of which one is a slight distortion."""

import heapq
from collections.abc import Iterator

import numpy as np

from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.descent import near_in_composition
from crystalkin.lineage.distortion import exact_formula, find_distortion, may_be_distortions
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.relation import relate

_FIRST_BLOCK = 256


def formula_key(crystal: Crystal) -> str:
    """Structures with two different keys are no duplicates, unless one key is empty.

    It is empty with disorder or unlocated hydrogen, where the same crystal may be given another formula.
    """
    return exact_formula(crystal) if crystal.ordered and not crystal.unlocated_hydrogen else ""


def are_duplicates(first: Labelled, second: Labelled, *, exact: bool = False) -> bool:
    """`exact` asks that their relation be `same` as well. A supercell with a point defect is no duplicate."""
    if formula_key(first.crystal) and formula_key(second.crystal):
        distortion = find_distortion(first, second) is not None
        if not distortion:
            return False
    else:
        pair = comparable(first, second) if first.system == second.system else None
        if pair is None or not near_in_composition(pair[0].cell, pair[1].cell):
            return False
        distortion = find_distortion(*pair) is not None
    if distortion and not exact:
        return True
    found = relate(first, second)
    return found is not None and found.relation == "same"


class DuplicateIndex:
    """A list of structures of one chemical system, in which to find each one's earlier duplicates."""

    def __init__(self, structures: list[Labelled], keys: list[str], invariants: list[Floats]) -> None:
        """With each one's `formula_key` and `invariant`."""
        self._structures, self._keys, self._invariants = structures, keys, invariants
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
        for each in (place, earlier):
            self._structures[each].derived.setdefault("invariant", self._invariants[each])
        return are_duplicates(self._structures[place], self._structures[earlier], exact=exact)

    def _alike(self, place: int) -> Iterator[int]:
        """The blocks grow, so that a copy of an early structure costs the same however long the list is."""
        places, table = self._tables[self._keys[place]]
        start, end, settings = 0, int(places.searchsorted(place)), self._structures[place].settings
        while start < end:
            block = slice(start, min(2 * start + _FIRST_BLOCK, end))
            yield from places[block][
                may_be_distortions(self._invariants[place], table[block], settings)
            ].tolist()
            start = block.stop
