"""Fold a structure into a subcell: its average structure.

Atoms that meet become one site at their mean position, and their counts are its occupancies. Tilts and
thermal motion average out, and mixing and vacancies appear, by the same step.
"""

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, inverse, reduce_basis
from crystalkin.crystal.structure import VACANCY_THRESHOLD
from crystalkin.labels.parent_cell import Child, ParentCell
from crystalkin.labels.subcells import subcell_matrices

_BLOCK = 50_000
"""Distances in one array."""


def foldings(child: Child) -> list[ParentCell]:
    """The average structures in those subcells that keep the atoms near their sites, the smallest first."""
    cells = (fold(child, *each) for each in subcell_matrices(child.crystal, child.settings))
    return [cell for cell in cells if cell and cell.shift <= child.settings.max_parent_shift]


def fold(child: Child, multiple: int, matrix: Integers) -> ParentCell | None:
    """The average structure in the subcell x @ matrix. None if that leaves too many sites empty, or puts
    two atoms on one."""
    crystal, settings = child.crystal, child.settings
    lattice = inverse(matrix) @ crystal.lattice
    reduction = reduce_basis(lattice)
    lattice, matrix = reduction @ lattice, np.rint(matrix @ inverse(reduction)).astype(np.int64)
    points = crystal.positions @ matrix
    most = int(len(crystal) / (1 - settings.vacant_share) / multiple + 1e-9)
    bonds = child.bonds
    radii = settings.merge_distance * bonds.contacts
    merged = clusters(lattice, points, bonds.elements, radii, most, settings.merge_rounds)
    if merged is None:
        return None
    centres, sites = merged
    offsets = points - centres[sites]
    cells = np.rint(offsets)
    sums = np.zeros_like(centres)
    np.add.at(sums, sites, offsets - cells)
    centres = centres + sums / np.bincount(sites)[:, None]

    copies = np.rint(cells @ inverse(matrix) * multiple).astype(np.int64) % multiple
    places = ((sites * multiple + copies[:, 0]) * multiple + copies[:, 1]) * multiple + copies[:, 2]
    filling = np.bincount(np.unique(places, return_inverse=True)[1], crystal.occupancies.sum(axis=1))
    if filling.max() > 1 + VACANCY_THRESHOLD or len(filling) < (1 - settings.vacant_share) * multiple * len(
        centres
    ):
        return None
    return ParentCell(child, lattice, centres, matrix, np.zeros(3), sites, np.arange(len(centres)), multiple)


def clusters(
    lattice: Floats, points: Floats, elements: Integers, radii: Floats, most: int, rounds: int
) -> tuple[Floats, Integers] | None:
    """The centres of the groups that these atoms form, and each atom's group. None if there are over `most`.

    Each atom moves to the mean of those near it until it settles: the mean shift of Fukunaga and Hostetler
    (1975). `radii` says in Å what is near, for each two elements.
    """
    limits = radii[:, elements] ** 2
    sites, centres = np.full(len(points), -1), list[Floats]()
    while len(seeds := np.flatnonzero(sites < 0)[: _BLOCK // len(points) + 1]):
        means, near = points[seeds], limits[elements[seeds]]
        for _ in range(rounds):
            offsets = points - means[:, None]
            offsets -= np.rint(offsets)
            vectors = offsets @ lattice
            met = np.einsum("ijk,ijk->ij", vectors, vectors) < near
            steps = (met[:, None] @ offsets)[:, 0] / np.maximum(met.sum(axis=1), 1)[:, None]
            means = means + steps
            if np.abs(steps).max() < 1e-3:
                break
        for row in np.argsort(-met.sum(axis=1), kind="stable").tolist():
            if sites[seeds[row]] >= 0:
                continue
            known = sites[met[row]].max(initial=-1)
            if known < 0:
                known = len(centres)
                centres.append(means[row])
                if len(centres) > most:
                    return None
                sites[met[row]] = known
            sites[seeds[row]] = known
    return np.array(centres), sites
