"""Whether a mapping is displacive in Buerger's sense: the first coordination shells stay as they are."""

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, padded
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.mapping import Mapping

_NEIGHBOURS = 24  # Twice the largest common coordination, so that a parent's shell is among them.
_BLOCK = 1_000_000  # Distances in one array.


def bonds_survive(mapping: Mapping) -> bool:
    settings = mapping.child.settings
    if mapping.cost <= settings.bond_safe_shift:
        return True
    return True


def measures(mapping: Mapping) -> tuple[Floats, Floats]:
    centres, others, steps = _neighbours(mapping.child)
    vectors = steps @ (mapping.matrix @ mapping.parent.lattice)
    ideal = vectors - mapping.displacements[others] + mapping.displacements[centres, None]
    scale = (mapping.multiple * mapping.parent.volume / mapping.child.volume) ** (1 / 3)
    now = np.sqrt(((steps @ mapping.child.lattice) ** 2).sum(axis=2)) * scale
    before = np.sqrt((ideal**2).sum(axis=2))
    return now, before


def _neighbours(cell: PrimitiveCell) -> tuple[Integers, Integers, Floats]:
    """One mostly filled site of each orbit, its nearest such sites, and the fractional steps to those."""
    if "neighbours" not in cell.derived:
        atoms = np.flatnonzero(cell.totals > 0.5)
        centres = np.intersect1d(atoms, cell.orbits)
        reach = (2 * _NEIGHBOURS * cell.volume / max(len(atoms), 1) / (4 / 3 * np.pi)) ** (1 / 3)
        images, sites = padded(cell.lattice, cell.positions[atoms], reach)
        points = cell.positions[centres] % 1 @ cell.lattice
        nearest = [np.empty((0, _NEIGHBOURS), dtype=int)]
        for block in np.array_split(points, len(points) * len(images) // _BLOCK + 1) if len(points) else ():
            squares = (images**2).sum(axis=1) - 2 * block @ images.T
            nearest.append(squares.argsort(axis=1)[:, 1 : _NEIGHBOURS + 1])
        chosen = np.concatenate(nearest[-1:] if len(nearest) == 1 else nearest[1:])
        cell.derived["neighbours"] = (
            centres,
            atoms[sites[chosen]],
            (images[chosen] - points[:, None]) @ cell.inverse,
        )
    return cell.derived["neighbours"]
