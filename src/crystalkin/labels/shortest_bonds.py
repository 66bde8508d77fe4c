"""A structure's bonds and closest contacts: the scale for merging atoms, and the test of a parent."""

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, inverse, volume
from crystalkin.crystal.neighbours import contact_vectors
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal


def atomic_spacing(crystal: Crystal) -> float:
    """Å. The cube root of the volume per atom, where at most half of the sites count as empty."""
    return float(volume(crystal.lattice) / max(crystal.occupancies.sum(), len(crystal) / 2)) ** (1 / 3)


class ShortestBonds:
    """Each atom's shortest contacts. Two near, partly filled sites have none, as they are alternatives."""

    def __init__(self, crystal: Crystal, settings: Settings) -> None:
        reach = settings.contact_reach * atomic_spacing(crystal)
        first, second, vectors = contact_vectors(crystal.lattice, crystal.positions, reach)
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        if not crystal.ordered:
            partial = 1 - crystal.occupancies.sum(axis=1) >= VACANCY_THRESHOLD
            lengths[partial[first] & partial[second] & (lengths < reach * settings.merge_distance)] = np.inf
        self.elements: Integers = crystal.occupancies.argmax(axis=1)
        """Each site's commonest element."""
        self.contacts: Floats = np.full((len(crystal.elements),) * 2, reach)
        """Å. The least distance between each two elements, or the reach if that is less."""
        np.minimum.at(self.contacts, (self.elements[first], self.elements[second]), lengths)
        self.shortest: Floats = np.full(len(crystal), reach)
        """Å. Each site's distance to its nearest neighbour."""
        np.minimum.at(self.shortest, first, lengths)
        bonded = lengths <= self.shortest[first] * (1 + settings.shortest_bond_spread)
        self._first, self._second, self._lengths = first[bonded], second[bonded], lengths[bonded]
        self._vectors = vectors[bonded] @ inverse(crystal.lattice)

    def changes(self, lattice: Floats, moves: Floats) -> Floats:
        """For each site, the largest relative change in the length of one of its bonds, once the cell is
        strained to this lattice and each atom has made this Cartesian move."""
        vectors = self._vectors @ lattice + moves[self._second] - moves[self._first]
        ratios = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) / self._lengths
        changes = np.zeros(len(self.elements))
        np.maximum.at(changes, self._first, np.abs(ratios - 1))
        return changes
