"""A symmetrised primitive cell, with all that laying it over another one needs."""

from collections import Counter
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, inverse, squared_distances, volume
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.standard import Setting, exact_search, operations, standard_setting
from crystalkin.labels.symmetry import Search, search_crystal


class Filling(IntEnum):
    """How much of a site is occupied."""

    TRACE = 0
    UP_TO_HALF = 1
    OVER_HALF = 2
    FULL = 3


class SiteKind(NamedTuple):
    """What a site holds. Elements are bits, one for each column of the occupancies."""

    held: int
    major: int
    """Those whose occupancy is more than a trace; all of them if none is."""
    filling: int


class Kinds(tuple[tuple[SiteKind, int], ...]):
    """Each kind of site, with its number. It is looked up for every pair of cells, so it keeps its hash."""

    @cached_property
    def _hash(self) -> int:
        return tuple.__hash__(self)

    def __hash__(self) -> int:
        return self._hash


class PrimitiveCell:
    """The basis is a shortest one. Everything costly is worked out on first use."""

    def __init__(self, crystal: Crystal, settings: Settings, space_group: int | None = None) -> None:
        self.crystal, self.settings = crystal, settings
        self.lattice, self.positions = crystal.lattice, crystal.positions
        self.volume = volume(crystal.lattice)
        self.totals: Floats = crystal.occupancies.sum(axis=1)
        self.full = 1 - self.totals < VACANCY_THRESHOLD
        self.all_full = bool(self.full.all())
        self._space_group = space_group

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def space_group(self) -> int:
        return self._space_group or self._search.symmetry.number

    @cached_property
    def site_kinds(self) -> list[SiteKind]:
        trace, held = self.settings.same_occupancy + 1e-9, self.crystal.held
        major = (self.crystal.occupancies > trace) @ (1 << np.arange(len(self.crystal.elements)))
        filling = (self.totals > trace).astype(int) + (self.totals > 0.5 + 1e-9) + self.full
        return list(map(SiteKind, held.tolist(), np.where(major, major, held).tolist(), filling.tolist()))

    @cached_property
    def kinds(self) -> Kinds:
        return Kinds(sorted(Counter(self.site_kinds).items()))

    @cached_property
    def kind_numbers(self) -> Integers:
        """Each site's place in `kinds`."""
        numbers = {kind: number for number, (kind, _) in enumerate(self.kinds)}
        return np.array([numbers[kind] for kind in self.site_kinds])

    @cached_property
    def edges(self) -> list[float]:
        """The lengths of the three shortest independent lattice vectors, in rising order."""
        return sorted(np.sqrt((self.lattice**2).sum(axis=1)).tolist())

    @cached_property
    def inverse(self) -> Floats:
        """Its columns are the reciprocal basis, without the factor 2π."""
        return inverse(self.lattice)

    @cached_property
    def _search(self) -> Search:
        return exact_search(self.crystal)

    @cached_property
    def operations(self) -> tuple[Integers, Floats]:
        """The matrices R and shifts t of x -> x @ R + t."""
        if self.space_group == 1:
            return np.eye(3, dtype=np.int64)[None], np.zeros((1, 3))
        return operations(self._search)

    @cached_property
    def orbits(self) -> Integers:
        """For each site, the first site of its orbit."""
        return np.arange(len(self)) if self.space_group == 1 else np.array(self._search.symmetry.orbits)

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
        return max(found.order if found else 0, len(self.operations[0]))

    @cached_property
    def split_sites(self) -> tuple[Integers, Floats]:
        """The partly filled sites, and a matrix with 1 for each two that cannot both hold an atom."""
        partial = np.flatnonzero(~self.full)
        points = self.positions[partial]
        return partial, (
            squared_distances(self.lattice, points, points) < self.settings.split_distance**2
        ) * 1.0

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """Where later steps keep what they have worked out from this cell alone."""
        return {}
