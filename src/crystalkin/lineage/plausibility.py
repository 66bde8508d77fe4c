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

_NON_METALS = frozenset(ANION_FORMERS).union(element for element in SYMBOLS if GROUP[element] == 18)

_CONTACT_RADIUS = {
    element: 1.6 if element == "H" or GROUP[element] == 18 else max(radius, 1.2)
    for element, radius in COVALENT_RADIUS.items()
}
"""Å. The room that an atom takes in an open solid. Light atoms and noble gases may touch without a covalent
bond, and a lone H or O site may stand for a whole molecule."""

_CORE_RADIUS = {
    element: max(radius + 0.15, 1.05) if element in ANION_FORMERS[:9] else min(radius, 0.85 + 0.3 * radius)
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
    if gap := _vacuum(lattice, positions, settings):
        return f"The density is not a bulk solid's: a layer of vacuum {gap:.1f} Å thick parts the atoms."
    # Atoms that are all out of each other's reach cannot fill more than this, even in a close packing.
    sparse = contacts < 0.74 / settings.lone_distance**3
    if sparse and _metals_are_alone(crystal, lattice, positions, settings):
        return f"The density is far below any solid's: with {each}, most metal atoms are bonded to nothing."
    return None


def _site_radii(crystal: Crystal) -> Floats:
    """The covalent radius of the smallest element on each site."""
    radii = [COVALENT_RADIUS[element] for element in crystal.elements]
    return np.where(crystal.occupancies > 0, radii, np.inf).min(axis=1)


def _clash(crystal: Crystal, lattice: Floats, positions: Floats, settings: Settings) -> str | None:
    """The worst contact between two sites that are both mostly full. Emptier ones may be a split site."""
    radii, filled = _site_radii(crystal), crystal.occupancies.sum(axis=1)
    reach = max(2 * settings.clash_distance * radii.max(), settings.shortest_bond)
    i, j, distances = pairs_within(lattice, positions, reach)
    bonds, heavy = radii[i] + radii[j], radii > COVALENT_RADIUS["H"]
    limits = np.maximum(settings.clash_distance * bonds, settings.shortest_bond * (heavy[i] & heavy[j]))
    clashing = np.flatnonzero((distances < limits) & (filled[i] + filled[j] > 1.5))
    if not len(clashing):
        return None
    worst = clashing[(distances / bonds)[clashing].argmin()]
    first, second = sorted(crystal.elements[crystal.occupancies[site[worst]].argmax()] for site in (i, j))
    atoms = f"two {first} atoms" if first == second else f"{first} and {second}"
    return (
        f"Atoms clash: {atoms} are {distances[worst]:.2f} Å apart, "
        f"where a bond would be about {bonds[worst]:.1f} Å."
    )


def _vacuum(lattice: Floats, positions: Floats, settings: Settings) -> float:
    """Å. The thickness of an empty layer that makes this a slab, wire or cluster; 0 if there is none."""
    heights = np.sort(positions, axis=0)
    shares = np.diff(heights, axis=0, append=heights[:1] + 1).max(axis=0)
    gaps = shares / np.linalg.norm(np.linalg.inv(lattice), axis=0)
    limits = np.where(shares > 0.5, *settings.vacuum_gaps)
    return float(gaps[gaps > limits].max(initial=0))


def _metals_are_alone(crystal: Crystal, lattice: Floats, positions: Floats, settings: Settings) -> bool:
    """Whether most metal atoms have no neighbour within reach. Other atoms may stand for molecules."""
    metals = crystal.occupancies @ [element not in _NON_METALS for element in crystal.elements]
    if not metals.any():
        return False
    reach = settings.lone_distance * _site_radii(crystal)
    i, j, distances = pairs_within(lattice, positions, 2 * reach.max())
    return bool(metals[np.unique(i[distances < reach[i] + reach[j]])].sum() < metals.sum() / 2)
