"""A structure prepared for mapping: what each site holds, and which sites must be filled."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats, Integers, reduce_basis, squared_distances, volume
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.standard import Setting, exact_search, operations, standard_setting
from crystalkin.labels.symmetry import Search, search_crystal


class PrimitiveCell:
    """A symmetrised primitive cell in a reduced basis. Everything costly is worked out on first use."""

    def __init__(self, crystal: Crystal, settings: Settings) -> None:
        self.crystal, self.settings = crystal, settings
        self.lattice, self.positions = crystal.lattice, crystal.positions
        self.volume = volume(crystal.lattice)
        self.totals: Floats = crystal.occupancies.sum(axis=1)
        self.held = crystal.held
        self.full = 1 - self.totals < VACANCY_THRESHOLD
        self.kinds = Counter(zip(self.held.tolist(), self.full.tolist(), strict=True))
        """How many sites there are of each (held, full)."""

    @classmethod
    def reduced(cls, crystal: Crystal, settings: Settings) -> "PrimitiveCell":
        """For a cell whose basis may not be the shortest."""
        matrix = reduce_basis(crystal.lattice)
        lattice, positions = matrix @ crystal.lattice, crystal.positions @ np.linalg.inv(matrix)
        return cls(replace(crystal, lattice=lattice, positions=positions), settings)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def edges(self) -> Floats:
        return np.sqrt((self.lattice**2).sum(axis=1))

    @cached_property
    def inverse(self) -> Floats:
        return np.linalg.inv(self.lattice)

    @cached_property
    def _search(self) -> Search:
        return exact_search(self.crystal)

    @cached_property
    def operations(self) -> tuple[Integers, Floats]:
        """The matrices R and shifts t of x -> x @ R + t."""
        return operations(self._search)

    @cached_property
    def setting(self) -> Setting:
        return standard_setting(self.crystal, self._search)

    @cached_property
    def permutations(self) -> Integers:
        """Where each operation sends each site."""
        images = (self.positions @ rotation + shift for rotation, shift in zip(*self.operations, strict=True))
        return np.array(
            [squared_distances(self.lattice, image, self.positions).argmin(axis=1) for image in images]
        )

    @cached_property
    def near_order(self) -> int:
        """The number of operations in this cell once atoms may move by the tolerance for sameness."""
        found = search_crystal(self.crystal, 2 * self.settings.same_shift, self.settings)
        return max(found.order if found else 0, self._search.order)

    @cached_property
    def resolved(self) -> NDArray[np.bool_]:
        """False for the parts of a site that is split so finely that noise can carry one onto another."""
        resolved, points = self.full.copy(), self.positions[~self.full]
        near = squared_distances(self.lattice, points, points) < (3 * self.settings.same_shift) ** 2
        resolved[~self.full] = near.sum(axis=1) == 1
        return resolved

    @cached_property
    def split_sites(self) -> list[Integers]:
        """The groups of near, partly filled sites that together hold one atom."""
        partial = np.flatnonzero(~self.full)
        if len(partial) < 2:
            return []
        points = self.positions[partial]
        near = squared_distances(self.lattice, points, points) < self.settings.split_distance**2
        groups = np.arange(len(partial))
        while ((lowest := np.where(near, groups, len(groups)).min(axis=1)) != groups).any():
            groups = lowest
        totals = np.bincount(groups, self.totals[partial])
        return [partial[groups == group] for group in np.flatnonzero(np.abs(totals - 1) < VACANCY_THRESHOLD)]
