"""Fold a structure into a subcell: its average structure.

Atoms that meet become one site at their mean position, and their counts are its occupancies. Tilts and
thermal motion average out, and mixing and vacancies appear, by the same step.
"""

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, inverse, padded, reduce_basis
from crystalkin.crystal.structure import VACANCY_THRESHOLD
from crystalkin.labels.parent_cell import Child, ParentCell
from crystalkin.labels.subcells import subcell_matrices

_BLOCK = 50_000
"""Distances in one array."""


class SiteFinder:
    """The nearest site to any point, exact for points within `reach` Å of one."""

    def __init__(self, lattice: Floats, positions: Floats, reach: float) -> None:
        self._lattice = lattice
        self._images, self._sites = padded(lattice, positions, reach)
        # The nearest image y of a point x has the largest x·y - y²/2, which is (x, 1) times these.
        self._terms = np.empty((4, len(self._images)), dtype=np.float32)
        self._terms[:3], self._terms[3] = (
            self._images.T,
            np.einsum("ij,ij->i", self._images, self._images) / -2,
        )

    def nearest(self, points: Floats) -> tuple[Integers, Floats]:
        """For fractional points in an array of any shape, the sites and the Cartesian vectors to them."""
        inside = (points - np.floor(points)).reshape(-1, 3) @ self._lattice
        if len(self._images) > 400 and len(inside) * len(self._images) > 40 * _BLOCK:
            from scipy.spatial import KDTree

            found = KDTree(self._images).query(inside)[1]
        else:
            extended = np.ones((len(inside), 4), dtype=np.float32)
            extended[:, :3] = inside
            step = _BLOCK // len(self._images) + 1
            blocks = (extended[start : start + step] for start in range(0, len(inside), step))
            found = np.concatenate([(each @ self._terms).argmax(axis=1) for each in blocks])
        vectors = self._images.take(found, axis=0) - inside
        return self._sites[found].reshape(points.shape[:-1]), vectors.reshape(points.shape)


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
