"""Checks of the relation's laws. Each returns what is wrong, or nothing."""

from crystalkin.crystal.errors import QueryError
from crystalkin.labels.cif_writer import to_cif
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.ancestors import parent_crystal
from crystalkin.lineage.relation import relate
from crystalkin.readers import read_one

_OPPOSITE = {"query_from_reference": "reference_from_query", "reference_from_query": "query_from_reference"}


def broken_by_swapping(a, b):
    there, back = relate(a, b), relate(b, a)
    if not (there and back):
        return "related one way only" if there or back else None
    fields = (
        "via",
        "distortion",
        "polymorph",
        "composition_distance",
        "occupancy_distance",
        "ignored_elements",
    )
    differing = [name for name in fields if getattr(there, name) != getattr(back, name)]
    if (there.relation == "same") != (back.relation == "same"):
        differing.append("relation")
    if there.query.rank != there.reference.rank and back.descent != _OPPOSITE.get(
        there.descent, there.descent
    ):
        differing.append("descent")
    if there.descent != "shared_parent" and there.evidence != back.evidence:
        differing.append("evidence")
    return differing


def broken_by_parent_cifs(child):
    """The labels of the parents that are written, and from which the child does not descend."""
    wrong = []
    for parent in child.parents:
        if parent.paper_only:
            continue
        try:
            text = to_cif(parent_crystal(child, parent.label), child.settings)
        except QueryError:
            continue
        found = relate(child, label_crystal(read_one(text).crystal))
        if not (
            found and (found.relation == "same" or (found.direct and found.descent == "query_from_reference"))
        ):
            wrong.append(str(parent.label))
    return wrong
