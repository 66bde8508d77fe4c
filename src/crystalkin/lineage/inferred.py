"""The parents that the phases of one system propose, where those join phases that no lower parent joins."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import permutations
from typing import Literal

from crystalkin.labels.groups import multiplicities
from crystalkin.labels.label import Label
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.ancestors import ancestor_at, is_tenable
from crystalkin.lineage.descent import descends, parent_limits, site_for_site
from crystalkin.lineage.family_tree import Node
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.relation import label_at
from crystalkin.lineage.site_rules import DESCENT, SAME_ELEMENTS

Holders = list[tuple[Node, int]]
"""The phases that have one signature, each with its place in their `signatures`."""


def add_inferred(made: list[Node]) -> list[Node]:
    """Link the phases through their idealised parents, and return the parents that are no phase yet."""
    holders: dict[tuple[int, bool], Holders] = defaultdict(list)
    for node in made:
        for place, each in enumerate(node.source.signatures):
            if each is not None:
                holders[each, node.source.crystal.unlocated_hydrogen].append((node, place))
    shared = [each for each in holders.values() if len({node for node, _ in each}) > 1]
    inferred: list[Node] = []
    for holding in sorted(shared, key=lambda each: _height(_label(each))):
        holding = [
            (node, place) for node, place in holding if not place or is_tenable(node.source, place - 1)
        ]
        if not holding or (all(place for _, place in holding) and _joined(dict(holding), _label(holding))):
            continue
        for parent, children in _parents(holding):
            if parent.members or not _joined(children, parent.label):
                for child, mapping in children.items():
                    parent.adopt(child, mapping)
                if not parent.members:
                    _place(parent, [*made, *inferred])
                    inferred.append(parent)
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
    common = set.intersection(*(node.above | {node} for node in nodes))
    return len(nodes) == 1 or any(_height(each.label) <= _height(label) for each in common)


def _label(holding: Holders) -> Label:
    return label_at(holding[0][0].source, holding[0][1])


def _parents(holding: Holders) -> Iterator[tuple[Node, dict[Node, Mapping]]]:
    """Each geometry among the holders' idealised parents, with its children."""
    parents: dict[Node, dict[Node, Mapping]] = {node: {} for node, place in holding if not place}
    for child, place in holding:
        if ancestor := place and ancestor_at(child.source, place - 1):
            parent = next((each for each in parents if _vacancies(ancestor.cell, each.cell) == "equal"), None)
            parent = parent or Node(ancestor.parent.label, ancestor.cell, child.source)
            parents.setdefault(parent, {}).setdefault(child, ancestor.mapping)
    for full, emptier in permutations(parents, 2):  # Vacancies in a parent do not bar a full child.
        if full.cell.full.sum() > emptier.cell.full.sum() and _vacancies(full.cell, emptier.cell):
            parents[emptier] = parents[full] | parents[emptier]
    yield from sorted(parents.items(), key=lambda item: -int(item[0].cell.full.sum()))


def _vacancies(ours: PrimitiveCell, theirs: PrimitiveCell) -> Literal["equal", "fewer"] | None:
    """How one idealised parent's partly empty sites compare with another's, if it has none beyond those."""
    mapping = site_for_site(ours, theirs, SAME_ELEMENTS)
    if mapping is None:
        return None
    flags = mapping.child.full, mapping.parent.full[mapping.sites]
    our_full, their_full = flags if mapping.child is ours else flags[::-1]
    return None if (their_full & ~our_full).any() else "fewer" if (our_full != their_full).any() else "equal"


def _place(node: Node, others: list[Node]) -> None:
    """Link a new parent to the phases that share a descendant with it, where one descends from the other.
    Compositions vary widely within a family, and so may the volumes."""
    settings = node.cell.settings
    limits = parent_limits(settings)._replace(volume_ratio=settings.max_volume_ratio**2)
    for other in others:
        if node.below.isdisjoint(other.below) or other.cell.crystal.elements != node.cell.crystal.elements:
            continue
        for child, parent in ((other, node), (node, other)) if other not in node.below else ():
            mapping = find_mapping(child.cell, parent.cell, DESCENT, limits)
            if mapping and descends(mapping):
                parent.adopt(child, mapping)
                break
