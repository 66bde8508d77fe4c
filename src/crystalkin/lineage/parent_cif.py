"""The idealised structure of a parent, for writing as a CIF."""

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled


def parent_crystal(labelled: Labelled, label: Label, settings: Settings) -> Crystal:
    """The idealised structure of the parent with this label."""
    parent = next((parent for parent in labelled.parents if parent.label == label), None)
    if parent is None:
        raise QueryError(f"{label} is not a parent of {labelled.label}; `label` lists the parents")
    crystal = labelled.idealised(parent)
    if crystal is None:
        raise QueryError(f"the symmetry of {label} cannot be imposed on this structure")
    return crystal
