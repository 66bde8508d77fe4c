"""The phases of one chemical system and their descents, as a function of the structures in it."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.descent import site_for_site
from crystalkin.lineage.evidence import Evidence, evidence_of
from crystalkin.lineage.family_tree import Node
from crystalkin.lineage.hosts import lacks_hydrogen
from crystalkin.lineage.inferred import add_inferred
from crystalkin.lineage.relation import Relationship, relate
from crystalkin.lineage.site_rules import SAME_SPECIES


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


def link_system(members: Mapping[str, Labelled], guest: str | None = None) -> Lineage:
    """Group the structures of one system into phases, and link those.

    The first entry of each phase stands for it at first. Then the relation is asked of all the entries that
    this has left in different families, so that any two which are related end in one. Entries are
    ordered by their content, but `guest` comes last.
    """
    order = sorted(members, key=lambda k: (k == guest, bool(members[k].ignored_elements), members[k].rank, k))
    made = _group({key: members[key] for key in order})
    for first, second in combinations(made, 2):
        if found := relate(first.source, second.source, descent_only=True):
            _add(found, first, second)
    nodes = list(made)
    if len(made) > 1:
        nodes += add_inferred(made)
        nodes += _join_families(nodes, members)

    keys: dict[Node, str] = {}
    for node in nodes:
        keys[node] = _key(node, keys)
    phases = [Phase(keys[node], node.label, tuple(sorted(node.members)), node.cell.crystal) for node in nodes]
    descents = [
        Descent(keys[child], keys[parent], direct, evidence_of(mapping))
        for parent in nodes
        for child, mapping, direct in parent.edges()
    ]
    return Lineage(phases, descents)


def _key(node: Node, taken: Mapping[Node, str]) -> str:
    """From the geometry alone, so that renaming an entry changes no key."""
    twins = sum(other.source is node.source and other.label == node.label for other in taken)
    content = f"{node.label} {twins}".encode() + node.source.rank[2]
    return f"{node.source.system}:{hashlib.blake2b(content, digest_size=8).hexdigest()}"


def _group(members: Mapping[str, Labelled]) -> list[Node]:
    """Entries of one label are one phase when a chain of close mappings joins them (single linkage)."""
    alike: dict[tuple[int | None, bool, bool], list[list[str]]] = defaultdict(list)
    place = {key: number for number, key in enumerate(members)}
    for key, entry in members.items():
        phases, joined = (
            alike[entry.signatures[0], entry.crystal.unlocated_hydrogen, lacks_hydrogen(entry)],
            [key],
        )
        for phase in list(phases):
            if any(_one_phase(entry, members[other]) for other in phase):
                phases.remove(phase)
                joined += phase
        phases.append(sorted(joined, key=place.__getitem__))
    found = sorted((phase for phases in alike.values() for phase in phases), key=lambda keys: place[keys[0]])
    return [Node(members[keys[0]].label, members[keys[0]].cell, members[keys[0]], keys) for keys in found]


def _one_phase(first: Labelled, second: Labelled) -> bool:
    smaller, larger = sorted((first.cell.volume, second.cell.volume))
    alike = larger <= smaller * first.settings.max_volume_ratio
    return alike and site_for_site(first.cell, second.cell, SAME_SPECIES) is not None


def _add(found: Relationship, query: Node, reference: Node) -> list[Node]:
    """Draw a relationship between two phases. Returns their common parent, if that is a new node."""
    sides = list(zip((query, reference), found.steps, strict=True))
    parent = next((node for node, step in sides if step is None), None)
    new = [] if parent else [Node(found.via, found.parent_cell, query.source)]
    for node, step in sides:
        if step:
            (parent or new[0]).adopt(node, step)
    return new


def _join_families(nodes: list[Node], members: Mapping[str, Labelled]) -> list[Node]:
    from networkx.utils import UnionFind

    families, added = UnionFind(nodes), []
    for node in nodes:
        families.union(node, *node.children)
    for first, second in combinations([node for node in nodes if node.members], 2):
        if families[first] != families[second]:
            pairs = (relate(members[a], members[b]) for a in first.members for b in second.members)
            if found := next(filter(None, pairs), None):
                added += _add(found, first, second)
                families.union(first, second)
    return added


def families_among(forms: list[Labelled]) -> list[int]:
    """For each structure of one system, a number that it shares with all those that relations join it to."""
    from networkx.utils import UnionFind

    families = UnionFind(range(len(forms)))
    for i, j in combinations(range(len(forms)), 2):
        if families[i] != families[j] and relate(forms[i], forms[j]):
            families.union(i, j)
    return [families[i] for i in range(len(forms))]
