"""The symmetry of a structure under each mask, at the paper's tolerance (arXiv 2604.21386, Algorithm 1)."""

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.masks import Masks, join, meet
from crystalkin.labels.symmetry import Search, Symmetry, Tolerance, search
from crystalkin.labels.vacancies import Voids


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
            self.occupancies = np.vstack(
                [self.occupancies, np.zeros((len(voids.elements), len(crystal.elements)))]
            )
        self.lattice = crystal.lattice.tolist()

    def search(self, masks: Masks, tolerance: Tolerance) -> Search | None:
        """One search, in which the elements of each mask count as its first."""
        bits = (1 << element for element in range(len(self.crystal.elements)))
        groups = (next((mask for mask in masks if mask & bit), bit) for bit in bits)
        first = [(group & -group).bit_length() for group in groups]
        return search(self.lattice, self.positions, [first[e] for e in self.leading], tolerance)

    def needed_masks(self, symmetry: Symmetry) -> Masks:
        """The finest masks under which this symmetry holds."""
        orbits: dict[int, int] = {}
        for orbit, held in zip(symmetry.orbits, self.held, strict=True):
            orbits[orbit] = orbits.get(orbit, 0) | held
        return join(orbits.values())


class MaskedSymmetries:
    """The symmetries under every mask, from few searches.

    The group under finer masks is a subgroup of that under coarser ones. So once a search shows which
    elements its operations really exchange, finer masks matter only where they cut those groups.
    """

    def __init__(self, sites: Sites, own: Symmetry | None, settings: Settings) -> None:
        """`own` is the symmetry with no mask at a tight tolerance, which filled voids do not have."""
        self.sites, self.own, self.settings = sites, own, settings
        self._found: dict[Masks, Symmetry] = {}
        self._bounds: list[tuple[Masks, Masks, Symmetry]] = []
        self.searches: dict[Symmetry, Search] = {}
        """Each symmetry that was found, other than `own`, with the search that found it."""

    def symmetry(self, masks: Masks) -> Symmetry:
        """Ask for coarse masks before fine ones."""
        for searched, needed, symmetry in self._bounds:
            if meet(masks, searched) == masks:
                masks = meet(masks, needed)
                if masks == needed or symmetry is self.own:
                    return symmetry
        if masks not in self._found:
            self._found[masks] = self._search(masks)
        return self._found[masks]

    def _search(self, masks: Masks) -> Symmetry:
        settings = self.settings
        loosest = settings.parent_tolerance * settings.moyopy_share
        # Where no group closes, moyopy halves the tolerance and so skips groups that spglib, which the
        # paper uses and which tightens by small steps, would find. So one step between is tried too.
        best, tries = None, 0
        while not best or (tries == 1 and best.tolerance < loosest):
            distance, tries = loosest * settings.tightening**tries, tries + 1
            if distance < min(settings.symmetry_tolerance, loosest) / 2:
                raise StructureError(f"the search for parents failed at every tolerance up to {loosest:g} Å")
            found = self.sites.search(masks, Tolerance(distance, settings.angle_tolerance))
            if found and (not best or found.order > best.order):
                best = found
        symmetry = self.own if self.own and best.order <= self.own.order else best.symmetry
        if symmetry is not self.own:
            self.searches[symmetry] = best
        # A search that had to tighten bounds nothing for certain; with few elements, go on searching.
        many = len(self.sites.crystal.elements) > settings.exhaustive_elements
        if best.tolerance >= loosest or (many and tries <= 2):
            self._bounds.append((masks, self.sites.needed_masks(symmetry), symmetry))
        return symmetry
