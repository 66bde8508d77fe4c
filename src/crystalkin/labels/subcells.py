"""Smaller cells that a structure nearly has, read from its diffraction pattern.

A superstructure has strong main reflections, which lie on the reciprocal lattice of its parent, and weak
superstructure reflections between them. So the strongest reflections generate a parent's reciprocal
lattice. This holds with vacancies, dopants and thermal motion, and for a cell of any size.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from crystalkin.crystal.elements import ELECTRONEGATIVITY
from crystalkin.crystal.lattice import Floats, Integers, inverse
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.shortest_bonds import atomic_spacing

Triangle = tuple[int, int, int, int, int, int]
"""The rows (a, b, c), (0, d, e), (0, 0, f) of a Hermite normal form, as (a, b, c, d, e, f)."""

_ABSENT = 1e-3
"""The relative intensity below which a reflection is rounding error."""


def subcell_matrices(crystal: Crystal, settings: Settings) -> list[tuple[int, Integers]]:
    """Each candidate's number of cells in this one, and M with x_subcell = x @ M. The smallest cell first."""
    if len(crystal) < 2:
        return []
    indices, intensities = _intensities(crystal, settings)
    reflections, found = indices.tolist(), set[Triangle]()
    for pattern, order in zip(intensities.tolist(), np.argsort(-intensities).tolist(), strict=True):
        strongest = ((reflections[each], pattern[each]) for each in order)
        found.update(_main_lattices(strongest, settings.superstructure_intensity))
    most = len(crystal) / (1 - settings.vacant_share)
    return [
        (a * d * f, np.array([[a, 0, 0], [b, d, 0], [c, e, f]]))
        for a, b, c, d, e, f in sorted(found, key=lambda each: (-each[0] * each[3] * each[5], each))
        if a * d * f <= most
    ]


def _intensities(crystal: Crystal, settings: Settings) -> tuple[Integers, Floats]:
    """Miller indices down to the resolution, and |F/F(000)|² for Gaussian atoms.

    There is one row of intensities for each element, one for all atoms, and one for the cations: all but
    the most electronegative element.
    """
    weights, resolution = crystal.occupancies.T, settings.subcell_resolution * atomic_spacing(crystal)
    if len(weights) > 1:
        total = weights.sum(axis=0)
        anion = max(range(len(weights)), key=lambda column: ELECTRONEGATIVITY[crystal.elements[column]])
        weights = np.vstack([weights, total, total - weights[anion]][: len(weights)])
    weights = weights / weights.sum(axis=1, keepdims=True)
    a, b, c = (np.sqrt((crystal.lattice**2).sum(axis=1)) / resolution).astype(int).tolist()
    box = np.indices((a + 1, 2 * b + 1, 2 * c + 1)).reshape(3, -1).T - (0, b, c)
    vectors = box @ inverse(crystal.lattice).T
    squares = np.einsum("ij,ij->i", vectors, vectors) * resolution**2
    kept = squares < 1
    kept[: (2 * b + 1) * (2 * c + 1) // 2 + 1] = False  # 000, and the Friedel mates in the plane h = 0.
    # exp(2πi h·x) is a product over the axes, which turns the sum over atoms into one matrix product.
    most = max(a, b, c)
    waves = np.exp(2j * np.pi * np.arange(-most, most + 1)[:, None, None] * crystal.positions.T)
    waves = waves.astype(np.complex64)
    planes = waves[most : most + a + 1, None, 0] * waves[most - b : most + b + 1, 1]
    lines = waves[most - c : most + c + 1, 2].T * weights[:, :, None].astype(np.float32)
    factors = (planes.reshape(-1, len(crystal)) @ lines).reshape(len(weights), -1)[:, kept]
    return box[kept], np.abs(factors) ** 2 * np.exp(-settings.subcell_damping * squares[kept])


def _main_lattices(strongest: Iterable[tuple[list[int], float]], ratio: float) -> Iterator[Triangle]:
    """Add reflections to a lattice, the strongest first. Give it wherever the next one that lies off it is
    weaker than `ratio` times the last one that it needed."""
    rows, needed = [[0, 0, 0], [0, 0, 0], [0, 0, 0]], 1.0
    (a, b, c), (_, d, e), (_, _, f) = rows
    for reflection, intensity in strongest:
        if intensity < _ABSENT:
            break
        if a * d * f:
            h, k, m = reflection
            k, m = k - h // a * b, m - h // a * c
            if not (h % a or k % d or (m - k // d * e) % f):
                continue
            if intensity < ratio * needed:
                yield a, b, c, d, e, f
        if _extend(rows, reflection):
            needed = intensity
            (a, b, c), (_, d, e), (_, _, f) = rows
            if a * d * f == 1:
                return
            if a * d * f:
                b, c, e = b % d, (c - b // d * e) % f, e % f
    if a * d * f:
        yield a, b, c, d, e, f


def _extend(rows: list[list[int]], vector: list[int]) -> bool:
    """Add a vector to a triangular basis by Euclid's algorithm on each column (Cohen, A Course in
    Computational Algebraic Number Theory, 2.4). False if the lattice held it already."""
    grown = False
    for column, row in enumerate(rows):
        while vector[column]:
            if row[column]:
                times = vector[column] // row[column]
                vector = [vector[0] - times * row[0], vector[1] - times * row[1], vector[2] - times * row[2]]
            if vector[column]:
                row, vector, grown = vector, row, True
        rows[column] = row if row[column] >= 0 else [-row[0], -row[1], -row[2]]
    return grown
