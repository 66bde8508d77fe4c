"""The idealised parents that a structure's atoms bear out."""

from itertools import permutations
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.neighbours import pairs_within
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.parents import Parent
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.descent import parent_limits
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping, mapping_from
from crystalkin.lineage.mixing import may_mix
from crystalkin.lineage.site_rules import DESCENT
from crystalkin.readers.assembly import EXCESS, OVERLAP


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
        labelled.derived[key] = _confirm(labelled, position)
    return labelled.derived[key]


def parent_cell(labelled: Labelled, position: int) -> PrimitiveCell:
    key, parent = ("parent cell", position), labelled.parents[position]
    if key not in labelled.derived:
        labelled.derived[key] = PrimitiveCell(
            labelled.idealised(parent), labelled.settings, parent.label.space_group
        )
    return labelled.derived[key]


def forget_parent(labelled: Labelled, position: int) -> None:
    """Free what was worked out for that parent: about 50 kB, for each of thousands in a crowded system."""
    for key in ("ancestor", "parent cell"):
        labelled.derived.pop((key, position), None)


def _confirm(labelled: Labelled, position: int) -> Ancestor | None:
    parent = labelled.parents[position]
    if not parent.ancestor:
        return None
    settings, cell = labelled.settings, parent_cell(labelled, position)
    mapping = mapping_from(labelled.cell, cell, DESCENT, parent_limits(settings), labelled.placement(parent))
    return Ancestor(parent, mapping) if mapping else None


def may_join(labelled: Labelled, position: int) -> bool:
    """Whether that parent, which nobody has made, may join the structure to another one."""
    parent = labelled.parents[position]
    is_packing = sum(orbit.repeats for orbit in parent.label.orbits) == 1
    return not (is_packing and parent.shift > labelled.settings.max_packing_shift) and is_tenable(
        labelled, position
    )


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
    parent = labelled.parents[position]
    crystal, settings = labelled.idealised(parent), labelled.settings
    if parent.paper_only:  # It counts vacancies as atoms, so either may be the one that descends.
        pairs = permutations((labelled.cell, PrimitiveCell(crystal, settings)))
        reached = any(find_mapping(a, b, DESCENT, parent_limits(settings)) for a, b in pairs)
    else:
        reached = ancestor_at(labelled, position) is not None
    if not reached:
        raise QueryError(f"the atoms do not reach the symmetry of {label} within the limits of a mapping")
    first, second, _ = pairs_within(crystal.lattice, crystal.positions, OVERLAP)
    filled = crystal.occupancies.sum(axis=1)
    if (filled[first] + filled[second] > 1 + EXCESS).any():
        raise QueryError(f"{label} is no crystal: it fills the parts of a split site, so that atoms overlap")
    return crystal
