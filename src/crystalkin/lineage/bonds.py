"""Whether a mapping is displacive in Buerger's sense: atoms keep their first neighbours.

Large tilts move atoms by an ångström and change few bonds, while a reconstructive change of the same size
makes and breaks many. So far mappings are judged by their bonds, and not by a tighter limit on the shift.
"""

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.crystal.neighbours import contact_vectors
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.shortest_bonds import atomic_spacing
from crystalkin.lineage.mapping import Mapping


def bonds_survive(mapping: Mapping, leeway: float = 1) -> bool:
    settings = mapping.child.settings
    if mapping.cost <= leeway * settings.bond_safe_shift:
        return True
    return changed_bonds(mapping) <= leeway * settings.max_changed_bonds


def changed_bonds(mapping: Mapping) -> float:
    """The share of an atom's bonds that are new in the child plus the share that are lost, on average.

    A bond is lost if it is stretched too far and has left the first shells of both its atoms.
    Sites that are at most half filled are left out, as their distances are not those of real atoms.
    """
    child, parent, settings = mapping.child, mapping.parent, mapping.child.settings
    first, second, vectors = _contacts(child)
    real = (child.totals > 0.5) & (mapping.sites >= 0) & (parent.totals[mapping.sites] > 0.5)
    kept = real[first] & real[second]
    first, second, vectors = first[kept], second[kept], vectors[kept]
    if not len(first):
        return 0.0
    ideal = vectors @ (child.inverse @ mapping.matrix @ parent.lattice)
    ideal += mapping.displacements[first] - mapping.displacements[second]
    scale = (mapping.multiple * parent.volume / child.volume) ** (1 / 3)
    lengths = np.linalg.norm(vectors, axis=1) * scale, np.linalg.norm(ideal, axis=1)
    reaches = np.full((2, len(child)), np.inf)  # Of each atom's first shell, in the child and in the parent.
    for reach, each in zip(reaches, lengths, strict=True):
        np.minimum.at(reach, first, each * (1 + settings.bond_spread))
    changed = 0.0
    for here, there in ((0, 1), (1, 0)):
        bonded = lengths[here] <= reaches[here, first]
        beyond = lengths[there] > np.maximum(reaches[there, first], reaches[there, second])
        broken = bonded & beyond & (lengths[there] > lengths[here] * (1 + settings.bond_stretch))
        bonds = np.bincount(first, bonded)
        changed += (np.bincount(first, broken)[bonds > 0] / bonds[bonds > 0]).mean()
    return float(changed)


def _contacts(cell: PrimitiveCell) -> tuple[Integers, Integers, Floats]:
    """Within twice the atomic spacing, which holds about 30 neighbours."""
    if "contacts" not in cell.derived:
        cell.derived["contacts"] = contact_vectors(
            cell.lattice, cell.positions, 2 * atomic_spacing(cell.crystal)
        )
    return cell.derived["contacts"]
