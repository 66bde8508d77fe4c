"""A structure as the browser draws it: its standard cell, with bonds. This runs in a worker."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.lattice import NEIGHBOUR_CELLS, Floats, Integers, from_parameters, parameters
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.standard import exact_search, standard_setting
from crystalkin.labels.symmetry import own_symmetry
from crystalkin.schema.rows import Transformation
from crystalkin.views.explorer import capacity

Cell = dict[str, Any]

_FACE = 0.002  # A site this near a face of the cell is drawn on the opposite one too.
_BOND = 1.15  # Times an atom's distance to its nearest neighbour.


def cells_of(
    crystals: Sequence[Crystal], settings: Settings, transformation: Transformation | None = None
) -> list[Cell]:
    """Given the transformation from the first, the second is turned so that the two frameworks align."""
    cells: list[Cell] = []
    for crystal in crystals:
        wanted = np.array(transformation.basis) @ cells[0]["lattice"] if cells and transformation else None
        cells.append(_cell(crystal, settings, wanted))
    return cells


def _cell(crystal: Crystal, settings: Settings, wanted: Floats | None) -> Cell:
    from ase.data import covalent_radii

    primitive, _ = own_symmetry(crystal, settings)
    setting = standard_setting(primitive, exact_search(primitive))
    lattice: Floats = setting.basis @ primitive.lattice
    if wanted is None:  # a along x, and b in the xy plane.
        lattice = from_parameters(*parameters(lattice))
    else:
        left, _, right = np.linalg.svd(lattice.T @ wanted)
        lattice = lattice @ left @ right
    to_standard = np.linalg.inv(setting.basis)
    centrings = np.unique((NEIGHBOUR_CELLS @ to_standard).round(6) % 1, axis=0)
    cell: Cell = {"lattice": lattice.tolist(), "formula": primitive.formula, "label": str(setting.label)}
    cell["parameters"] = parameters(lattice)
    if len(primitive) * len(centrings) > capacity.DRAWN_SITES:
        return cell | {"atoms": None}

    inside = ((primitive.positions - setting.origin) @ to_standard + centrings[:, None] + _FACE) % 1 - _FACE
    images = (inside.reshape(-1, 3) + NEIGHBOUR_CELLS[:, None]).reshape(-1, 3)
    sites = np.arange(len(images)) % len(primitive)
    drawn = np.flatnonzero((np.abs(images - 0.5) <= 0.5 + _FACE + 1e-9).all(axis=1))
    partial = primitive.occupancies.sum(axis=1)[sites] < 1 - VACANCY_THRESHOLD
    numbers = {element: SYMBOLS.index(element) + 1 for element in primitive.elements}
    return cell | {
        "elements": {element: {"radius": float(covalent_radii[z])} for element, z in numbers.items()},
        "sites": [
            {"wyckoff": wyckoff, "shares": {e: round(x, 4) for e, x in zip(numbers, row, strict=True) if x}}
            for wyckoff, row in zip(setting.wyckoffs, primitive.occupancies.tolist(), strict=True)
        ],
        "atoms": list(zip(sites[drawn].tolist(), (images[drawn] @ lattice).round(3).tolist(), strict=True)),
        "bonds": _bonds(images @ lattice, drawn, np.where(partial, settings.split_distance, 0.1)),
    }


def _bonds(points: Floats, drawn: Integers, too_near: Floats) -> list[tuple[int, int]]:
    """Between drawn atoms, from each to its first shell. The parts of a split site are not neighbours."""
    from scipy.spatial import KDTree

    distances, neighbours = KDTree(points).query(points[drawn], k=24)
    distances[distances < np.minimum(too_near[drawn, None], too_near[neighbours])] = np.inf
    shell = np.isfinite(distances) & (distances <= _BOND * distances.min(axis=1, keepdims=True))
    place = {point: number for number, point in enumerate(drawn.tolist())}
    pairs = zip(np.nonzero(shell)[0].tolist(), neighbours[shell].tolist(), strict=True)
    return sorted({(min(a, place[b]), max(a, place[b])) for a, b in pairs if b in place})
