"""One structure laid over a supercell of another, and what that shows."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.crystal.structure import VACANCY_THRESHOLD
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.site_rules import SiteRule


class Limits(NamedTuple):
    shift: float
    strain: float
    volume_ratio: float
    angle: float = math.inf
    """Degrees, for the angles of the parent's basis."""


@dataclass(frozen=True, eq=False)
class Mapping:
    """`child` lies on a supercell of `parent`: x -> x @ matrix + origin, in fractional coordinates."""

    child: PrimitiveCell
    parent: PrimitiveCell
    rule: SiteRule
    multiple: int
    """The number of the parent's primitive cells in the child's."""
    matrix: Integers
    origin: Floats
    sites: Integers
    """For each site of the child, its site of the parent, or -1."""
    displacements: Floats
    """From those sites, in Å in the parent's frame."""
    shift: float
    strain: float

    @property
    def cost(self) -> float:
        """Å. A strain counts as the shift that it causes across a bond."""
        return self.shift + 2 * self.strain

    def within(self, limits: Limits) -> bool:
        return self.shift <= limits.shift and self.strain <= limits.strain

    @cached_property
    def symmetric_origin(self) -> Floats | None:
        """The origin at which each of the child's operations is one of the parent's, if there is one."""
        rotations, shifts = self.child.operations
        if len(rotations) == 1:
            return self.origin
        own_rotations, own_shifts = self.parent.operations
        carried = np.linalg.inv(self.matrix) @ rotations @ self.matrix
        equal = np.abs(carried[:, None] - own_rotations).max(axis=(2, 3)) < 1e-6
        if not equal.any(axis=1).all():
            return None
        errors = own_shifts[equal.argmax(axis=1)] - (
            shifts @ self.matrix + self.origin - self.origin @ carried
        )
        errors -= np.rint(errors)
        if ((errors @ self.parent.lattice) ** 2).sum(axis=1).max() > self.parent.settings.phase_shift**2:
            return None
        return self.origin + errors.mean(axis=0)

    @property
    def index(self) -> int | None:
        """The subgroup index: the ratio of point-group orders times that of primitive cells (Hermann's
        theorem). None if the child's group is no subgroup of the parent's."""
        if self.symmetric_origin is None:
            return None
        return self.multiple * len(self.parent.operations[0]) // len(self.child.operations[0])

    @cached_property
    def child_occupancies(self) -> Floats:
        """In the parent's columns. Between two chemical systems, an element that a site of the parent does
        not hold counts as those that it does."""
        child, parent = self.child.crystal, self.parent.crystal
        if child.elements == parent.elements:
            return child.occupancies
        shares = (parent.occupancies / self.parent.totals[:, None])[self.sites]
        own = child.occupancies @ (np.array(child.elements)[:, None] == parent.elements) * (shares > 0)
        return own + shares * (self.child.totals - own.sum(axis=1))[:, None]

    @cached_property
    def averaged(self) -> Floats:
        """For each site of the parent, the child's occupancies averaged over that site's orbit."""
        paired, orbits = self.sites >= 0, self.parent.orbits
        sums = np.zeros((len(orbits), len(self.parent.crystal.elements)))
        np.add.at(sums, orbits[self.sites[paired]], self.child_occupancies[paired])
        return sums[orbits] / (np.bincount(orbits)[orbits, None] * self.multiple)

    @cached_property
    def occupancy_differences(self) -> Floats:
        """For each site of the parent, its occupancies less the child's averaged ones. The last column is
        for vacancies."""
        differences = self.parent.crystal.occupancies - self.averaged
        return np.column_stack([differences, -differences.sum(axis=1)])

    @property
    def occupancy_distance(self) -> float:
        """Half the summed differences, on the parent's orbit where that is largest."""
        return float(np.abs(self.occupancy_differences).sum(axis=1).max() / 2)

    @cached_property
    def occupancy_change(self) -> float:
        """How much a site's occupancy changes, on average over the parent's orbit where that is largest.

        Unlike the distance, it is large for an ordering of the right composition. One vacancy among 64 sites
        makes it 1/64.
        """
        child, parent, paired = self.child, self.parent, self.sites >= 0
        sites, orbits = self.sites[paired], parent.orbits
        differences = self.child_occupancies[paired] - parent.crystal.occupancies[sites]
        changes = np.maximum(np.abs(differences).max(axis=1), np.abs(differences.sum(axis=1)))
        places = np.bincount(orbits, minlength=len(orbits)) * self.multiple
        empty = np.maximum(places - np.bincount(orbits[sites], minlength=len(orbits)), 0)
        sums = np.bincount(orbits[sites], changes, len(orbits)) + empty * parent.totals
        return float(max((sums / np.maximum(places, 1)).max(), child.totals[~paired].max(initial=0)))

    @cached_property
    def fillings(self) -> tuple[Floats, Floats]:
        """For each site of the parent, the child's mean total occupancy there, and the parent's own. The
        parts of a split site count together, so the child may choose any one of them."""
        present, expected = self.averaged.sum(axis=1), self.parent.totals.copy()
        partial, near = self.parent.split_sites
        present[partial], expected[partial] = near @ present[partial], near @ expected[partial]
        return present, expected

    @property
    def adds_vacancies(self) -> bool:
        """A site that is full in the parent is partly empty in the child."""
        present, expected = self.fillings
        return bool((1 - present[np.abs(1 - expected) < VACANCY_THRESHOLD] >= VACANCY_THRESHOLD).any())
