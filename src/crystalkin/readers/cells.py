"""Checks on the numbers of a cell and its positions."""

import math
from itertools import starmap

import numpy as np
from numpy.typing import ArrayLike

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, inverse, reduce_basis, volume
from crystalkin.readers import limits

_ROOMY = 1.5
"""Å. Faces this far apart need no reduction for close pairs to be found."""


def as_vectors(values: ArrayLike, what: str) -> Floats:
    """Rows of three numbers."""
    try:
        # pandas holds a nested list as an array of arrays, which numpy will not convert in one step.
        vectors = np.array(
            values.tolist() if isinstance(values, np.ndarray) and values.dtype == object else values, float
        )
    except (ValueError, TypeError, OverflowError) as failure:
        raise StructureError(f"the {what} must be rows of three numbers ({str(failure)[:80]})") from None
    if not vectors.size:
        raise StructureError(f"has no {what}")
    if vectors.ndim != 2 or vectors.shape[1] != 3:
        raise StructureError(f"the {what} must be rows of three numbers")
    return vectors


def as_lattice(values: ArrayLike) -> Floats:
    """Three finite vectors that span a volume."""
    lattice = as_vectors(values, "cell vectors")
    if len(lattice) != 3:
        raise StructureError(f"has {len(lattice)} cell vectors, not three")
    a, b, c = (math.hypot(*vector) for vector in lattice.tolist())
    if not math.isfinite(a + b + c):
        raise StructureError("the cell has a number that is not finite")
    if max(a, b, c) > limits.LONGEST_EDGE:
        raise StructureError(
            f"a cell edge is {max(a, b, c):.6g} Å; the limit is {limits.LONGEST_EDGE:,.0f} Å"
        )
    if volume(lattice) <= max(1e-7 * a * b * c, 1e-6):
        raise StructureError("the cell has no volume")
    return lattice


def fractional(lattice: Floats, cartesian: ArrayLike) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):  # Assembly names the site that is not finite.
        return as_vectors(cartesian, "atom positions") @ inverse(lattice)


def compact_basis(lattice: Floats) -> tuple[Floats, Floats | None]:
    """A basis whose faces are far apart, and the matrix that takes positions to it, if it is another."""
    if _least_spacing(lattice) >= _ROOMY:
        return lattice, None
    matrix = reduce_basis(lattice)
    reduced = matrix @ lattice
    shortest = np.linalg.norm(reduced, axis=1).min()
    if shortest < limits.SHORTEST_EDGE - 1e-6:
        raise StructureError(
            f"the cell is too flat or small: every atom is {shortest:.2g} Å from its own image, "
            f"and the limit is {limits.SHORTEST_EDGE:g} Å"
        )
    return reduced, np.rint(np.linalg.inv(matrix))


def _least_spacing(lattice: Floats) -> float:
    """The least distance between opposite faces. Plain floats beat numpy at this size."""
    a, b, c = lattice.tolist()
    faces = [
        (u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0])
        for u, v in ((b, c), (c, a), (a, b))
    ]
    return (size := volume(lattice)) and size / max(starmap(math.hypot, faces))


def check_last_number(coordinates: list[str]) -> None:
    """For a file with no final line break: one short number after a table of padded ones was cut off."""
    *others, last = (len(text.partition(".")[2]) for text in coordinates or [""])
    if len(others) >= 5 and min(others) == max(others) >= 5 and last < 4:
        raise StructureError(f"is cut off in its last coordinate, {coordinates[-1]}")
