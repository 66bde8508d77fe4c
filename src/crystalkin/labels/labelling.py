"""Label one structure. This is a pure function of the structure and the settings."""

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import DEFAULT_SETTINGS, Rule, Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.symmetry import label_of, own_symmetry

MOST_ORDERED_ELEMENTS = 14
"""An ordered structure has a parent label for each subset of its elements: 16,369 at this limit."""
MOST_PRIMITIVE_SITES = 5000
"""In a cell that does not fold, the search for parents grows with the square of the sites."""


def label_crystal(
    crystal: Crystal, settings: Settings = DEFAULT_SETTINGS, rule: Rule = "geometry"
) -> Labelled:
    """The structure's label, and on first use its parents. `geometry` finds the paper's parents and more."""
    if crystal.ordered and (count := len(crystal.elements)) > MOST_ORDERED_ELEMENTS:
        raise StructureError(
            f"an ordered structure of {count} elements is past the limit of {MOST_ORDERED_ELEMENTS}"
        )
    cell, own = own_symmetry(crystal, settings)
    if len(cell) > MOST_PRIMITIVE_SITES:
        raise StructureError(
            f"a primitive cell of {len(cell)} sites is past the limit of {MOST_PRIMITIVE_SITES}"
        )
    return Labelled(cell, label_of(cell, own), own, settings, rule)
