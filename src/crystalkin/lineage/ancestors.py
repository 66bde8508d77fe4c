"""The idealised parents that a structure's atoms bear out."""

from typing import NamedTuple

from crystalkin.labels.labelled import Labelled
from crystalkin.labels.parents import Parent
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.descent import map_onto_idealised
from crystalkin.lineage.mapping import Mapping


class Ancestor(NamedTuple):
    parent: Parent
    mapping: Mapping
    """Of the structure onto it."""

    @property
    def cell(self) -> PrimitiveCell:
        return self.mapping.small


def ancestor_at(labelled: Labelled, position: int) -> Ancestor | None:
    """The parent at this position of `labelled.parents`, if the structure maps onto it as a subgroup."""
    key = "ancestor", position
    if key not in labelled.derived:
        parent = labelled.parents[position]
        ideal = labelled.idealised(parent) if parent.ancestor else None
        mapping = ideal and map_onto_idealised(labelled.cell, PrimitiveCell.reduced(ideal, labelled.settings))
        labelled.derived[key] = Ancestor(parent, mapping) if mapping else None
    return labelled.derived[key]
