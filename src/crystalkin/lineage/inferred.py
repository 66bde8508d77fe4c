"""The parents that the phases of one system propose, where those join phases that no lower parent joins."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import permutations
from typing import Literal

import numpy as np

from crystalkin.labels.groups import multiplicities
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at, forget_parent, may_join
from crystalkin.lineage.descent import descends, parent_limits, site_for_site
from crystalkin.lineage.family_tree import Node
from crystalkin.lineage.known_mappings import KnownMappings, Step, step_of
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.relation import label_at
from crystalkin.lineage.site_rules import DESCENT, SAME_ELEMENTS

Holders = list[tuple[Node, Node]]
"""The phases that have one signature, each with the parent of its own that has it, or with itself."""


def _shared_parents(made: list[Node], known: KnownMappings) -> Iterator[Holders]:
    """The phases by the signatures that several of them have, from the lowest parent up."""

    def joining(node: Node) -> list[int]:
        return known.answer(f"joining {node.name}", _joining, node.source) or []

    places: dict[tuple[int, bool], list[tuple[Node, int]]] = defaultdict(list)
    for node in made:
        for place, each in enumerate(node.source.signatures):
            if each is not None:
                places[each, node.source.crystal.unlocated_hydrogen].append((node, place))
    tenable = (
        [(node, place) for node, place in holding if not place or place - 1 in joining(node)]
        for holding in places.values()
        if len(dict(holding)) > 1
    )
    shared = [holding for holding in tenable if len(dict(holding)) > 1]
    for holding in sorted(shared, key=lambda each: _height(label_at(each[0][0].source, each[0][1]))):
        yield [(node, Node(node.source, place) if place else node) for node, place in holding]
        for node, place in holding:
            forget_parent(node.source, place - 1)


def _joining(labelled: Labelled) -> list[int]:
    return [position for position in range(len(labelled.parents)) if may_join(labelled, position)]


def _own_step(parent: Node, known: KnownMappings) -> Step | None:
    """The descent of a structure from a parent that it proposes, if its atoms bear that out."""

    def confirm() -> Step | None:
        ancestor = ancestor_at(parent.source, parent.place - 1)
        return step_of(ancestor.mapping if ancestor else None)

    return known.answer(f"ancestor {parent.name}", confirm)


def add_inferred(made: list[Node], known: KnownMappings) -> list[Node]:
    """Link the phases through their idealised parents, and return the parents that are no phase yet."""
    inferred: list[Node] = []
    parents_of: dict[Node, list[Node]] = defaultdict(list)
    for node in made:
        for child in node.children:
            parents_of[child].append(node)
    for holders in _shared_parents(made, known):
        if all(parent.place for _, parent in holders) and _joined(dict(holders), holders[0][1].label):
            continue
        for parent, children in _geometries(holders, known):
            if parent.members or not _joined(children, parent.label):
                for child, step in children.items():
                    parent.adopt(child, step)
                if not parent.members:
                    _place(parent, parents_of, known)
                    inferred.append(parent)
                for child in children.keys() & parent.children.keys():
                    parents_of[child].append(parent)
    return inferred


@lru_cache(maxsize=4096)
def _height(label: Label) -> tuple[float, float]:
    """Grows from child to parent: symmetry operations for each site, then species for each site."""
    sizes = multiplicities(label.space_group)
    sites = sum(sizes[each.wyckoff] * each.repeats for each in label.orbits)
    species = sum(sizes[each.wyckoff] * each.repeats * len(each.species) for each in label.orbits)
    return round(max(sizes.values()) / sites, 6), round(species / sites, 6)


def _joined(nodes: Collection[Node], label: Label) -> bool:
    """Whether one phase, no higher than this label, is or lies above each of these already."""
    if len(nodes) < 2:
        return True
    first = next(iter(nodes))
    lower = (each for each in first.above | {first} if _height(each.label) <= _height(label))
    return any(all(node is each or node in each.below for node in nodes) for each in lower)


def _geometries(holders: Holders, known: KnownMappings) -> Iterator[tuple[Node, dict[Node, Step]]]:
    """Each geometry among the holders' idealised parents, with its children. The fullest comes first."""

    def vacancies(ours: Node, theirs: Node) -> str | None:
        return known.answer(f"vacancies {ours.name} {theirs.name}", _vacancies, ours, theirs)

    parents: dict[Node, dict[Node, Step]] = {parent: {} for _, parent in holders if not parent.place}
    for child, own in holders:
        if own.place and (step := _own_step(own, known)):
            parent = next((each for each in parents if vacancies(own, each) == "equal"), own)
            parents.setdefault(parent, {}).setdefault(child, step)
    full = {parent: int(parent.cell.full.sum()) for parent in parents}
    for fuller, emptier in permutations(parents, 2):  # Vacancies in a parent do not bar a full child.
        if full[fuller] > full[emptier] and vacancies(fuller, emptier):
            parents[emptier] = parents[fuller] | parents[emptier]
    yield from sorted(parents.items(), key=lambda item: -full[item[0]])


def _vacancies(ours: Node, theirs: Node) -> Literal["equal", "fewer"] | None:
    """How one idealised parent's partly empty sites compare with another's, if it has none beyond those."""
    mapping = site_for_site(ours.cell, theirs.cell, SAME_ELEMENTS)
    if mapping is None:
        return None
    flags = mapping.child.full, mapping.parent.full[mapping.sites]
    our_full, their_full = flags if mapping.child is ours.cell else flags[::-1]
    return None if (their_full & ~our_full).any() else "fewer" if (our_full != their_full).any() else "equal"


def _place(node: Node, parents_of: dict[Node, list[Node]], known: KnownMappings) -> None:
    """Link a new parent to the other parents of its children, where one descends from the other."""
    common: dict[Node, Node] = {}
    for child in node.children:
        common |= {other: child for other in parents_of[child] if other not in common}
    for other, child in common.items():
        if other in node.below or other.cell.crystal.elements != node.cell.crystal.elements:
            continue
        for lower, upper in ((other, node), (node, other)):
            multiple = _multiple(lower.children[child], upper.children[child])
            question = f"between {lower.name} {upper.name} {multiple}"
            if multiple and (step := known.answer(question, _step_between, lower, upper, multiple)):
                upper.adopt(lower, step)
                break


def _multiple(lower: Step, upper: Step) -> int:
    """Given one child's steps to two parents, the cell multiple from the first to the second. It is 0 unless
    the first's lattice is a sublattice of the second's, and its index divides the second's."""
    indices = [step["evidence"]["subgroup_index"] for step in (lower, upper)]
    if None in indices or indices[1] % indices[0]:
        return 0
    matrix = np.linalg.solve(lower["matrix"], upper["matrix"])
    return round(abs(np.linalg.det(matrix))) if np.abs(matrix - matrix.round()).max() < 1e-6 else 0


def _step_between(child: Node, parent: Node, multiple: int) -> Step | None:
    """At any volume, since compositions vary widely within a family."""
    mapping = find_mapping(child.cell, parent.cell, DESCENT, parent_limits(child.cell.settings), [multiple])
    return step_of(mapping) if mapping and descends(mapping) else None
