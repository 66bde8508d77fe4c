"""The ways in which one lattice is a strained superlattice of another.

If x_parent = x_child @ M, the columns of M are the child's Miller indices of the parent's three reciprocal
basis vectors (International Tables A, 1.5.1). So the search is for three reflections of the child with the
right spacings and angles. Their number grows with the volume of the child's cell and not with its length,
so a long cell has the same strain limit as any other.
"""

from collections.abc import Sequence
from operator import eq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats, Integers, cells_within
from crystalkin.labels.primitive import PrimitiveCell

_NEXT = np.array([1, 2, 0])
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).reshape(9, 3)  # Turns an outer product into a cross product.
_HARMONICS = np.arange(1, 5)
_HASH = np.random.default_rng(0).integers(1, 2**36, (3, 3)).astype(float)  # Sums stay exact in a double.
_NONE = np.empty((0, 3, 3), dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0)


def superlattices(
    child: PrimitiveCell, parent: PrimitiveCell, multiples: Sequence[int], max_strain: float, subgroup: bool
) -> tuple[Integers, Integers, Floats]:
    """The matrices M for which M @ the parent's basis is the child's, scaled and strained; their cell
    multiples |det M|; and their largest principal strains, which come in rising order.

    One matrix stands for all those that the parent's symmetry relates. With `subgroup`, only those are kept
    that carry each of the child's rotations onto one of the parent's.
    """
    least, most = _scales(child, parent, multiples)
    spacings, cosines = _reciprocal_axes(parent)
    bounds = spacings * np.array([[least / (1 + max_strain)], [most / (1 - max_strain)]])
    indices, lengths, directions = _reflections(child, max(bounds[1].tolist()))
    starts, ends = lengths.searchsorted(bounds).tolist()
    if any(map(eq, starts, ends)):
        return _NONE
    a, b, c = (_likeliest(child, parent, axis, indices, slice(starts[axis], ends[axis])) for axis in range(3))

    slack = 2.2 * max_strain  # A strain changes the cosine of an angle by at most about twice its size.
    i, j = (np.abs(directions[a] @ directions[b].T - cosines[0][1]) <= slack).nonzero()
    if not len(i):
        return _NONE
    ac = np.abs(directions[a] @ directions[c].T - cosines[0][2]) <= slack
    bc = np.abs(directions[b] @ directions[c].T - cosines[1][2]) <= slack
    first, second, third = indices[a][i], indices[b][j], indices[c]
    volumes = np.abs((first[:, :, None] * second[:, None]).reshape(-1, 9) @ (_CROSS @ third.T))
    pair, k = ((volumes >= multiples[0]) & (volumes <= multiples[-1]) & ac[i] & bc[j]).nonzero()
    if not len(k):
        return _NONE
    matrices, found = np.empty((len(k), 3, 3)), volumes[pair, k]
    matrices[:, :, 0], matrices[:, :, 1], matrices[:, :, 2] = first[pair], second[pair], third[k]
    kept = _may_keep_strain(child, parent, matrices, found, max_strain).nonzero()[0]
    if len(kept):
        kept = kept[_distinct(matrices[kept], child, parent, subgroup)]
    if not len(kept):
        return _NONE
    matrices, found = matrices[kept], found[kept]
    strains = principal_strains(child, parent, matrices, found)
    order = np.argsort(strains.round(6), kind="stable")
    order = order[strains[order] <= max_strain]
    return matrices[order].astype(np.int64), found[order].astype(np.int64), strains[order]


def principal_strains(
    child: PrimitiveCell, parent: PrimitiveCell, matrices: NDArray[Any], multiples: NDArray[Any]
) -> Floats:
    """For each matrix, the largest one from that superlattice to the child's lattice at equal volume."""
    deformations = child.inverse @ matrices @ parent.lattice
    squares = np.linalg.eigvalsh(deformations @ deformations.transpose(0, 2, 1))
    stretches = np.cbrt(multiples * parent.volume / child.volume)[:, None] / np.sqrt(squares)
    return np.abs(stretches - 1).max(axis=1)


def _may_keep_strain(
    child: PrimitiveCell, parent: PrimitiveCell, matrices: Floats, multiples: Floats, strain: float
) -> NDArray[np.bool_]:
    """A bound that needs no eigenvalues. At equal volume, the squares of the inverse stretches add up to the
    most when one is as small as the limit lets it be, and another as large."""
    deformations = (child.inverse @ matrices).reshape(-1, 3) @ parent.lattice
    squares = np.einsum("ij,ij->i", *[deformations.reshape(-1, 9)] * 2)
    most = (1 - strain) ** -2 + (1 + strain) ** -2 + (1 - strain**2) ** 2
    return squares <= most * (multiples * (parent.volume / child.volume)) ** (2 / 3)


def _reciprocal_axes(cell: PrimitiveCell) -> tuple[Floats, list[list[float]]]:
    """Their lengths, and the cosines of the angles between them."""
    if "axes" not in cell.derived:
        lengths = np.sqrt((cell.inverse**2).sum(axis=0))
        cell.derived["axes"] = lengths, (cell.inverse.T @ cell.inverse / lengths / lengths[:, None]).tolist()
    return cell.derived["axes"]


