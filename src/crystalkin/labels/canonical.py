"""One choice of basis, origin and site order for a primitive cell, whichever was given.

At loose tolerances a symmetry search depends on those choices, so every search starts from this cell.
Each choice maximises a smooth score: for the origin, a sum of structure factors with incommensurate phases.
Its coefficients are arbitrary. They make two choices tie only when symmetry makes them equal, and no
rounding is involved.
"""

from dataclasses import replace

import numpy as np

from crystalkin.crystal.lattice import (
    NEIGHBOUR_CELLS,
    Floats,
    Integers,
    determinant,
    reduce_basis,
    triple_products,
)
from crystalkin.crystal.structure import Crystal

_WAVES = (
    2 * np.pi * np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 2, 0], [0, 1, 3], [2, -1, 1], [4, 3, -2]]).T
)
_AMPLITUDES = np.array([1.0, 0.83, 0.71, 0.59, 0.47, 0.37, 0.29]) * np.exp(
    1j * np.sqrt([2, 3, 5, 7, 11, 13, 17])
)
_ANGLE_WEIGHTS = np.array([[0, 1.0, 0.613], [0, 0, 0.271], [0, 0, 0]])
_ORIGIN = np.array([0.0113, 0.0171, 0.0237])  # Keeps special positions off the cell's faces.
_TIE = 1e-5


def canonical_cell(crystal: Crystal, types: Integers) -> tuple[Crystal, list[int], Integers, Floats]:
    """The canonical cell, for each of its sites the one of `crystal` that it was, and the B and p with which
    x = (x_canonical - p) @ B."""
    bases = _shortest_bases(crystal.lattice)
    positions = crystal.positions @ np.linalg.inv(bases)
    waves = np.exp(1j * (positions @ _WAVES))
    factors = np.sqrt(types + 2.0) @ waves
    origins = np.flatnonzero(types == np.bincount(types).argmin())
    scores = (waves[:, origins].conj() @ (factors * _AMPLITUDES)[:, :, None]).real
    basis, origin = divmod(int(scores.argmax()), len(origins))
    site = origins[origin]
    order = np.lexsort(((waves[basis] @ (waves[basis, site].conj() * _AMPLITUDES)).real, types))
    lattice = bases[basis] @ crystal.lattice
    upright = np.linalg.cholesky(lattice @ lattice.T)
    moved = (positions[basis, order] - positions[basis, site] + _ORIGIN) % 1
    cell = replace(crystal, lattice=upright, positions=moved, occupancies=crystal.occupancies[order])
    return cell, order.tolist(), bases[basis], _ORIGIN - positions[basis, site]


def _shortest_bases(lattice: Floats) -> Integers:
    """The right-handed bases, as matrices on `lattice`, that share the chosen shortest metric."""
    reduction = reduce_basis(lattice)
    steps = NEIGHBOUR_CELLS @ reduction
    lengths = np.sqrt(((steps @ lattice) ** 2).sum(axis=1))
    edges = np.sort(lengths[[22, 16, 14]])  # The three unit steps.
    first, second, third = (steps[np.abs(lengths - edge) < _TIE * edge] for edge in edges)
    handedness = 1 if determinant(lattice) > 0 else -1
    i, j, k = np.nonzero(triple_products(first, second, third) == handedness)
    bases = np.stack([first[i], second[j], third[k]], axis=1)
    vectors = bases @ lattice
    scores = (vectors * (_ANGLE_WEIGHTS @ vectors)).sum(axis=(1, 2))
    return bases[scores > scores.max() - _TIE * edges[2] ** 2]
