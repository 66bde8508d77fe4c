"""Geometry of periodic cells. A lattice holds its basis vectors as rows, in Å."""

from functools import lru_cache
from itertools import product
from typing import Any

import moyopy
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]

NEIGHBOUR_CELLS = np.array(list(product((-1, 0, 1), repeat=3)))
_LEVI_CIVITA = np.cross(np.eye(3, dtype=int)[:, None], np.eye(3, dtype=int)).reshape(3, 9)


def from_parameters(a: float, b: float, c: float, alpha: float, beta: float, gamma: float) -> Floats:
    """The lattice with these edges (Å) and angles (degrees). It is flat if the angles are impossible."""
    cos_alpha, cos_beta, cos_gamma = np.cos(np.radians([alpha, beta, gamma]))
    sin_gamma = np.sin(np.radians(gamma))
    y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma if sin_gamma else 0.0
    z = np.sqrt(max(1 - cos_beta**2 - y**2, 0.0))
    return np.array([[a, 0, 0], [b * cos_gamma, b * sin_gamma, 0], [c * cos_beta, c * y, c * z]])


def parameters(lattice: Floats) -> tuple[float, ...]:
    """a, b, c in Å, then alpha, beta, gamma in degrees."""
    lengths = np.linalg.norm(lattice, axis=1)
    unit = lattice / lengths[:, None]
    cosines = [unit[1] @ unit[2], unit[0] @ unit[2], unit[0] @ unit[1]]
    return (*lengths.tolist(), *np.degrees(np.arccos(np.clip(cosines, -1, 1))).tolist())


def volume(lattice: Floats) -> float:
    return abs(determinant(lattice))


def determinant(matrix: NDArray[Any]) -> float:
    """Of one 3 × 3 matrix, for which LAPACK's overhead is most of the time."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    return a * (e * i - f * h) + b * (f * g - d * i) + c * (d * h - e * g)


def inverse(matrix: NDArray[Any]) -> Floats:
    """Of one 3 × 3 matrix that is not singular, from its cofactors."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    x, y, z = e * i - f * h, f * g - d * i, d * h - e * g
    cofactors = (
        x,
        c * h - b * i,
        b * f - c * e,
        y,
        a * i - c * g,
        c * d - a * f,
        z,
        b * g - a * h,
        a * e - b * d,
    )
    scale = a * x + b * y + c * z
    return np.array([each / scale for each in cofactors]).reshape(3, 3)


def reduce_basis(lattice: Floats) -> Integers:
    """The matrix of determinant ±1 for which `matrix @ lattice` is the shortest right-handed basis."""
    return np.array(moyopy.minkowski_reduce(lattice.tolist())[1], dtype=np.int64).T


def squared_distances(lattice: Floats, first: Floats, second: Floats) -> Floats:
    """Squared distances between two sets of fractional points, to the image found by rounding.

    That is the nearest image for any pair closer than half the smallest spacing of the cell's faces.
    """
    # With the three coordinates on the first axis, NumPy's inner loops are long. That is three times as fast.
    offsets = np.subtract(first.reshape(-1, 3).T[:, :, None], second.T[:, None], order="C").reshape(3, -1)
    offsets -= np.rint(offsets)
    vectors = lattice.T @ offsets
    return np.einsum("ij,ij->j", vectors, vectors).reshape(*first.shape[:-1], len(second))


def triple_products(first: NDArray[Any], second: NDArray[Any], third: NDArray[Any]) -> NDArray[Any]:
    """The determinant of every choice of one row from each, with one axis for each argument."""
    return second @ (first @ _LEVI_CIVITA).reshape(-1, 3, 3) @ third.T


def padded(lattice: Floats, positions: Floats, reach: float) -> tuple[Floats, Integers]:
    """The Cartesian images of sites within `reach` Å of the cell's faces, site by site, and their sites."""
    margins = reach * np.sqrt((inverse(lattice) ** 2).sum(axis=0))
    inside, steps = positions % 1, np.ceil(margins).astype(int).tolist()
    a, b, c = (
        np.abs(inside[:, axis, None] + np.arange(-most - 0.5, most)) <= 0.5 + margins[axis]
        for axis, most in enumerate(steps)
    )
    near = a[:, :, None, None] & b[:, None, :, None] & c[:, None, None]
    sites, cells = near.reshape(len(inside), a.shape[1] * b.shape[1] * c.shape[1]).nonzero()
    return (inside.take(sites, axis=0) + cells_within(*steps).take(cells, axis=0)) @ lattice, sites


@lru_cache(maxsize=256)
def cells_within(a: int, b: int, c: int) -> Integers:
    """The lattice points up to so many steps from the origin along each axis."""
    return np.mgrid[-a : a + 1, -b : b + 1, -c : c + 1].reshape(3, -1).T
