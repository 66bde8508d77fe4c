"""The superlattices of one lattice that match another, within a strain."""

import math

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, cells_within, triple_products
from crystalkin.labels.primitive import PrimitiveCell

_MOST_VECTORS = 900
"""For one edge. A cell of thousands of atoms would match countless ways, so its strain limit shrinks."""
_HASH = np.array([[1, 1009, 1018081], [1027243, 1036488187, 7], [104729, 15485863, 32452843]]) ** 2


def superlattices(
    large: PrimitiveCell, small: PrimitiveCell, multiple: int, max_strain: float
) -> tuple[Integers, Floats]:
    """The matrices M of determinant ±`multiple` for which M @ small's basis is large's, scaled and strained;
    and each one's largest principal strain. One stands for all those that small's symmetry relates."""
    nothing = np.empty((0, 3, 3), dtype=np.int64), np.empty(0)
    scale = (multiple * small.volume / large.volume) ** (1 / 3)
    edges = large.edges * scale
    if edges.min() < small.edges.min() * (1 - max_strain) or edges.max() < small.edges.max() * (
        1 - max_strain
    ):
        return nothing
    max_strain = min(max_strain, _MOST_VECTORS * small.volume / (8 * math.pi * edges.max() ** 3))
    low, high = edges / (1 + max_strain), edges / (1 - max_strain)
    steps = cells_within(*(high.max() * np.sqrt((small.inverse**2).sum(axis=0))).astype(int).tolist())
    vectors = steps @ small.lattice
    lengths = np.sqrt((vectors**2).sum(axis=1))
    a, b, c = (np.flatnonzero((lengths >= low[axis]) & (lengths <= high[axis])) for axis in range(3))
    if not (len(a) and len(b) and len(c)):
        return nothing
    if len(a) > 24:
        a = a[_distinct(steps[a, None], small)]

    # A strain changes the angle between two vectors by at most about twice its size.
    directions, unit = vectors / np.maximum(lengths, 1e-9)[:, None], large.lattice / large.edges[:, None]
    cosines, slack = unit @ unit.T, 2.2 * max_strain
    ab = np.abs(directions[a] @ directions[b].T - cosines[0, 1]) <= slack
    ac = np.abs(directions[a] @ directions[c].T - cosines[0, 2]) <= slack
    bc = np.abs(directions[b] @ directions[c].T - cosines[1, 2]) <= slack
    volumes = np.abs(triple_products(*(steps[each].astype(float) for each in (a, b, c))))
    i, j, k = np.nonzero((volumes == multiple) & ab[:, :, None] & ac[:, None, :] & bc)
    matrices = steps[np.stack([a[i], b[j], c[k]], axis=1)]
    if not len(matrices):
        return nothing
    if len(matrices) > 4:
        matrices = matrices[_distinct(matrices, small)]
    stretches = 1 / np.linalg.svd(large.inverse / scale @ matrices @ small.lattice, compute_uv=False)
    strains = np.abs(stretches - 1).max(axis=1)
    order = np.argsort(strains.round(6), kind="stable")
    order = order[strains[order] <= max_strain]
    return matrices[order], strains[order]


def _distinct(matrices: Integers, small: PrimitiveCell) -> Integers:
    """The first of each set of matrices (or vectors) that differ by one of small's rotations."""
    rows = matrices.shape[1]
    weights = (small.operations[0] @ _HASH[:rows].T).transpose(2, 1, 0).reshape(3 * rows, -1)
    return np.unique((matrices.reshape(-1, 3 * rows) @ weights).min(axis=1), return_index=True)[1]
