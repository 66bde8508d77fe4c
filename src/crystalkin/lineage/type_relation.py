"""How two structures with different elements are related by their structure types."""

from typing import Literal, NamedTuple

import numpy as np

from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.classic_types import classic_name
from crystalkin.lineage.end_members import substitution
from crystalkin.lineage.evidence import evidence_of
from crystalkin.lineage.explanation import describe_step, name_of
from crystalkin.lineage.frameworks import Framework, framework_of, fuller_sets, simplified, wyckoff_set
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.site_rules import ANY_ELEMENTS
from crystalkin.lineage.type_catalogue import main_elements
from crystalkin.lineage.type_mappings import (
    Alignment,
    equivalent_settings,
    in_angstroms,
    is_informative,
    isotypic,
    lacking_an_orbit,
    type_limits,
)
from crystalkin.lineage.type_search import candidates, element_costs


class TypeRelationship(NamedTuple):
    relation: Literal["isotype", "aristotype", "derivative"]
    """What the reference is to the query."""
    mapping: Mapping
    query_is_child: bool


def relate_types(query: Labelled, reference: Labelled) -> TypeRelationship | None:
    """None if the search ended with nothing. Swapping the two swaps the direction and nothing else."""
    ours, theirs = simplified(query), simplified(reference)
    lower, upper = sorted((ours, theirs), key=lambda each: each.rank)
    for search in (_proposed, _searched, _emptied):
        found = [
            (*each, child)
            for child, parent in ((lower, upper), (upper, lower))
            if (each := search(child, parent))
        ]
        if found:
            index, mapping, child = min(found, key=lambda each: each[0])
            downward = child is ours
            relation: Literal["aristotype", "derivative"] = "aristotype" if downward else "derivative"
            return TypeRelationship(
                "isotype" if index == 1 and search is not _emptied else relation,
                _with_like_on_like(mapping),
                downward,
            )
    return None


def _proposed(child: Labelled, parent: Labelled) -> tuple[int, Mapping] | None:
    """As a query finds its type: through its own framework, or one that it proposes."""
    cell, target, wanted = framework_of(child), framework_of(parent), wyckoff_set(parent.label)
    limits = type_limits(child.settings, between_members=True)
    for index, ideal in candidates(child):
        if (ideal.wyckoff_set if ideal else wyckoff_set(child.label)) == wanted and (
            step := isotypic(ideal.cell if ideal else cell, target, limits)
        ):
            mapping = ideal.alignment.then(Alignment.of(step)).mapping(cell, target) if ideal else step
            if index == 1 or is_informative(mapping):
                return index, mapping
    return None


def _searched(child: Labelled, parent: Labelled) -> tuple[int, Mapping] | None:
    """A structure does not propose every group between its own and the highest, so try this one itself."""
    cell, target = framework_of(child), framework_of(parent)
    multiple, rest = divmod(len(cell), len(target))
    mapping = (
        None if rest else find_mapping(cell, target, ANY_ELEMENTS, type_limits(child.settings), [multiple])
    )
    if mapping and (index := mapping.index or 1) > 1 and is_informative(mapping):
        return index, mapping
    return None


def _emptied(child: Labelled, parent: Labelled) -> tuple[int, Mapping] | None:
    """As `_proposed`, with one small orbit of the parent left empty."""
    cell, target, settings = framework_of(child), framework_of(parent), child.settings
    for index, ideal in candidates(child):
        if wyckoff_set(parent.label) in fuller_sets(
            ideal.parent.label if ideal else child.label, settings
        ) and (
            step := lacking_an_orbit(
                ideal.cell if ideal else cell, target, type_limits(settings, between_members=True)
            )
        ):
            mapping = ideal.alignment.then(Alignment.of(step)).mapping(cell, target) if ideal else step
            if is_informative(mapping):
                return index, mapping
    return None


def _with_like_on_like(mapping: Mapping) -> Mapping:
    """In the parent's setting in which the elements that meet are most alike."""
    child, parent, found = mapping.child, mapping.parent, Alignment.of(mapping)
    assert isinstance(child, Framework) and isinstance(parent, Framework)
    costs, elements = element_costs(child, found, len(parent)), main_elements(parent)
    best = min(
        equivalent_settings(parent),
        key=lambda each: round(float(costs[np.arange(len(parent)), elements[each.sites]].sum()), 6),
    )
    return found.then(best).mapping(child, parent)


def explain_types(found: TypeRelationship, a: Labelled, b: Labelled) -> str:
    first, second, mapping = name_of("A", a), name_of("B", b), in_angstroms(found.mapping)
    child, parent = (first, second) if found.query_is_child else (second, first)
    assert isinstance(mapping.parent, Framework)
    name, evidence = classic_name(mapping.parent), evidence_of(mapping)
    if found.relation == "isotype":
        sentences = [f"{first} and {second} have {f'the {name}' if name else 'one structure'} type."]
    else:
        sentences = [
            f"The type of {child} derives from {f'the {name} type' if name else 'that'} of {parent}."
        ]
    places = substitution(mapping, reference_is_parent=found.query_is_child)
    listed = [f"{', '.join(held)} for {host}" for host, held in places.items() if held and held != [host]]
    if listed:
        sentences.append(f"A has {'; '.join(listed)}.")
    sentences += describe_step(evidence, mapping) if found.relation != "isotype" else []
    sentences.append(
        f"At equal volumes, atoms move by at most {evidence.shift:.2f} Å, "
        f"and the strain is {evidence.strain:.1%}."
    )
    if (
        "H" in a.crystal.elements + b.crystal.elements
        and "H" not in mapping.child.crystal.elements + mapping.parent.crystal.elements
    ):
        sentences.append("Bound hydrogen is no part of a type, and was left out.")
    return " ".join(sentences)
