"""Label one structure. This is a pure function of the structure and the settings."""

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import DEFAULT_SETTINGS, Rule, Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.masks import Sites
from crystalkin.labels.parents import Parent, ParentSearch
from crystalkin.labels.symmetry import label_of, own_symmetry
from crystalkin.labels.vacancies import find_voids

MOST_ORDERED_ELEMENTS = 14
"""An ordered structure has a parent label for each subset of its elements: 16,369 at this limit."""
MOST_PRIMITIVE_SITES = 5000
"""Searches at loose tolerances grow with the square of the sites, and take about a minute here."""


def label_crystal(
    crystal: Crystal, settings: Settings = DEFAULT_SETTINGS, rule: Rule = "geometry"
) -> Labelled:
    """The structure's label and parents. The `geometry` rule finds the paper's parents and more."""
    if crystal.ordered and (count := len(crystal.elements)) > MOST_ORDERED_ELEMENTS:
        raise StructureError(
            f"an ordered structure of {count} elements is past the limit of {MOST_ORDERED_ELEMENTS}"
        )
    cell, own = own_symmetry(crystal, settings)
    if len(cell) > MOST_PRIMITIVE_SITES:
        raise StructureError(
            f"a primitive cell of {len(cell)} sites is past the limit of {MOST_PRIMITIVE_SITES}"
        )
    label = label_of(cell, own)
    voids = find_voids(cell, own.orbits, settings) if cell.ordered else None
    parents: dict[Label, Parent] = {}
    for filling in (None, voids) if voids else (None,):
        for parent in ParentSearch(Sites(cell, filling), own).parents(rule, settings):
            if parent.label == label:  # As renormalising makes many disordered structures.
                if not parent.paper:
                    continue
                parent = parent._replace(ancestor=False)
            known = parents.setdefault(parent.label, parent)
            if parent.ancestor and not known.ancestor:
                parents[parent.label] = parent._replace(paper=known.paper)
            elif parent.paper and not known.paper:
                parents[parent.label] = known._replace(paper=True)
    ranked = sorted(parents.values(), key=lambda p: (not p.paper, -(p.subgroup_index or 0), p.label.text))
    return Labelled(cell, label, tuple(ranked), voids, settings)
