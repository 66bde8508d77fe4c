"""The symmetry of a structure under each mask, at the paper's tolerance (arXiv 2604.21386, Algorithm 1)."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.folding import foldings
from crystalkin.labels.masks import Masks, join, meet
from crystalkin.labels.parent_cell import Child, ParentCell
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

    @cached_property
    def renormalised(self) -> Floats:
        """The occupancies with every site made full, and every void filled by its element."""
        voids = ~self.occupancies.any(axis=1, keepdims=True)
        occupancies = self.occupancies + voids * np.eye(len(self.crystal.elements))[self.leading]
        return occupancies / occupancies.sum(axis=1, keepdims=True)

    def types(self, masks: Masks) -> list[int]:
        """A number for each site's element, in which the elements of each mask count as its first."""
        bits = (1 << element for element in range(len(self.crystal.elements)))
        groups = (next((mask for mask in masks if mask & bit), bit) for bit in bits)
        first = [(group & -group).bit_length() for group in groups]
        return [first[element] for element in self.leading]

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
        self.searches: dict[Symmetry, tuple[Search, ParentCell | None]] = {}
        """Each symmetry that was found, other than `own`, with its search and any folded cell."""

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

    @cached_property
    def _foldings(self) -> list[ParentCell]:
        """The subcells that are within the tolerance and have no vacant site, the smallest first."""
        sites, settings = self.sites, self.settings
        full = replace(sites.crystal, positions=np.array(sites.positions), occupancies=sites.renormalised)
        return [
            cell
            for cell in foldings(Child(full, settings))
            if cell.shift <= settings.parent_tolerance and len(cell.positions) * cell.multiple == len(full)
        ]

    def _folded(self, types: list[int]) -> tuple[ParentCell, list[int]] | None:
        """The smallest subcell in which only atoms of one type meet, and the types of its sites."""
        for cell in self._foldings:
            met = sorted(set(zip(cell.sites.tolist(), types, strict=True)))
            if len(met) == len(cell.positions):
                return cell, [each for _, each in met]
        return None

    def _search(self, masks: Masks) -> Symmetry:
        """Many near translations make a loose search fail, or take minutes in a large cell. So the cell is
        folded if the search fails, or at once if it is large. Failing that, the tolerance is tightened."""
        sites, settings, own = self.sites, self.settings, self.own
        loosest = distance = settings.parent_tolerance * settings.moyopy_share
        types, folded = sites.types(masks), None
        cell, large = (sites.lattice, sites.positions, types), len(types) > settings.large_cell
        best = None if large else self._best(cell, distance)
        if not best and (subcell := self._folded(types)):
            folded, types = subcell
            cell = folded.lattice.tolist(), folded.positions.tolist(), types
        if not best and (large or folded):
            best = self._best(cell, distance)
        while not best:
            distance *= settings.tightening**4
            if distance < settings.symmetry_tolerance / 2:
                raise StructureError(f"the search for parents failed at every tolerance up to {loosest:g} Å")
            best = self._best(cell, distance)
        if own and best.order * (folded.multiple if folded else 1) <= own.order:
            symmetry = own
        else:
            symmetry = folded.lifted(best.symmetry) if folded else best.symmetry
            self.searches[symmetry] = best, folded
        # A search that had to tighten bounds nothing for certain; with few elements, go on searching.
        many = len(self.sites.crystal.elements) > settings.exhaustive_elements
        if best.tolerance >= loosest or (many and distance == loosest):
            self._bounds.append(
                (masks, () if symmetry is own else self.sites.needed_masks(symmetry), symmetry)
            )
        return symmetry

    def _best(self, cell: tuple[Any, Any, list[int]], distance: float) -> Search | None:
        """Where no group closes, moyopy halves the tolerance and so skips groups that spglib, which the
        paper uses and which tightens by small steps, would find. So one step between is tried too."""
        angle = self.settings.angle_tolerance
        first = search(*cell, Tolerance(distance, angle))
        if first and first.tolerance >= distance:
            return first
        second = search(*cell, Tolerance(distance * self.settings.tightening, angle))
        return second if second and (not first or second.order > first.order) else first
