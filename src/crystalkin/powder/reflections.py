"""The powder lines of a structure, alone or beside those of its parent.

A line's intensity is m |F|² times the Lorentz factor, and for X-rays the polarisation factor of an
unpolarised beam. gemmi gives F, from the form factors of neutral atoms (International Tables C) or the
coherent scattering lengths of natural isotope mixtures (Neutron News 3, 1992). Thermal motion,
anomalous dispersion, absorption and texture are left out.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import gemmi
import numpy as np

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.lattice import Floats, Integers, parameters
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.primitive import PrimitiveCell

Radiation = Literal["xray", "neutron"]
RADIATIONS: tuple[Radiation, ...] = ("xray", "neutron")

MAX_TWO_THETA = 90.0
"""Degrees."""
MOST_TERMS = 2e9
"""Reflections times sites, which is about a minute of work."""
MOST_REFLECTIONS = 2_000_000

_SAME_ANGLE = 1e-5  # Degrees. Reflections this close are one line.
_ZERO = 1e-9  # Of the largest |F|². Less is rounding error, and the reflection is absent.
_WEAKEST = 1e-3  # Per cent. Weaker lines are not listed.


@dataclass(frozen=True)
class Line:
    hkl: tuple[int, int, int]
    """In the standard cell. Where reflections coincide, that of the strongest."""
    d: float
    """Å."""
    two_theta: float
    """Degrees."""
    child: float
    """Per cent of the strongest line."""
    parent: float | None = None
    """The same for the parent, with its cell strained to fit the child's."""
    superlattice: bool = False
    """The parent has no such reflection: it is not on its reciprocal lattice, or is extinct."""


class Descent(NamedTuple):
    parent: Crystal
    matrix: Integers
    """The child's cell vectors as rows, in terms of the parent's."""


def unknown_scatterers(elements: tuple[str, ...], radiation: Radiation) -> list[str]:
    """The elements that the table for this radiation lacks."""
    if radiation == "xray":
        return [each for each in elements if gemmi.Element(each).it92 is None]
    lengths = {each: gemmi.Element(each).neutron92 for each in elements}
    return [each for each, length in lengths.items() if length is None or not length.get_coefs()[0]]


def powder_lines(
    cell: PrimitiveCell, wavelength: float, radiation: Radiation, descent: Descent | None = None
) -> list[Line]:
    """By rising angle. The wavelength is in Å."""
    if unknown := unknown_scatterers(
        cell.crystal.elements + (descent.parent.elements if descent else ()), radiation
    ):
        name = "X-ray form factor" if radiation == "xray" else "neutron scattering length"
        raise QueryError(f"no {name} is tabulated for {unknown[0]}")
    indices, multiplicities = _unique_reflections(cell, wavelength)
    if not len(indices):
        raise QueryError(f"at {wavelength:g} Å there is no reflection below {MAX_TWO_THETA:g}° in 2θ")
    spacings = 1 / np.linalg.norm(indices @ np.linalg.inv(cell.lattice).T, axis=1)
    theta = np.arcsin(wavelength / (2 * spacings))
    polarisation = (1 + np.cos(2 * theta) ** 2) / 2 if radiation == "xray" else 1
    weights = multiplicities * polarisation / (np.sin(theta) ** 2 * np.cos(theta))
    own = weights * _squared_factors(cell.crystal, indices, radiation)
    theirs = weights * _parent_factors(cell, descent, indices, radiation) if descent else np.zeros(len(own))

    angles = np.degrees(2 * theta)
    order = np.argsort(angles, kind="stable")
    lines = np.split(order, np.flatnonzero(np.diff(angles[order]) > _SAME_ANGLE) + 1)
    child, parent = (_per_cent([each[line].sum() for line in lines]) for each in (own, theirs))
    strongest = [line[(own[line] + _ZERO * theirs[line]).argmax()] for line in lines]
    standard = _standard_indices(cell, indices[strongest])
    return [
        Line(
            hkl,
            round(float(spacings[n]), 5),
            round(float(angles[n]), 4),
            round(mine, 4),
            round(other, 4) if descent else None,
            superlattice=descent is not None and other == 0,
        )
        for hkl, n, mine, other in zip(standard, strongest, child, parent, strict=True)
        if max(mine, other) >= _WEAKEST
    ]


