"""The words for phases, steps and verdicts that every view shares."""

import re

from crystalkin.schema.rows import FamilyEdge, FamilyNode
from crystalkin.schema.type_rows import TypeNode

VERDICTS = {
    "known": ("Known", "A reference is the same phase."),
    "ordering_of_known": ("Ordering of known", "It orders a disordered reference of about its composition."),
    "implausible": ("Implausible", "Its atoms clash, or its density is far from any solid's."),
    "relative_of_known": ("Relative of known", "A reference is in its family."),
    "substitution_of_known": ("Substitution of known", "It is a reference with like elements mixed in."),
    "unexplored": ("Unexplored", "No reference has these elements, which does not make it new."),
    "new_family": ("New family", "References have these elements, and none is related."),
    "refused": ("Refused", "It could not be read or labelled."),
}
"""Each verdict's name and meaning."""
RELATIONS = {
    "same": "same phase",
    "disordered_parent": "disordered parent",
    "disordered_relative": "disordered relative",
    "ordered_relative": "ordered relative",
    "end_member": "end member",
    "isotype": "same structure type",
    "aristotype": "aristotype",
    "derivative": "derivative",
}


def printable(text: str) -> str:
    """Control characters cannot be drawn, XML forbids most of them, and a terminal obeys them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def state_of(node: FamilyNode) -> str:
    if isinstance(node, TypeNode):
        return "inferred" if node.inferred else members_of(node)
    return ("ordered" if node.ordered else "disordered") + ", inferred" * node.inferred


def members_of(node: TypeNode) -> str:
    phases, systems = f"{node.phases:,} phase{'s' * (node.phases != 1)}", f" in {node.systems:,} systems"
    return phases + systems * (node.systems > 1) if node.phases else "not stored"


def entries_of(node: FamilyNode, most: int) -> str:
    ids = node.structures + [f"{id} (with traces)" for id in node.with_traces]
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")


def compound_of(node: FamilyNode) -> str:
    """Its name and formula. A formula that the first id spells out is not repeated."""
    spelled = node.formula and node.structures and node.formula in re.split(r"[^\w.]|_", node.structures[0])
    return " ".join(filter(None, [node.name, None if spelled else node.formula]))


def short_citation(citation: str | None) -> str:
    """Such as `Hazen R M et al. (1976)`. One that does not start with authors and a year is cut short."""
    found = re.match(r"([^;(]{1,40})(;[^(]*)? (\(\d{4}\))", citation or "")
    if found:
        return f"{found[1]}{' et al.' if found[2] else ''} {found[3]}"
    return citation[:39] + "…" if citation and len(citation) > 40 else citation or ""


def step_of(edge: FamilyEdge) -> str:
    """Such as `t2` or `general 18`."""
    kind = edge.subgroup_kind
    if edge.subgroup_index is None:
        return "no subgroup"
    return f"{kind or 'index'}{'' if kind in ('t', 'k') else ' '}{edge.subgroup_index}"
