"""How two specimens of one chemical system are related, by the atoms."""

from typing import Literal, NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at
from crystalkin.lineage.descent import (
    descends,
    link_limits,
    map_into_larger,
    map_onto,
    one_framework,
    one_parent,
)
from crystalkin.lineage.mapping import Limits, Mapping

Direction = Literal["query_from_reference", "reference_from_query", "shared_parent"]


class Tie(NamedTuple):
    direction: Direction
    via: Label
    mapping: Mapping
    """For a shared parent, that of the query onto it."""
    is_parent: bool = False
    """The reference is a parent of the query."""


def tie_to_parent(query: Labelled, reference: Labelled, limits: Limits, settings: Settings) -> Tie | None:
    mapping = map_onto(query.cell, reference.cell, limits)
    return Tie("query_from_reference", reference.label, mapping, descends(mapping)) if mapping else None


def other_tie(
    query: Labelled, reference: Labelled, down: Tie | None, limits: Limits, settings: Settings
) -> Tie | None:
    """The best tie when the reference is no parent, given what `tie_to_parent` found: a descent the other
    way, then a shared parent, then a common framework alone."""
    if down and down.mapping.index:
        up = None if query.crystal.ordered else tie_to_parent(reference, query, limits, settings)
        return Tie("reference_from_query", query.label, up.mapping) if up and up.is_parent else down
    up = tie_to_parent(reference, query, limits, settings)
    up = up and Tie("reference_from_query", query.label, up.mapping)
    if up and up.mapping.index:
        return up
    if tie := shared_parent(query, reference, settings) or down or up:
        return tie
    ours, theirs = query.cell, reference.cell
    if not reference.crystal.ordered and (mapping := map_into_larger(ours, theirs, limits)):
        return Tie("reference_from_query", reference.label, mapping)
    if not query.crystal.ordered and (mapping := map_into_larger(theirs, ours, limits)):
        return Tie("query_from_reference", query.label, mapping)
    return None


def shared_positions(query: Labelled, reference: Labelled) -> list[tuple[int, int]]:
    """The positions in both `signatures` that agree: 0 for the own label, then the parents'."""
    common = {*query.signatures} & {*reference.signatures} - {None}
    if not common:
        return []
    theirs: dict[int | None, list[int]] = {}
    for position, each in enumerate(reference.signatures):
        theirs.setdefault(each, []).append(position)
    return [
        (i, j) for i, each in enumerate(query.signatures) if each in common for j in theirs[each] if i or j
    ]


def shared_parent(query: Labelled, reference: Labelled, settings: Settings) -> Tie | None:
    """The nearest parent whose two idealised structures agree. One of them may be the structure itself."""

    def nearness(positions: tuple[int, int]) -> tuple[int, int]:
        mixing = max(len(orbit.species) for orbit in _label(query, positions[0]).orbits)
        return mixing, _index(query, positions[0])

    same_sites = None
    for i, j in sorted(shared_positions(query, reference), key=nearness):
        if _index(query, i) <= 1 and _index(reference, j) <= 1:
            # Many masks change no geometry. One look at the bare sites rules them all out.
            if same_sites is None:
                same_sites = one_framework(query.cell, reference.cell)
            if not same_sites:
                continue
        ours = ancestor_at(query, i - 1) if i else None
        theirs = ancestor_at(reference, j - 1) if j and (ours or not i) else None
        if (i and not ours) or (j and not theirs):
            continue
        our_cell = ours.cell if ours else query.cell
        their_cell = theirs.cell if theirs else reference.cell
        if matched := one_parent(our_cell, their_cell):
            # The parent of both is the one with more vacancies.
            fuller = int(our_cell.full.sum()) - int(their_cell.full.sum())
            via = _label(reference, j) if fuller > 0 else _label(query, i)
            if ours:
                return Tie(
                    "shared_parent" if theirs or fuller < 0 else "query_from_reference", via, ours.mapping
                )
            if theirs and fuller <= 0:
                return Tie("reference_from_query", via, theirs.mapping)
            return Tie("shared_parent", via, map_onto(our_cell, their_cell, link_limits(settings)) or matched)
    return None


def _label(specimen: Labelled, position: int) -> Label:
    return specimen.parents[position - 1].label if position else specimen.label


def _index(specimen: Labelled, position: int) -> int:
    """0 for the structure itself."""
    return specimen.parents[position - 1].subgroup_index or 0 if position else 0
