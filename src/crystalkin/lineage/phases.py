"""The phases of one chemical system and their descents, as a function of the structures in it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import NamedTuple, TypedDict

from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.descent import link_limits, phase_limits, site_for_site
from crystalkin.lineage.evidence import Evidence
from crystalkin.lineage.family_tree import Node
from crystalkin.lineage.hosts import comparable, lacks_hydrogen
from crystalkin.lineage.inferred import add_inferred
from crystalkin.lineage.known_mappings import KnownMappings, Step, step_of
from crystalkin.lineage.mapping_search import counts_allow, possible_multiples
from crystalkin.lineage.relation import relate
from crystalkin.lineage.site_rules import DESCENT, SAME_SPECIES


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
    step: Step

    @property
    def evidence(self) -> Evidence:
        return Evidence.of_flat(self.step["evidence"])


class Lineage(NamedTuple):
    phases: list[Phase]
    descents: list[Descent]


def link_system(
    members: Mapping[str, Labelled], guest: str | None = None, known: KnownMappings | None = None
) -> Lineage:
    """Group the structures of one system into phases, and link those.

    The first entry of each phase stands for it at first. Then the relation is asked of all the entries that
    this has left in different families, so that any two which are related end in one. Entries are ordered by
    their content, but `guest` comes last. What is `known` saves time, and changes nothing.
    If its turn ends first, this raises `Unfinished`.
    """
    known = known or KnownMappings()
    made = _phases(members, guest, known)
    known.settle()
    nodes = list(made)
    if len(made) > 1:
        _add_descents(made, known)
        known.settle()
        nodes += add_inferred(made, known)
        known.settle()
        nodes += _join_families(nodes, members, known)
        known.settle()

    keys = {node: _key(made[0].source.system, node) for node in nodes}
    phases = [Phase(keys[node], node.label, tuple(sorted(node.members)), node.cell.crystal) for node in nodes]
    descents = [
        Descent(keys[child], keys[parent], direct, step)
        for parent in nodes
        for child, step, direct in parent.edges()
    ]
    return Lineage(phases, descents)


def _key(system: str, node: Node) -> str:
    """From the geometry alone, so that renaming an entry changes no key."""
    return f"{system}:{hashlib.blake2b(node.name.encode(), digest_size=8).hexdigest()}"


def _order(members: Mapping[str, Labelled], guest: str | None) -> list[str]:
    return sorted(
        members, key=lambda key: (key == guest, bool(members[key].ignored_elements), members[key].rank, key)
    )


def _phases(members: Mapping[str, Labelled], guest: str | None, known: KnownMappings) -> list[Node]:
    alike: dict[tuple[int | None, bool, bool], dict[str, Labelled]] = defaultdict(dict)
    for key in _order(members, guest):
        entry = members[key]
        alike[entry.signatures[0], entry.crystal.unlocated_hydrogen, lacks_hydrogen(entry)][key] = entry
    groups = (keys for entries in alike.values() for keys in _group(entries, known))
    return [Node(members[keys[0]], members=keys) for keys in groups]


def _group(alike: Mapping[str, Labelled], known: KnownMappings) -> list[list[str]]:
    """Entries of one label are one phase when a chain of close mappings joins them (single linkage)."""
    phases: list[list[str]] = []
    place = {key: number for number, key in enumerate(alike)}
    for key, entry in alike.items():
        joined = [key]
        for phase in list(phases):
            if any(_one_phase(entry, alike[other], known) for other in phase):
                phases.remove(phase)
                joined += phase
        phases.append(sorted(joined, key=place.__getitem__))
    return sorted(phases, key=lambda keys: place[keys[0]])


def _one_phase(first: Labelled, second: Labelled, known: KnownMappings) -> bool:
    ours, theirs = first.cell, second.cell
    if len(ours) != len(theirs) or not possible_multiples(
        ours, theirs, SAME_SPECIES, phase_limits(first.settings)
    ):
        return False
    question = f"phase {first.fingerprint} {second.fingerprint}"
    return bool(known.answer(question, lambda: site_for_site(ours, theirs, SAME_SPECIES) is not None))


def _candidates(made: list[Node]) -> Iterator[tuple[Node, Node]]:
    """The pairs of which one might descend from the other, by their groups, sites and cell edges.

    Phases with one space group and the same sites are looked at together, and are no steps to each other.
    Where hydrogen is not located, other cells are compared than these, so all pairs count.
    """
    alike: dict[object, list[Node]] = defaultdict(list)
    for node in made:
        cell = node.cell
        alike[
            cell.space_group, cell.kinds, tuple(cell.crystal.amounts), cell.crystal.unlocated_hydrogen
        ].append(node)
    limits = link_limits(made[0].cell.settings)
    for ours, theirs in combinations(alike.values(), 2):
        a, b = ours[0].cell, theirs[0].cell
        if a.crystal.unlocated_hydrogen or b.crystal.unlocated_hydrogen:
            yield from product(ours, theirs)
            continue
        up, down = counts_allow(a, b, DESCENT), counts_allow(b, a, DESCENT)
        for first, second in product(ours, theirs) if up or down else ():
            if (up and possible_multiples(first.cell, second.cell, DESCENT, limits)) or (
                down and possible_multiples(second.cell, first.cell, DESCENT, limits)
            ):
                yield first, second


def _add_descents(made: list[Node], known: KnownMappings) -> None:
    for first, second in _candidates(made):
        if steps := known.answer(f"descent {first.name} {second.name}", _descents, first, second):
            for child, parent, step in zip((first, second), (second, first), steps, strict=True):
                if step:
                    parent.adopt(child, step)


def _descents(first: Node, second: Node) -> list[Step | None]:
    """That of the first from the second, and that of the second from the first."""
    found = relate(first.source, second.source, descent_only=True)
    return list(map(step_of, found.steps)) if found else []


def _join_families(nodes: list[Node], members: Mapping[str, Labelled], known: KnownMappings) -> list[Node]:
    """Draw one relationship between any two families that have one. Returns the parents that this adds."""
    from networkx.utils import UnionFind

    joined, named = UnionFind(nodes), {node.name: node for node in nodes}
    for node in nodes:
        joined.union(node, *node.children)
    families: dict[Node, list[tuple[Node, Labelled]]] = defaultdict(list)
    for node in nodes:
        families[joined[node]] += [(node, members[key]) for key in node.members]
    for (one, ours), (other, theirs) in combinations(families.items(), 2):
        for (first, a), (second, b) in product(ours, theirs) if joined[one] != joined[other] else ():
            if found := known.answer(f"related {a.fingerprint} {b.fingerprint}", _bridge, a, b):
                _draw(found, (first, second), (a, b), named)
                joined.union(first, second)
                break
    return list(named.values())[len(nodes) :]


class _Bridge(TypedDict):
    """A relationship of two entries, as plain data."""

    steps: list[Step | None]
    side: int
    place: int
    """Of their parent, in the `signatures` of the entry on that side."""


def _bridge(first: Labelled, second: Labelled) -> _Bridge | None:
    if (found := relate(first, second)) is None:
        return None
    source, place = found.parent_source
    return _Bridge(steps=list(map(step_of, found.steps)), side=int(source is found.reference), place=place)


def _draw(
    found: _Bridge, phases: tuple[Node, Node], entries: tuple[Labelled, Labelled], named: dict[str, Node]
) -> None:
    steps = dict(zip(phases, found["steps"], strict=True))
    parent = next((node for node, step in steps.items() if step is None), None)
    if parent is None:
        compared = comparable(*entries) or entries
        new = Node(compared[found["side"]], found["place"])
        parent = named.setdefault(new.name, new)
    for node, step in steps.items():
        if step:
            parent.adopt(node, step)
