"""The idealised parents that a structure's atoms bear out."""

from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.groups import point_group_order
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.parents import Parent
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.descent import parent_limits
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.mixing import may_mix
from crystalkin.lineage.site_rules import DESCENT


class Ancestor(NamedTuple):
    parent: Parent
    mapping: Mapping
    """Of the structure onto it."""

    @property
    def cell(self) -> PrimitiveCell:
        return self.mapping.parent


def ancestor_at(labelled: Labelled, position: int) -> Ancestor | None:
    """The parent at this position of `labelled.parents`, if the structure maps onto it as a subgroup."""
    key = "ancestor", position
    if key not in labelled.derived:
        labelled.derived[key] = _confirm(labelled, labelled.parents[position])
    return labelled.derived[key]


def _confirm(labelled: Labelled, parent: Parent) -> Ancestor | None:
    ideal = labelled.idealised(parent) if parent.ancestor else None
    if ideal is None or parent.subgroup_index is None:
        return None
    cell = PrimitiveCell.reduced(ideal, labelled.settings)
    order = point_group_order(labelled.label.space_group)
    multiple = parent.subgroup_index * order // point_group_order(parent.label.space_group)
    mapping = find_mapping(labelled.cell, cell, DESCENT, parent_limits(labelled.settings), [multiple])
    return Ancestor(parent, mapping) if mapping else None


def is_tenable(labelled: Labelled, position: int) -> bool:
    """Whether the elements of each of that parent's orbits may mix, or do so in the structure itself."""
    own = [set(orbit.species) for orbit in labelled.label.orbits]
    return all(
        any(each.issuperset(orbit.species) for each in own)
        or may_mix(orbit.species, labelled.crystal, labelled.settings)
        for orbit in labelled.parents[position].label.orbits
    )


def parent_crystal(labelled: Labelled, label: Label) -> Crystal:
    """The idealised structure of the parent with this label."""
    labels = [parent.label for parent in labelled.parents]
    if label not in labels:
        raise QueryError(f"{label} is not a parent of {labelled.label}; `label` lists the parents")
    position = labels.index(label)
    crystal = labelled.idealised(parent := labelled.parents[position])
    if crystal is None or (parent.ancestor and not ancestor_at(labelled, position)):
        raise QueryError(f"the atoms do not reach the symmetry of {label} within the limits of a mapping")
    return crystal
