"""The symmetry of a structure when some of its elements cannot be told apart."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from crystalkin.crystal.structure import Crystal
from crystalkin.labels.symmetry import Search, Symmetry, Tolerance, search
from crystalkin.labels.vacancies import Voids

Masks = tuple[int, ...]
"""Disjoint groups of elements, each taken as one species. A group is a set of bits, one for each column of
the occupancies; groups of one are left out, and the rest are sorted. So `()` is the empty mask."""

_FEW_ELEMENTS = 4


def members(mask: int) -> list[int]:
    return [element for element in range(mask.bit_length()) if mask >> element & 1]


def join(groups: Iterable[int]) -> Masks:
    """The finest masks that hold each of these groups within one."""
    joined: list[int] = []
    for group in set(groups):
        if group & (group - 1):
            for other in [other for other in joined if other & group]:
                joined.remove(other)
                group |= other
            joined.append(group)
    return tuple(sorted(joined))


def meet(first: Masks, second: Masks) -> Masks:
    """The masks that merge only what both merge."""
    return tuple(sorted([both for a in first for b in second if (both := a & b) & (both - 1)]))


def refinements(masks: Masks, mixed: Masks) -> Iterator[Masks]:
    """The ways to cut one mask in two without parting elements that `mixed` holds together. A large mask
    only sheds one or two members at a time."""
    for mask in masks:
        rest = [other for other in masks if other != mask]
        whole = [group for group in mixed if group & mask]
        units = whole + [1 << element for element in members(mask - sum(whole))]
        for size in range(1, min(len(units) // 2, 2) + 1):
            for part in map(sum, combinations(units, size)):
                yield join([*rest, part, mask - part])


class Sites:
    """The sites of a cell, with its voids if they are to be filled, ready for many symmetry searches."""

    def __init__(self, crystal: Crystal, voids: Voids | None) -> None:
        self.crystal = crystal
        self.occupancies = crystal.occupancies
        self.positions = crystal.positions.tolist()
        self.leading: list[int] = crystal.occupancies.argmax(axis=1).tolist()
        """One element of each site. Any will do, since masks never part the elements of a site."""
        self.held: list[int] = crystal.held.tolist()
        """All the elements of each site, as bits."""
        if voids:
            self.positions += voids.positions.tolist()
            self.leading += voids.elements.tolist()
            self.held += (1 << voids.elements).tolist()
            self.occupancies = np.pad(self.occupancies, ((0, len(voids.elements)), (0, 0)))
        self.lattice = crystal.lattice.tolist()
        self.mixed = join(self.held)

    def groups(self, masks: Masks) -> list[int]:
        """For each element, its mask, or itself."""
        bits = (1 << element for element in range(len(self.crystal.elements)))
        return [next((mask for mask in masks if mask & bit), bit) for bit in bits]

    def search(self, masks: Masks, tolerance: Tolerance) -> Search | None:
        lowest = [(group & -group).bit_length() for group in self.groups(masks)]
        return search(self.lattice, self.positions, [lowest[e] for e in self.leading], tolerance)

    def needed_masks(self, symmetry: Symmetry) -> Masks:
        """The finest masks under which this symmetry holds."""
        orbits: dict[int, int] = {}
        for orbit, held in zip(symmetry.orbits, self.held, strict=True):
            orbits[orbit] = orbits.get(orbit, 0) | held
        return join(orbits.values())


class MaskedSymmetries:
    """The symmetries of every masking at one tolerance, from few searches.

    The group under finer masks is a subgroup of that under coarser ones. So once a search shows which
    elements its operations really exchange, finer masks matter only where they cut those groups.
    """

    def __init__(
        self, sites: Sites, own: Symmetry | None, tolerance: Tolerance, retries: tuple[float, ...] = ()
    ) -> None:
        self.sites, self.own, self.tolerance, self.retries = sites, own, tolerance, retries
        self._found: dict[Masks, Symmetry | None] = {}
        self._bounds: list[tuple[Masks, Masks, Symmetry]] = []
        self.recipes: dict[Symmetry, tuple[Masks, Tolerance]] = {}
        """For each symmetry that was found, the masks and the tolerance that find it again."""

    def symmetry(self, masks: Masks) -> Symmetry | None:
        """Ask for coarse masks before fine ones. None if the search fails."""
        for searched, needed, symmetry in self._bounds:
            if meet(masks, searched) == masks:
                masks = meet(masks, needed)
                if masks == needed or symmetry is self.own:
                    return symmetry
        if masks not in self._found:
            self._found[masks] = self._search(masks)
        return self._found[masks]

    def is_certain(self, masks: Masks) -> bool:
        """Whether the symmetry under these masks bounds that of all finer ones and tighter tolerances."""
        return any(searched == masks for searched, _, _ in self._bounds)

    def _search(self, masks: Masks) -> Symmetry | None:
        # Where no group closes, moyopy halves the tolerance and so skips groups that spglib, which the
        # paper uses and which tightens by small steps, would find.
        best, tolerance = None, self.tolerance
        for share in (1, *self.retries):
            tried = Tolerance(self.tolerance.distance * share, self.tolerance.angle)
            found = self.sites.search(masks, tried)
            if found and (not best or found.order > best.order):
                best, tolerance = found, tried
            if found and found.tolerance >= tried.distance:
                break
        if not best:
            return None
        symmetry = self.own if self.own and best.order <= self.own.order else best.symmetry
        self.recipes.setdefault(symmetry, (masks, tolerance))
        # A search that had to tighten bounds nothing for certain; with few elements, go on searching.
        if best.tolerance >= self.tolerance.distance or len(self.sites.crystal.elements) > _FEW_ELEMENTS:
            self._bounds.append((masks, self.sites.needed_masks(symmetry), symmetry))
        return symmetry

    def descend(self, top: Masks) -> list[Symmetry]:
        """The distinct symmetries above the structure's own, under `top` and under finer masks."""
        pending, seen, found = [top], {top}, dict[Symmetry, None]()
        for masks in pending:
            symmetry = self.symmetry(masks)
            if symmetry and symmetry is not self.own and symmetry not in found:
                found[symmetry] = None
                finer = set(refinements(self.sites.needed_masks(symmetry), self.sites.mixed)) - seen
                seen |= finer
                pending += sorted(finer)
        return list(found)
