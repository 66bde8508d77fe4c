"""The primitive cell that a structure has once small displacements are ignored, as in a noisy supercell."""

import math
from dataclasses import replace

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, reduce_basis, squared_distances
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.symmetry import site_types

_PROBES = 4
_MOST_TRIED = 32
"""In a thermal snapshot every translation may just fail, and to try them all would take cubic time."""
_BLOCK = 200_000  # Pairs of sites in one array.


def smallest_cell(crystal: Crystal, tolerance: float) -> Crystal:
    """Average over each translation that carries every site to within `tolerance` Å of an equal one.

    Rotations are not looked for, so the cell keeps every other distortion. `crystal` is in a shortest basis,
    and is itself returned if it has no such translation.
    """
    types = site_types(crystal)
    while (counts := np.bincount(types)).min() > 1 and math.gcd(*counts.tolist()) > 1:
        folds = (_fold(crystal, types, each, tolerance) for each in _translations(crystal, types, tolerance))
        if (folded := next(filter(None, folds), None)) is None:
            break
        crystal, types = folded
    return crystal


def _translations(crystal: Crystal, types: Integers, tolerance: float) -> Floats:
    """The vectors between sites of the rarest kind that a few other sites bear out, the best first."""
    positions = crystal.positions
    rare = positions[types == np.bincount(types).argmin()]
    vectors = rare[1:] - rare[0]
    probes = np.arange(len(crystal) - 1, -1, -max(len(crystal) // _PROBES, 1))
    barred = np.where(types[probes, None] == types, 0, np.inf)
    size = max(_BLOCK // barred.size, 1)
    misses = np.concatenate(
        [
            (squared_distances(crystal.lattice, positions[probes] + block[:, None], positions) + barred)
            .min(axis=2)
            .max(axis=1)
            for block in (vectors[start : start + size] for start in range(0, len(vectors), size))
        ]
    )
    order = misses.round(6).argsort(kind="stable")[:_MOST_TRIED]
    # A vector between two sites carries their displacements too.
    return vectors[order[misses[order] <= (2 * tolerance) ** 2]]


def _fold(
    crystal: Crystal, types: Integers, vector: Floats, tolerance: float
) -> tuple[Crystal, Integers] | None:
    """The cell that also has this translation, with the types of its sites; None if the sites lack it."""
    lattice, positions = crystal.lattice, crystal.positions
    size = max(_BLOCK // len(crystal), 1)
    images = np.concatenate(
        [
            np.where(
                types[start : start + size, None] == types,
                squared_distances(lattice, positions[start : start + size] + vector, positions),
                np.inf,
            ).argmin(axis=1)
            for start in range(0, len(crystal), size)
        ]
    )
    if len(set(images.tolist())) < len(images):
        return None
    powers = [np.arange(len(images))]
    while (following := images[powers[-1]])[0] != 0:
        powers.append(following)
    order, cycles = len(powers), np.array(powers)
    firsts = np.flatnonzero(cycles.min(axis=0) == powers[0])
    if order == 1 or (following != powers[0]).any() or len(firsts) * order != len(images):
        return None

    offsets = positions[images] - positions - vector
    steps = np.rint((vector + (offsets - np.rint(offsets)).mean(axis=0)) * order).astype(int)
    offsets = positions[images] - positions - steps / order
    if (((offsets - np.rint(offsets)) @ lattice) ** 2).sum(axis=1).max() > tolerance**2:
        return None
    # Without such an axis the order is composite, and a multiple of the vector serves in its turn.
    axis = next((axis for axis in range(3) if math.gcd(steps[axis], order) == 1), None)
    if axis is None:
        return None
    basis = np.eye(3)
    basis[axis] = steps * pow(int(steps[axis]), -1, order) % order / order
    basis = reduce_basis(basis @ lattice) @ basis
    offsets = (
        positions[cycles[:, firsts]] - np.arange(order)[:, None, None] * steps / order - positions[firsts]
    )
    means = positions[firsts] + (offsets - np.rint(offsets)).mean(axis=0)
    folded = replace(
        crystal,
        lattice=basis @ lattice,
        positions=means @ np.linalg.inv(basis) % 1,
        occupancies=crystal.occupancies[firsts],
    )
    return folded, types[firsts]
