"""One step from a parent to a child, for those who need its mapping. This runs in the workers."""

from dataclasses import replace
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at, parent_crystal
from crystalkin.lineage.descent import parent_limits
from crystalkin.lineage.explanation import compare_structures
from crystalkin.lineage.frameworks import simplified
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.lineage.prediction import likely_parent
from crystalkin.lineage.site_rules import DESCENT
from crystalkin.lineage.type_mappings import in_angstroms
from crystalkin.lineage.type_relation import relate_types
from crystalkin.queries.label_rows import label_or_raise, no_such_parent
from crystalkin.readers import Record


class Step(NamedTuple):
    mapping: Mapping
    child: str
    """An id."""
    parent: str | None
    """An id, or None for a parent that is idealised from the child."""
    ignored_elements: tuple[str, ...] = ()
    siblings: bool = False
    """The parent is one that the child shares with the structure that it was compared with."""


def step_between(query: Record, reference: Record, settings: Settings) -> Step | None:
    """The step that the evidence of `compare` describes. For siblings, from their parent to the query."""
    forms = [with_host(label_or_raise(each, settings, "geometry")[1]) for each in (query, reference)]
    found, _ = compare_structures(*forms)
    if found is None:
        one_system = {each.system for each in forms[0]} & {each.system for each in forms[1]}
        return None if one_system else step_of_types(query, reference, settings)
    child, parent = (reference, query) if found.descent == "reference_from_query" else (query, reference)
    return Step(
        found.mapping,
        child.id,
        parent.id if found.direct else None,
        found.ignored_elements,
        found.descent == "shared_parent",
    )


def step_of_tree(child: Record, parent: Record, settings: Settings) -> Step | None:
    """For an arrow of a stored tree. An inferred parent may lie as far away as an idealised one."""
    related = step_between(child, parent, settings)
    direct = related if related and (related.child, related.parent) == (child.id, parent.id) else None
    if direct and direct.mapping.index:
        return direct
    lower, upper = (label_or_raise(each, settings, "geometry")[1] for each in (child, parent))
    limits = parent_limits(settings)._replace(volume_ratio=settings.max_volume_ratio**2)
    for form in with_host(lower):
        alike = form.crystal.elements == upper.crystal.elements
        if alike and (mapping := find_mapping(form.cell, upper.cell, DESCENT, limits)):
            return Step(mapping, child.id, parent.id, form.ignored_elements)
        if step := _step_from(form, upper.label, child.id):
            return step
    return direct  # The two may share a framework, though neither group holds the other.


def step_of_types(query: Record, reference: Record, settings: Settings) -> Step | None:
    """Between structures of different elements, of which one's type is the other's or derives from it."""
    labelled = [label_or_raise(each, settings, "geometry")[1] for each in (query, reference)]
    found = relate_types(*labelled)
    if found is None:
        return None
    order = 1 if found.query_is_child else -1
    (lower, upper), (child, parent) = labelled[::order], (query, reference)[::order]
    # Types are mapped at one volume, and a pattern needs each structure's own.
    cells = simplified(lower).cell, simplified(upper).cell
    mapping = replace(in_angstroms(found.mapping), child=cells[0], parent=cells[1])
    return Step(
        mapping, child.id, parent.id, tuple(sorted({*lower.crystal.elements} - {*cells[0].crystal.elements}))
    )


def step_from_label(record: Record, label: Label, settings: Settings) -> Step:
    """From one of the structure's own idealised parents."""
    _, labelled = label_or_raise(record, settings, "geometry")
    parent_crystal(labelled, label)  # It says why, if there is no such parent.
    if step := _step_from(labelled, label, record.id):
        return step
    raise QueryError(f"{label} is a label of the paper's rule only: {record.id} does not descend from it")


def _step_from(labelled: Labelled, label: Label, id: str) -> Step | None:
    labels = [parent.label for parent in labelled.parents]
    ancestor = ancestor_at(labelled, labels.index(label)) if label in labels else None
    return Step(ancestor.mapping, id, None, labelled.ignored_elements) if ancestor else None


def default_parent(labelled: Labelled, sharing: SiteSharing) -> Label | None:
    """The predicted parent. If no mixing is likely, the nearest that displacements alone lead to."""
    if prediction := likely_parent(labelled, sharing, labelled.settings):
        return prediction.label
    displacive = (
        ancestor_at(labelled, position)
        for position, parent in enumerate(labelled.parents)
        if parent.method == "displacive"
    )
    nearest = min(filter(None, displacive), key=lambda ancestor: ancestor.mapping.cost, default=None)
    return nearest.parent.label if nearest else None


def parent_to_write(record: Record, sharing: SiteSharing, settings: Settings) -> Label:
    """For `parent` without a label. A structure's only parent needs no prediction."""
    _, labelled = label_or_raise(record, settings, "geometry")
    label = labelled.parents[0].label if len(labelled.parents) == 1 else default_parent(labelled, sharing)
    if label is None:
        raise no_such_parent(record.id, labelled)
    return label
