"""The paper's rule: two structures are family when their label sets intersect."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, get_args

from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.labelled import Labelled
from crystalkin.schema.graph import Values
from crystalkin.schema.rows import Kind, LabelRow, Link, Relation
from crystalkin.store.protocol import Reader, lookup

_RANK = {relation: rank for rank, relation in enumerate(get_args(Relation))}


class Hit(NamedTuple):
    """A reference, and the labels of the query's set that it has too."""

    reference: Values
    shared: list[str]


def family_labels(labelled: Labelled) -> list[str]:
    """The label set of Algorithm 1: the structure's own, then its parents from the nearest."""
    parents = sorted((p.subgroup_index or 0, str(p.label)) for p in labelled.parents if p.paper)
    return list(dict.fromkeys([str(labelled.label), *(label for _, label in parents)]))


def label_relation(query: str, reference: str, reference_ordered: bool, shared: Collection[str]) -> Relation:
    if reference == query:
        return "same"
    if reference_ordered:
        return "ordered_relative"
    return "disordered_parent" if reference in shared else "disordered_relative"


def label_link_fields(query: LabelRow, reference: Values, shared: Sequence[str]) -> dict[str, Any]:
    """The fields of a `Link` that describe the relation. `shared` is in the order of `family_labels`."""
    relation = label_relation(str(query.label), reference["label"], reference["ordered"], shared)
    amounts = query.composition or {}
    fractions = {element: amount / sum(amounts.values()) for element, amount in amounts.items()}
    return {
        "relation": relation,
        "verified": False,
        "via": reference["label"] if reference["label"] in shared else shared[0],
        "polymorph": relation == "ordered_relative"
        and query.ordered
        and query.formula == reference["formula"],
        "composition_distance": round(composition_distance(fractions, json.loads(reference["fractions"])), 6),
    }


def read_holders(
    reader: Reader, labels: Collection[str], datasets: Collection[str]
) -> dict[str, list[Values]]:
    """For each of the labels that the graph has, the references whose label set holds it."""
    present = [label for label, rows in reader.each(lookup("label_exists"), labels).items() if rows]
    own = reader.each(lookup("label_structures"), present)
    children = reader.each(lookup("label_children"), present)
    return {
        label: [
            row
            for row in own[label] + children[label]
            if row["dataset"] in datasets and row.get("paper", True)
        ]
        for label in present
    }


def find_hits(labels: Sequence[str], holders: Mapping[str, list[Values]], excluded: str | None) -> list[Hit]:
    references: dict[str, Values] = {}
    shared = defaultdict(list)
    for label in labels:
        for row in holders.get(label, ()):
            references[row["key"]] = row
            shared[row["key"]].append(label)
    return [Hit(row, shared[key]) for key, row in references.items() if key != excluded]


def hit_relations(query: str, hits: Sequence[Hit]) -> set[Relation]:
    return {label_relation(query, row["label"], row["ordered"], shared) for row, shared in hits}


def hit_links(query: LabelRow, hits: Sequence[Hit], kinds: Mapping[str, Kind]) -> list[Link]:
    """Best first."""
    links = [
        Link(**reference_fields(row, kinds), **label_link_fields(query, row, shared)) for row, shared in hits
    ]
    return sorted(
        links, key=lambda link: (_RANK[link.relation], link.composition_distance, link.dataset, link.id)
    )


def reference_fields(row: Values, kinds: Mapping[str, Kind]) -> dict[str, Any]:
    """The fields of a `Link` that describe the reference."""
    fields = {name: row[name] for name in ("id", "dataset", "label", "formula", "name", "citation", "doi")}
    return fields | {"kind": kinds[row["dataset"]]}
