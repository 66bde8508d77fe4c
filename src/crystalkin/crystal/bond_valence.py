"""The charge that a structure's anions lack, by the bond-valence sum rule.

A bond of length d has the valence `exp((R0 - d) / 0.37 Å)`, and an atom's bonds add up to its charge. R0 is
set here so that an octahedron with Shannon's radii has the right sum. Each cation's charge is then shared out
among its bonds in proportion to their valences, so that pressure and rough coordinates matter little.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.elements import ANION_FORMERS, CATION_RADII, COVALENT_RADIUS, GROUP, SYMBOLS
from crystalkin.crystal.lattice import Floats, Integers, reduce_basis
from crystalkin.crystal.neighbours import pairs_within
from crystalkin.crystal.structure import Crystal

_SOFTNESS = 0.37
_OXIDE_RADIUS = 1.38
_REACH = 3.3
"""Å. A longer bond carries a few per cent of a unit at most."""

_ANION_CHARGE = {element: 18 - GROUP[element] for element in ANION_FORMERS[:9]}
_VARIABLE = {"V": 4, "Cr": 3, "Mn": 3, "Fe": 3, "Co": 2, "Ni": 2, "Cu": 2, "Ag": 1, "Tl": 3, "Pb": 4, "Bi": 5}
"""Cations whose charge is read from their bond lengths, each with the charge whose R0 serves for it. Any
other cation is given its highest charge, which can hide a shortfall but never invents one."""


def _charge_range(element: str) -> tuple[int, int]:
    group, common = GROUP[element], CATION_RADII[element]
    if element in _VARIABLE:
        return 2 if element == "Cu" else min(common), max(common)  # Cu(I) has no R0 in common with Cu(II).
    if group in (3, 9, 10, 11):
        highest = 4 if element in ("Pr", "Tb") else max(common, default=3)
    else:
        highest = group - 10 if group > 11 else group
    return highest, highest


_CHARGE_RANGE = {element: _charge_range(element) for element in SYMBOLS}
_LEAST_CHARGE = {e: -_ANION_CHARGE[e] if e in _ANION_CHARGE else _CHARGE_RANGE[e][0] for e in SYMBOLS}


class Shortfall(NamedTuple):
    total: float
    """The positive charge that the cell lacks to be neutral."""
    at_least: float
    """The same if every cation has its highest common charge or more, whatever its bond lengths."""
    by_site: Floats
    """For each anion site, its charge less the valence of its bonds. It is 0 on the other sites."""
    anions: NDArray[np.bool_]
    """Which sites hold anions."""


def surely_neutral(crystal: Crystal) -> bool:
    """Whether the formula alone shows that no positive charge is missing."""
    amounts = zip(crystal.elements, crystal.occupancies.sum(axis=0).tolist(), strict=True)
    return sum(n * _LEAST_CHARGE[e] for e, n in amounts) > -1e-6


def shortfall(crystal: Crystal) -> Shortfall:
    """The charge that is missing from the cell, and from each anion."""
    occupancies, count = crystal.occupancies, len(crystal)
    filled = occupancies.sum(axis=1)
    shares = occupancies / filled[:, None]
    radii = shares @ [COVALENT_RADIUS[element] for element in crystal.elements]
    i, j, distances = _contacts(crystal)
    stretch = distances - radii[i] - radii[j]
    anions = _anion_sites(crystal, i[stretch < 0.7], j[stretch < 0.7])

    ionic = ~anions[i] & anions[j]
    cation, ligand = i[ionic], j[ionic]
    # Bond valences up to each cation's factor exp(R0 / 0.37 Å). A larger anion lengthens R0.
    strengths = np.exp((radii[ligand] - COVALENT_RADIUS["O"] - distances[ionic]) / _SOFTNESS)
    sums = np.bincount(cation, strengths * filled[ligand], count).astype(float)
    charges = np.column_stack([_charges(element, sums) for element in crystal.elements])
    given = (charges * occupancies).sum(axis=1) * ~anions
    received = np.bincount(ligand, strengths * given[cation] / sums[cation], count)

    covalent = (stretch < 0.3) & anions[i] & anions[j]  # As in peroxides. A single O-O bond is 1.49 Å.
    orders = np.exp((0.17 - stretch[covalent]) / _SOFTNESS)
    own = shares @ [_ANION_CHARGE.get(element, 0) for element in crystal.elements]
    needed = np.maximum(own - np.bincount(i[covalent], orders, count), 0) * anions
    highest = np.maximum(charges, [_CHARGE_RANGE[element][1] for element in crystal.elements])
    most, wanted = (highest * occupancies)[~anions].sum(), needed @ filled
    return Shortfall(float(wanted - given.sum()), float(wanted - most), needed - received, anions)


def _contacts(crystal: Crystal) -> tuple[Integers, Integers, Floats]:
    """Pairs of sites within reach, except the halves of a split site."""
    matrix = reduce_basis(crystal.lattice)
    positions = crystal.positions @ np.linalg.inv(matrix)
    i, j, distances = pairs_within(matrix @ crystal.lattice, positions, _REACH)
    filled, leading = crystal.occupancies.sum(axis=1), crystal.occupancies.argmax(axis=1)
    split = (leading[i] == leading[j]) & (filled[i] + filled[j] < 1.2) & (distances < 1.7)
    kept = ~split & (distances > 0.9)
    return i[kept], j[kept], distances[kept]


def _anion_sites(crystal: Crystal, i: Integers, j: Integers) -> NDArray[np.bool_]:
    """A non-metal is an anion unless it is bonded to one that forms anions more readily, as in sulfate."""
    ranks = np.array([ANION_FORMERS.index(e) if e in _ANION_CHARGE else 99 for e in crystal.elements])
    rank = np.maximum(ranks[crystal.occupancies.argmax(axis=1)], ANION_FORMERS.index("O"))
    anions = rank < 99
    anions[i[rank[j] < rank[i]]] = False
    return anions


def _charges(element: str, sums: Floats) -> Floats:
    """The charge of this element on each site. A bond-valence sum is taken generously, as its error is some
    7%, and is not believed if it is far too low for any charge."""
    lowest, highest = _CHARGE_RANGE[element]
    if element not in _VARIABLE:
        return np.full(len(sums), float(highest))
    charge = _VARIABLE[element]
    valence = 1.07 * sums * charge / 6 * math.exp((CATION_RADII[element][charge] + _OXIDE_RADIUS) / _SOFTNESS)
    return np.where(valence < 0.6 * lowest, highest, np.maximum(valence, lowest))
