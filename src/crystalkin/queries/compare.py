"""How two structures are related, with no database."""

import json
from dataclasses import asdict
from typing import Any

from crystalkin.crystal.settings import Rule, Settings
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.end_members import describe_substitution
from crystalkin.lineage.explanation import compare_structures
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.relation import Relationship
from crystalkin.lineage.subgroup_chain import chain_of
from crystalkin.lineage.type_relation import explain_types, relate_types
from crystalkin.queries.analogues import type_link_fields
from crystalkin.queries.label_rows import label_or_raise, label_row
from crystalkin.queries.paper_rule import family_labels, label_link_fields
from crystalkin.readers import Entry, Record
from crystalkin.schema.rows import Comparison


def link_fields(relative: Relationship) -> dict[str, Any]:
    """The fields of a `Link` that describe the relation. The rest describe the reference."""
    return {
        "relation": relative.relation,
        "verified": True,
        "via": str(relative.via),
        "polymorph": relative.polymorph,
        "ignored_elements": list(relative.ignored_elements),
        "composition_distance": relative.composition_distance,
        "occupancy_distance": relative.occupancy_distance,
        "distortion": relative.distortion,
        "substitution": relative.substitution,
        "descent": relative.descent,
        **relative.evidence.values(),
    }


def compare_records(pair: tuple[Record, Record], settings: Settings, rule: Rule) -> Comparison:
    """The first record is the query, and the second the reference."""
    (_, query), (entry, reference) = (label_or_raise(record, settings, rule) for record in pair)
    if rule == "paper":
        fields, explanation = _compare_labels(query, reference)
    else:
        fields, explanation = _compare_atoms(query, reference)
    return Comparison(
        id=entry.id,
        label=str(reference.label),
        formula=reference.crystal.formula,
        name=entry.name,
        citation=entry.citation,
        doi=entry.doi,
        related=bool(fields),
        explanation=explanation,
        **fields,
    )


def _compare_atoms(query: Labelled, reference: Labelled) -> tuple[dict[str, Any], str]:
    """Structures that are not of one chemical system, even without their traces, are compared by type."""
    ours, theirs = with_host(query), with_host(reference)
    relative, explanation = compare_structures(ours, theirs)
    if relative:
        return link_fields(relative) | {"chain": map(asdict, chain_of(relative.mapping))}, explanation
    if any(a.system == b.system for a in ours for b in theirs):
        return {}, explanation
    found = relate_types(query, reference)
    if found is None and (converse := compare_structures(theirs, ours)[0]):  # A is an end member of B.
        fields = link_fields(converse.swapped()) | {"relation": "derivative"}
        return (
            fields,
            f"A is an end member of B, which has {describe_substitution(converse.substitution or {})}.",
        )
    if found is None:
        return {}, f"{explanation} Neither has the other's structure type, or one that derives from it."
    fields = type_link_fields(found.mapping, found.relation, query_is_child=found.query_is_child)
    chain = [] if found.relation == "isotype" else chain_of(found.mapping)
    return fields | {"chain": map(asdict, chain)}, explain_types(found, query, reference)


def _compare_labels(query: Labelled, reference: Labelled) -> tuple[dict[str, Any], str]:
    theirs = set(family_labels(reference))
    shared = [label for label in family_labels(query) if label in theirs]
    if not shared:
        return {}, "A and B share no label, of their own or of a parent."
    crystal = reference.crystal
    values = {"label": str(reference.label), "ordered": reference.label.ordered, "formula": crystal.formula}
    values["fractions"] = json.dumps(crystal.fractions)
    fields = label_link_fields(label_row(Entry(), query), values, shared)
    return fields, f"A and B share the label {fields['via']}. Their atoms were not compared."