def angle_changes(child: PrimitiveCell, parent: PrimitiveCell, matrices: Integers) -> Floats:
    """Degrees. For each matrix, the largest change in an angle of the parent's basis."""
    bases = np.concatenate([parent.lattice[None], np.linalg.inv(matrices) @ child.lattice])
    units = bases / np.sqrt(np.einsum("ijk,ijk->ij", bases, bases))[:, :, None]
    angles = np.degrees(np.arccos(np.einsum("ijk,ijk->ij", units, units[:, _NEXT])))
    return np.abs(angles[1:] - angles[0]).max(axis=1)


def _scales(child: PrimitiveCell, parent: PrimitiveCell, multiples: Sequence[int]) -> tuple[float, float]:
    """The least and the greatest factor that gives the child's cell the volume of the superlattice's."""
    ratio = parent.volume / child.volume
    return (multiples[0] * ratio) ** (1 / 3), (multiples[-1] * ratio) ** (1 / 3)


def edges_allow(child: PrimitiveCell, parent: PrimitiveCell, multiples: Sequence[int], strain: float) -> bool:
    """The successive minima of a superlattice are 1 to m times the lattice's own, for a cell multiple m."""
    least, most = _scales(child, parent, multiples)
    return all(
        theirs * (1 - strain) <= ours * most and ours * least <= theirs * multiples[-1] * (1 + strain)
        for ours, theirs in zip(child.edges, parent.edges, strict=True)
    )


def _reflections(cell: PrimitiveCell, reach: float) -> tuple[Floats, Floats, Floats]:
    """The Miller indices, 1/d and directions of the reflections up to 1/d = `reach` at least, by 1/d."""
    known_reach, found = cell.derived.get("reflections", (0, None))
    if known_reach < reach:
        reach *= 1.2
        limits = (reach * np.sqrt((cell.lattice**2).sum(axis=1))).astype(int)
        indices = cells_within(*limits.tolist()).astype(float)
        # Not a matrix product, whose rounding, and so the order of ties, would depend on the reach.
        vectors = (indices[:, None] * cell.inverse).sum(axis=2)
        lengths = np.sqrt((vectors**2).sum(axis=1))
        order = np.argsort(lengths.round(9), kind="stable")[1 : np.count_nonzero(lengths <= reach)]
        found = indices[order], lengths[order], vectors[order] / lengths[order, None]
        cell.derived["reflections"] = reach, found
    return found


def _likeliest(
    child: PrimitiveCell, parent: PrimitiveCell, axis: int, indices: Floats, shell: slice
) -> Integers | slice:
    """Of a crowded shell, the reflections whose first harmonics have amplitudes most like those of the
    parent's reciprocal axis. In a true supercell the parent's reflections stand out from all others."""
    most = child.settings.most_reflections
    if shell.stop - shell.start <= most:
        return shell
    # Each element votes by itself, so that a sublattice that stays in place outweighs one that moves far.
    by_element = child.crystal.elements == parent.crystal.elements
    phases = np.exp(2j * np.pi * _HARMONICS[:, None] * parent.positions[:, axis])
    expected = np.abs(_weights(parent, by_element) @ phases.T)[:, None]
    found = _amplitudes(child, by_element, indices, shell.stop)[:, shell]
    misfits = ((found - expected) ** 2).sum(axis=0) @ (1 / _HARMONICS)
    return shell.start + np.argsort(misfits.round(6), kind="stable")[:most]


def _weights(cell: PrimitiveCell, by_element: bool) -> Floats:
    """Each site's share of the atoms of each element, or in one row of all atoms."""
    amounts = cell.crystal.occupancies.T if by_element else cell.totals[None]
    return amounts / amounts.sum(axis=1, keepdims=True)


def _amplitudes(cell: PrimitiveCell, by_element: bool, indices: Floats, count: int) -> Floats:
    """|F(nh)| / F(0) of point atoms: by row of weights, reflection h (the first `count` at least), and n."""
    known = cell.derived.get(("amplitudes", by_element))
    if known is None or known.shape[1] < count:
        wanted, weights = indices[: count + count // 4].astype(int), _weights(cell, by_element)
        limits = np.abs(wanted).max(axis=0)
        known = np.empty((len(weights), len(wanted), len(_HARMONICS)))
        for row, shares in enumerate(weights):
            sites = shares > 0
            for column, harmonic in enumerate(_HARMONICS):
                along_a, along_b, along_c = (
                    np.exp(2j * np.pi * harmonic * np.arange(-limit, limit + 1)[:, None] * x)
                    for limit, x in zip(limits, cell.positions[sites].T, strict=True)
                )
                factors = np.array([(wave * along_b) @ along_c.T for wave in along_a * shares[sites]])
                known[row, :, column] = np.abs(factors[tuple((wanted + limits).T)])
        cell.derived["amplitudes", by_element] = known
    return known


def _distinct(matrices: Floats, child: PrimitiveCell, parent: PrimitiveCell, subgroup: bool) -> Integers:
    """The first of each set M @ R, for the parent's rotations R. Matrices are compared by a linear hash."""
    if parent.space_group == 1 and (child.space_group <= 2 or not subgroup):
        return np.arange(len(matrices))
    flat = matrices.reshape(-1, 9)
    images = flat @ (_HASH @ parent.operations[0].transpose(0, 2, 1)).reshape(-1, 9).T
    kept = np.unique(images.min(axis=1), return_index=True)[1]
    if not subgroup or child.space_group <= 2:  # Every lattice keeps the inversion.
        return kept
    rotated = flat[kept] @ (child.operations[0].transpose(0, 2, 1) @ _HASH).reshape(-1, 9).T
    return kept[(rotated[:, :, None] == images[kept, None]).any(axis=2).all(axis=1)]
