"""What the query `missed_symmetry` reads: how far a structure is from more symmetry than it was given."""

import numpy as np

from crystalkin.crystal.lattice import squared_distances
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.groups import point_group_order, symbol
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at
from crystalkin.schema.graph import Values

_LATTICE_POINTS = {"P": 1, "A": 2, "C": 2, "I": 2, "R": 3, "F": 4}


def stated_values(given: Crystal, stated_group: int | None, labelled: Labelled) -> Values:
    """The properties of a structure whose atoms, as they stand, may have more symmetry than its file says.

    P1 says nothing: it is how programs write any structure.
    """
    group, multiple = labelled.label.space_group, _cell_multiple(given, labelled)
    too_low = stated_group not in (None, 1) and point_group_order(stated_group or 1) < point_group_order(
        group
    )
    return {"stated_group": stated_group, "cell_multiple": multiple, "understated": too_low or multiple > 1}


def displacement_values(labelled: Labelled, position: int) -> Values:
    """The properties of the edge to a parent. Only one that needs no change of occupancy has all three."""
    parent = labelled.parents[position]
    values = {"shift": parent.shift if parent.ancestor else None, "strain": None, "cell_multiple": None}
    if parent.method == "displacive" and (ancestor := ancestor_at(labelled, position)):
        mapping = ancestor.mapping
        if mapping.occupancy_change <= labelled.settings.same_occupancy:
            return values | {"strain": round(mapping.strain, 4), "cell_multiple": mapping.multiple}
    return values


def _cell_multiple(given: Crystal, labelled: Labelled) -> int:
    """The primitive cells in the given one, or 1 if that is a centred cell, standard or not, as C-1 is."""
    cells = round(len(given) / len(labelled.crystal))
    if cells in (1, _LATTICE_POINTS[symbol(labelled.label.space_group)[0]]):
        return 1
    return 1 if cells in (2, 4) and not _halves_an_edge(given, labelled) else cells


def _halves_an_edge(given: Crystal, labelled: Labelled) -> bool:
    reach = (4 * labelled.settings.symmetry_tolerance) ** 2
    for half in np.eye(3) / 2:
        distances = squared_distances(given.lattice, given.positions + half, given.positions)
        twins = given.occupancies[distances.argmin(axis=1)]
        if distances.min(axis=1).max() < reach and np.allclose(twins, given.occupancies, atol=1e-6):
            return True
    return False
