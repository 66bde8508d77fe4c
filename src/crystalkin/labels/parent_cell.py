"""A parent's primitive cell, and where the child lies in it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, inverse, reduce_basis
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.shortest_bonds import ShortestBonds
from crystalkin.labels.symmetry import Search, Symmetry


class Child:
    """The canonical primitive cell whose parents are sought."""

    def __init__(self, crystal: Crystal, settings: Settings) -> None:
        self.crystal, self.settings = crystal, settings

    @cached_property
    def bonds(self) -> ShortestBonds:
        return ShortestBonds(self.crystal, self.settings)

    @cached_property
    def held(self) -> Integers:
        return self.crystal.held

    @cached_property
    def amounts(self) -> list[tuple[int, int, float]]:
        """The site, the element and the occupancy of all that it holds."""
        sites, elements = self.crystal.occupancies.nonzero()
        amounts = self.crystal.occupancies[sites, elements]
        return list(zip(sites.tolist(), elements.tolist(), amounts.tolist(), strict=True))

    @cached_property
    def cell(self) -> "ParentCell":
        """The child as its own parent."""
        crystal, sites = self.crystal, np.arange(len(self.crystal))
        return ParentCell(
            self, crystal.lattice, crystal.positions, np.eye(3, dtype=np.int64), np.zeros(3), sites, sites, 1
        )


class Placement(NamedTuple):
    """x_parent = x_child @ matrix + origin, between fractional coordinates."""

    matrix: Integers
    origin: Floats


@dataclass(frozen=True, eq=False)
class ParentCell:
    """The sites of a parent, whatever is on them. The child's cell is a supercell of this one."""

    child: Child
    lattice: Floats
    positions: Floats
    matrix: Integers
    origin: Floats
    """With `matrix`, the `Placement`."""
    sites: Integers
    """The site of each of the child's atoms, then of each of its voids if those are filled."""
    orbits: Integers
    """For each site, a number that it shares with the sites that symmetry makes equivalent to it."""
    multiple: int
    """The number of these cells in the child's."""

    @cached_property
    def matrix_inverse(self) -> Floats:
        return inverse(self.matrix)

    def standardised(self, found: Search) -> "ParentCell":
        """The symmetrised, reduced primitive cell that a search of these sites, and of any voids, found."""
        dataset, primitive = found.dataset, np.array(found.primitive_sites)
        cell = dataset.prim_std_cell
        lattice = np.array(cell.basis)
        reduction = reduce_basis(lattice)
        back = inverse(reduction)
        change = np.rint(inverse(np.array(dataset.prim_std_linear)).T @ back).astype(np.int64)
        orbits = np.empty(cell.num_atoms, dtype=np.int64)
        orbits[primitive] = dataset.orbits
        return ParentCell(
            self.child,
            reduction @ lattice,
            np.array(cell.positions) @ back % 1,
            self.matrix @ change,
            (self.origin - dataset.prim_std_origin_shift) @ change % 1,
            np.concatenate([primitive[self.sites], primitive[len(self.positions) :]]),
            orbits,
            self.multiple * len(primitive) // cell.num_atoms,
        )

    def lifted(self, symmetry: Symmetry) -> Symmetry:
        """A symmetry of this cell, as one of the child's."""
        sites, first = self.sites.tolist(), dict[int, int]()
        orbits = [first.setdefault(symmetry.orbits[site], atom) for atom, site in enumerate(sites)]
        letters = [symmetry.wyckoffs[site] for site in sites]
        return Symmetry(symmetry.number, symmetry.order * self.multiple, letters, orbits)

    def averaged(self, occupancies: Floats) -> Floats:
        """Each site's mean over its orbit, given the occupancies of the child's sites."""
        sizes = np.bincount(self.orbits)
        sums = np.zeros((len(sizes), occupancies.shape[1]))
        np.add.at(sums, self.orbits[self.sites[: len(occupancies)]], occupancies)
        return sums[self.orbits] / (sizes[self.orbits, None] * self.multiple)

    @cached_property
    def _moves(self) -> Floats:
        """The Cartesian vector from each of the child's atoms to its site."""
        atoms = self.child.crystal.positions
        offsets = self.positions[self.sites[: len(atoms)]] - atoms @ self.matrix - self.origin
        return (offsets - np.rint(offsets)) @ self.lattice

    @cached_property
    def shift(self) -> float:
        """Å. The largest distance of an atom from its site."""
        return float(np.einsum("ij,ij->i", self._moves, self._moves).max()) ** 0.5

    @cached_property
    def strain(self) -> float:
        """The largest principal strain from this lattice to the child's, once the volumes are equal."""
        deformation = inverse(self.matrix @ self.lattice) @ self.child.crystal.lattice
        most, middle, least = np.linalg.svd(deformation, compute_uv=False).tolist()
        mean = (most * middle * least) ** (1 / 3)
        return max(most / mean - 1, 1 - least / mean)

    @cached_property
    def distortion(self) -> float:
        """The larger of shift and strain, each as a share of its limit."""
        settings = self.child.settings
        return max(self.shift / settings.max_parent_shift, self.strain / settings.max_parent_strain)

    @cached_property
    def borne_out(self) -> bool:
        """Whether shift, strain and bond changes are within their limits, and not all near them.

        Bond changes are averaged over each orbit, so that one stray atom of a thermal snapshot does not
        count, while a change that symmetry forces on a whole orbit does.
        """
        if self.distortion > 1:
            return False
        if self.distortion < 1e-2:
            return True
        changes = self.child.bonds.changes(self.matrix @ self.lattice, self._moves)
        orbits = self.orbits[self.sites[: len(changes)]]
        change = (np.bincount(orbits, changes) / np.maximum(np.bincount(orbits), 1)).max()
        settings = self.child.settings
        shares = self.shift / settings.max_parent_shift, self.strain / settings.max_parent_strain
        bonds = float(change) / settings.parent_bond_change
        return bonds <= 1 and math.hypot(*shares, bonds) <= settings.parent_misfit
