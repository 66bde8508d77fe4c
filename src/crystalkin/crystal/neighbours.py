"""Close pairs of points in a periodic cell, in time and memory that grow with the number of points."""

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import NEIGHBOUR_CELLS, Floats, Integers, padded, squared_distances

_ALL_PAIRS = 80_000
"""Up to this many pairs, measuring them all is quicker than sorting points into bins."""
_BLOCK = 100_000
"""Distances in one array."""
_CROWD = 2_000_000


def close_pairs(
    lattice: Floats, first: Floats, second: Floats, cutoff: float
) -> tuple[Integers, Integers, Floats]:
    """Indices into `first` and `second`, and distances, of the pairs nearer than the cutoff.

    The cell's faces must be at least twice the cutoff apart.
    """
    if len(first) * len(second) <= _ALL_PAIRS:
        squares = squared_distances(lattice, first, second)
        i, j = np.nonzero(squares < cutoff**2)
        return i, j, np.sqrt(squares[i, j])
    i, j = _in_adjacent_bins(lattice, first, second, cutoff)
    offsets = first[i] - second[j]
    distances = np.linalg.norm((offsets - np.rint(offsets)) @ lattice, axis=1)
    near = distances < cutoff
    return i[near], j[near], distances[near]


def pairs_within(lattice: Floats, positions: Floats, cutoff: float) -> tuple[Integers, Integers, Floats]:
    """Both sites and the distance of every contact shorter than the cutoff, once from each end.

    Every periodic image counts, a site's own too, so the cell may be of any size. It should be reduced.
    """
    first, second, vectors = contact_vectors(lattice, positions, cutoff)
    return first, second, np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def contact_vectors(lattice: Floats, positions: Floats, cutoff: float) -> tuple[Integers, Integers, Floats]:
    """As `pairs_within`, with the Cartesian vector from the first site to the second."""
    images, sites = padded(lattice, positions, cutoff)
    points = positions % 1 @ lattice
    if len(points) * len(images) <= _ALL_PAIRS:
        squares = (points**2).sum(axis=1)[:, None] + (images**2).sum(axis=1) - 2 * points @ images.T
        i, j = np.nonzero(squares < cutoff**2)
    else:
        from scipy.spatial import KDTree

        found = KDTree(points).sparse_distance_matrix(KDTree(images), cutoff, output_type="ndarray")
        i, j = found["i"], found["j"]
    vectors = images[j] - points[i]
    other = (i != sites[j]) | (np.einsum("ij,ij->i", vectors, vectors) > 1e-6)
    return i[other], sites[j[other]], vectors[other]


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
        if len(self._images) > 400 and len(inside) * len(self._images) > 20 * _BLOCK:
            from scipy.spatial import KDTree

            found = KDTree(self._images).query(inside)[1]
        else:
            extended = np.ones((len(inside), 4), dtype=np.float32)
            extended[:, :3] = inside
            step = _BLOCK // len(self._images) + 1
            found = np.empty(len(inside), dtype=np.intp)
            for start in range(0, len(inside), step):
                (extended[start : start + step] @ self._terms).argmax(axis=1, out=found[start : start + step])
        vectors = self._images.take(found, axis=0) - inside
        return self._sites[found].reshape(points.shape[:-1]), vectors.reshape(points.shape)


def _in_adjacent_bins(
    lattice: Floats, first: Floats, second: Floats, cutoff: float
) -> tuple[Integers, Integers]:
    spacings = 1 / np.linalg.norm(np.linalg.inv(lattice), axis=0)
    bins = np.maximum(spacings // cutoff, 1).astype(np.int64)
    strides = np.array([bins[1] * bins[2], bins[2], 1])
    keys = (np.floor(second * bins).astype(np.int64) % bins) @ strides
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    steps = np.unique(NEIGHBOUR_CELLS % bins, axis=0)
    wanted = ((np.floor(first * bins).astype(np.int64)[:, None] + steps) % bins @ strides).ravel()
    starts = np.searchsorted(keys, wanted)
    counts = np.searchsorted(keys, wanted, side="right") - starts
    if counts.sum() > _CROWD:
        raise StructureError("overlapping atoms: hundreds of sites are crowded together")
    slots = np.repeat(np.arange(len(wanted)), counts)
    within = np.arange(len(slots)) - (np.cumsum(counts) - counts)[slots]
    return slots // len(steps), order[starts[slots] + within]
