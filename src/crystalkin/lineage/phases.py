"""The phases of one chemical system and their descents, as a function of the structures in it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from collections.abc import Mapping as Table
from dataclasses import dataclass, field
from itertools import permutations
from typing import Literal, NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.ancestors import ancestor_at
from crystalkin.lineage.descent import descends, link_limits, map_onto, one_parent, one_phase, parent_limits
from crystalkin.lineage.evidence import Evidence, evidence_of
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.mapping import Mapping


class Phase(NamedTuple):
    """One label with one geometry."""

    key: str
    label: Label
    members: tuple[str, ...]
    """Empty for a parent that is only inferred."""
    crystal: Crystal


class Descent(NamedTuple):
    child: str
    parent: str
    direct: bool
    """No other phase lies between the two."""
    evidence: Evidence


class Lineage(NamedTuple):
    phases: list[Phase]
    descents: list[Descent]


@dataclass(eq=False)
class _Node:
    label: Label
    framework: PrimitiveCell
    first: str
    """The entry that gave it its geometry."""
    specimen: Labelled | None = None
    members: list[str] = field(default_factory=list)
    children: dict["_Node", Mapping] = field(default_factory=dict)
    below: set["_Node"] = field(default_factory=set)
    """All its descendants."""


def link_system(members: Table[str, Labelled], settings: Settings) -> Lineage:
    """Group the specimens of one system into phases, and link those."""
    if len(members) == 1:
        ((key, only),) = members.items()
        return Lineage([Phase(_key(only.system, only.label, key), only.label, (key,), only.crystal)], [])
    made = _group(members, settings)
    nodes = list(made)
    for child, parent in permutations(made, 2):
        pair = child.specimen and parent.specimen and comparable(child.specimen, parent.specimen, settings)
        mapping = pair and map_onto(pair[0].cell, pair[1].cell, link_limits(settings))
        if mapping and descends(mapping):
            _link(nodes, child, parent, mapping)
    for parent, children in _inferred(made, settings):
        nodes += [parent] * (parent not in made)
        for child, mapping in children.items():
            _link(nodes, child, parent, mapping)
    nodes = _prune_and_order(nodes, settings)

    system = next(iter(members.values())).system
    keys = {node: _key(system, node.label, node.first) for node in nodes}
    phases = [Phase(keys[node], node.label, tuple(node.members), node.framework.crystal) for node in nodes]
    descents = []
    for parent in nodes:
        indirect = set().union(*(child.below for child in parent.children))
        for child, mapping in parent.children.items():
            descents.append(Descent(keys[child], keys[parent], child not in indirect, evidence_of(mapping)))
    return Lineage(phases, descents)


def _key(system: str, label: Label, first: str) -> str:
    return f"{system}:{hashlib.blake2b(f'{label} {first}'.encode(), digest_size=8).hexdigest()}"


def _group(members: Table[str, Labelled], settings: Settings) -> list[_Node]:
    """Each entry joins the first phase that it matches. Those without traces go first."""
    kinds: dict[tuple[int | None, bool], list[_Node]] = defaultdict(list)
    for key, specimen in sorted(members.items(), key=lambda item: (bool(item[1].ignored_elements), item[0])):
        framework = specimen.cell
        alike = kinds[specimen.signatures[0], specimen.crystal.unlocated_hydrogen]
        node = next((node for node in alike if one_phase(framework, node.framework)), None)
        if node is None:
            alike.append(node := _Node(specimen.label, framework, key, specimen))
        node.members.append(key)
    return [node for alike in kinds.values() for node in alike]


def _vacancies(ours: PrimitiveCell, theirs: PrimitiveCell) -> Literal["equal", "fewer"] | None:
    """How one idealised parent's partly empty sites compare with another's, if it has none beyond those."""
    mapping = one_parent(ours, theirs)
    if mapping is None:
        return None
    large, small = mapping.large.full, mapping.small.full[mapping.sites]
    our_full, their_full = (large, small) if mapping.large is ours else (small, large)
    return None if (their_full & ~our_full).any() else "fewer" if (our_full != their_full).any() else "equal"


def _link(nodes: list[_Node], child: _Node, parent: _Node, mapping: Mapping) -> None:
    """Add an edge, unless it is there or would close a cycle."""
    if child is parent or child in parent.children or parent in child.below:
        return
    parent.children[child] = mapping
    if child not in parent.below:
        for node in nodes:
            if node is parent or parent in node.below:
                node.below |= child.below | {child}


def _inferred(made: list[_Node], settings: Settings) -> Iterator[tuple[_Node, dict[_Node, Mapping]]]:
    """Each idealised parent that is a made phase or joins two, with its children."""
    holders: dict[tuple[int, bool], list[tuple[_Node, Labelled, int]]] = defaultdict(list)
    for node in made:
        assert node.specimen
        for position, each in enumerate(node.specimen.signatures):
            if each is not None:
                holders[each, node.specimen.crystal.unlocated_hydrogen].append(
                    (node, node.specimen, position)
                )
    for holding in holders.values():
        if len({node for node, _, _ in holding}) < 2:
            continue
        parents: dict[_Node, dict[_Node, Mapping]] = {
            node: {} for node, _, position in holding if not position
        }
        for child, specimen, position in holding:
            if ancestor := position and ancestor_at(specimen, position - 1):
                ideal = ancestor.cell
                parent = next(
                    (each for each in parents if _vacancies(ideal, each.framework) == "equal"), None
                )
                parent = parent or _Node(ancestor.parent.label, ideal, child.first)
                parents.setdefault(parent, {}).setdefault(child, ancestor.mapping)
        for full, emptier in permutations(parents, 2):  # Vacancies in a parent do not bar a full child.
            if full.framework.full.sum() > emptier.framework.full.sum() and _vacancies(
                full.framework, emptier.framework
            ):
                parents[emptier] = parents[full] | parents[emptier]
        yield from (
            (node, children) for node, children in parents.items() if node.members or len(children) > 1
        )


def _prune_and_order(nodes: list[_Node], settings: Settings) -> list[_Node]:
    """Put inferred parents above the phases that descend from them, and drop each that joins nothing
    which a lower phase does not join already."""
    kept = [node for node in nodes if node.members]
    limits = parent_limits(settings)._replace(volume_ratio=2 * settings.max_volume_ratio)
    inferred = [node for node in nodes if not node.members]
    for node in sorted(inferred, key=_height):
        joined = {each for each in node.below if each.members}
        if any(joined <= lower.below | {lower} for lower in kept if _height(lower) <= _height(node)):
            continue
        kept.append(node)
        for other in kept[:-1]:
            if not node.below.isdisjoint(other.below):
                for child, parent in ((other, node), (node, other)):
                    alike = child.framework.crystal.elements == parent.framework.crystal.elements
                    mapping = map_onto(child.framework, parent.framework, limits) if alike else None
                    if mapping and descends(mapping):
                        _link(kept, child, parent, mapping)
                        break
    return kept


def _height(node: _Node) -> tuple[float, float]:
    """Grows from child to parent: symmetry operations for each atom, then elements for each site."""
    framework = node.framework
    mixing = sum(held.bit_count() * count for (held, _), count in framework.kinds.items()) / len(framework)
    return round(len(framework.operations[0]) / len(framework), 6), round(mixing, 6)
