"""Whether a structure could be a solid at all.

The tests are of geometry alone, and are meant to pass everything that has been measured, from zeolites to
phases of the lower mantle. To pass them says nothing of stability.
"""

import math

import numpy as np

from crystalkin.crystal.elements import ANION_FORMERS, COVALENT_RADIUS, GROUP, SYMBOLS
from crystalkin.crystal.lattice import Floats, reduce_basis
from crystalkin.crystal.neighbours import pairs_within
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal

_CONTACT_RADIUS = {
    element: 1.6 if element == "H" or GROUP[element] == 18 else max(COVALENT_RADIUS[element], 1.2)
    for element in SYMBOLS
}
"""Å. An atom's reach in an open solid. Light atoms and noble gases may touch without a covalent bond, and a
lone H or O site may stand for a whole molecule."""

_CORE_RADIUS = {
    element: radius + 0.4 if element in ANION_FORMERS[:9] else min(radius, 0.85 + 0.3 * radius)
    for element, radius in COVALENT_RADIUS.items()
}
"""Å. What is left of an atom under pressure. Anions keep their bulk, while large metal atoms lose theirs."""

_BALL = 4 * math.pi / 3


def implausibility(crystal: Crystal, settings: Settings) -> str | None:
    """One sentence on why no solid looks like this, or None if one might."""
    matrix = reduce_basis(crystal.lattice)
    lattice, positions = matrix @ crystal.lattice, crystal.positions @ np.linalg.inv(matrix) % 1
    amounts = crystal.occupancies.sum(axis=0).tolist()
    volume = abs(float(np.linalg.det(lattice)))
    cores, contacts = (
        _BALL * sum(n * radii[e] ** 3 for e, n in zip(crystal.elements, amounts, strict=True)) / volume
        for radii in (_CORE_RADIUS, _CONTACT_RADIUS)
    )
    each = f"{volume / sum(amounts):.1f} Å³ an atom"
    if cores > settings.most_packing:
        return f"The density is far above any solid's: the cell has only {each}."
    if clash := _clash(crystal, lattice, positions, settings):
        return clash
    if contacts < settings.least_packing:
        return f"The density is far below any solid's: the cell has {each}."
    if (gap := _widest_gap(lattice, positions)) > settings.widest_gap:
        return f"The density is not a bulk solid's: a layer of vacuum {gap:.1f} Å thick parts the atoms."
    # Atoms that are all out of each other's reach cannot fill more than this, even in a close packing.
    if contacts < 1 / settings.lone_distance**3 and _lone_share(crystal, lattice, positions, settings) > 0.5:
        return f"The density is far below any solid's: with {each}, most atoms have no neighbour to bond to."
    return None


def _site_radii(crystal: Crystal, radii: dict[str, float]) -> Floats:
    """The radius of the smallest element on each site."""
    return np.where(crystal.occupancies > 0, [radii[e] for e in crystal.elements], np.inf).min(axis=1)


def _clash(crystal: Crystal, lattice: Floats, positions: Floats, settings: Settings) -> str | None:
    """The worst contact between two sites that are both mostly full. Emptier ones may be a split site."""
    radii, filled = _site_radii(crystal, COVALENT_RADIUS), crystal.occupancies.sum(axis=1)
    i, j, distances = pairs_within(lattice, positions, 2 * settings.clash_distance * radii.max())
    bonds = radii[i] + radii[j]
    clashing = np.flatnonzero((distances < settings.clash_distance * bonds) & (filled[i] + filled[j] > 1.5))
    if not len(clashing):
        return None
    worst = clashing[(distances / bonds)[clashing].argmin()]
    first, second = sorted(crystal.elements[crystal.occupancies[site[worst]].argmax()] for site in (i, j))
    atoms = f"two {first} atoms" if first == second else f"{first} and {second}"
    return (
        f"Atoms clash: {atoms} are {distances[worst]:.2f} Å apart, "
        f"where a bond would be about {bonds[worst]:.1f} Å."
    )


def _widest_gap(lattice: Floats, positions: Floats) -> float:
    """Å. The thickest empty layer parallel to a face of the reduced cell."""
    heights = np.sort(positions, axis=0)
    gaps = np.diff(heights, axis=0, append=heights[:1] + 1).max(axis=0)
    return float((gaps / np.linalg.norm(np.linalg.inv(lattice), axis=0)).max())


def _lone_share(crystal: Crystal, lattice: Floats, positions: Floats, settings: Settings) -> float:
    """The share of the atoms that have no neighbour within reach."""
    reach = settings.lone_distance * _site_radii(crystal, _CONTACT_RADIUS)
    i, j, distances = pairs_within(lattice, positions, 2 * reach.max())
    filled = crystal.occupancies.sum(axis=1)
    return 1 - float(filled[np.unique(i[distances < reach[i] + reach[j]])].sum() / filled.sum())