def _per_cent(intensities: list[float]) -> list[float]:
    strongest = max(intensities) or 1
    return [float(100 * each / strongest) for each in intensities]


def _unique_reflections(cell: PrimitiveCell, wavelength: float) -> tuple[Integers, Integers]:
    """One reflection of each set that the Laue group makes equal, and how many the set has."""
    reach = 2 * math.sin(math.radians(MAX_TWO_THETA / 2)) / wavelength
    count, rotations = 4 / 3 * math.pi * reach**3 * cell.volume, cell.operations[0]
    if count > MOST_REFLECTIONS or count / len(rotations) * len(cell) > MOST_TERMS:
        raise QueryError(
            f"at {wavelength:g} Å this cell has about {count:,.0f} reflections, which is too many to work "
            "out; use a longer wavelength"
        )
    bounds = (reach * np.linalg.norm(cell.lattice, axis=1)).astype(int)
    indices = np.indices(2 * bounds + 1).reshape(3, -1).T - bounds
    lengths = np.linalg.norm(indices @ np.linalg.inv(cell.lattice).T, axis=1)
    indices = indices[(lengths > 0) & (lengths <= reach)]
    # Each reflection is given a number whose size is the same for its Friedel mate.
    digits = (2 * bounds.max() + 3) ** np.arange(3)
    keys = np.zeros(len(indices), dtype=np.int64)
    for rotation in rotations:
        np.maximum(keys, np.abs(indices @ (rotation.T @ digits)), out=keys)
    _, first, multiplicities = np.unique(keys, return_index=True, return_counts=True)
    return indices[first], multiplicities


def _standard_indices(cell: PrimitiveCell, indices: Integers) -> list[tuple[int, int, int]]:
    """Of a reflection's equivalents in the standard cell: the fewest minus signs, then the largest hkl."""
    images = np.rint(indices @ (cell.setting.basis @ cell.operations[0]).transpose(0, 2, 1)).astype(int)
    images = np.concatenate([images, -images])
    base = 2 * np.abs(images).max() + 1
    ranks = (images >= 0).sum(axis=2) * base**3 + images @ base ** np.arange(2, -1, -1)
    return list(map(tuple, images[ranks.argmax(axis=0), np.arange(len(indices))].tolist()))


def _parent_factors(cell: PrimitiveCell, descent: Descent, indices: Integers, radiation: Radiation) -> Floats:
    """|F|² of the parent at the child's reflections, and 0 where it has none."""
    inverse = np.linalg.inv(descent.matrix)
    carried = indices @ inverse.T
    whole = (np.abs(carried - np.rint(carried)) < 1e-6).all(axis=1)
    strained = replace(descent.parent, lattice=inverse @ cell.lattice)
    squared = np.zeros(len(indices))
    squared[whole] = _squared_factors(strained, np.rint(carried[whole]).astype(np.int64), radiation)
    return squared


def _squared_factors(crystal: Crystal, indices: Integers, radiation: Radiation) -> Floats:
    structure = gemmi.SmallStructure()
    structure.cell = gemmi.UnitCell(*parameters(crystal.lattice))
    for row, column in zip(*np.nonzero(crystal.occupancies), strict=True):
        site = gemmi.SmallStructure.Site()
        site.element = gemmi.Element(crystal.elements[column])
        site.fract = gemmi.Fractional(*crystal.positions[row])
        site.occ = crystal.occupancies[row, column]
        structure.add_site(site)
    kind = gemmi.StructureFactorCalculatorX if radiation == "xray" else gemmi.StructureFactorCalculatorN
    factor = kind(structure.cell).calculate_sf_from_small_structure
    squared = np.abs([factor(structure, hkl) for hkl in indices.tolist()]) ** 2
    return np.where(squared > _ZERO * squared.max(initial=0), squared, 0)
