"""A query's relatives among the references of its chemical system, and the verdict that they give."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple, get_args

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.groups import without_hand
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.descent import link_limits, same_phase
from crystalkin.lineage.evidence import Evidence, evidence_of
from crystalkin.lineage.hosts import comparable
from crystalkin.lineage.kinship import Direction, Tie, other_tie, tie_to_parent
from crystalkin.lineage.verdicts import Relation, Verdict, verdict_of

_SPREAD = 1.35
"""Entries of one phase differ. Each is tried if the first misses the limits by less than this factor."""

_evidence_of = lru_cache(maxsize=64)(evidence_of)  # The entries of one phase share a mapping.


class System(NamedTuple):
    """The references of one chemical system."""

    phases: Mapping[str, Mapping[str, Labelled]]
    """Each phase's entries, by key."""
    parents: Mapping[str, Collection[str]]
    """The phases that each phase descends from."""


@dataclass(frozen=True, eq=False)
class Relative:
    key: str
    relation: Relation
    polymorph: bool
    ignored_elements: tuple[str, ...]
    composition_distance: float
    tie: Tie

    @property
    def via(self) -> Label:
        return self.tie.via

    @property
    def descent(self) -> Direction:
        return self.tie.direction

    @cached_property
    def evidence(self) -> Evidence:
        return _evidence_of(self.tie.mapping)

    @property
    def rank(self) -> tuple[float | str, ...]:
        mapping = self.tie.mapping
        return (
            get_args(Relation).index(self.relation),
            len(self.ignored_elements),
            round(self.composition_distance, 3),
            self.descent == "shared_parent",
            round(mapping.cost, 3),
            mapping.index or math.inf,
            round(abs(math.log(mapping.large.volume / mapping.small.volume / mapping.multiple)), 5),
            self.key,
        )


class Summary(NamedTuple):
    verdict: Verdict
    disordered: bool
    """There is a disordered parent or relative."""
    ordered: bool
    """There is an ordered relative."""


def relatives(query: Sequence[Labelled], systems: Mapping[str, System], settings: Settings) -> list[Relative]:
    """One for each related reference, the best first."""
    best: dict[str, Relative] = {}
    for relative in sorted(_Search(query, systems, settings).run(), key=lambda relative: relative.rank):
        best.setdefault(relative.key, relative)
    return list(best.values())


def summary(query: Sequence[Labelled], systems: Mapping[str, System], settings: Settings) -> Summary:
    """What `relatives` and `verdict` would say, without looking for more of a kind than one."""
    if len(query) == 1:
        found = list(_Search(query, systems, settings).run(one_of_a_kind=True))
    else:  # With and without its traces a reference may relate in two ways, of which the better counts.
        found = relatives(query, systems, settings)
    kinds = {relative.relation for relative in found}
    references = sum(bool(systems[each.system].phases) for each in query if each.system in systems)
    disordered = bool(kinds & {"disordered_parent", "disordered_relative"})
    return Summary(verdict(found, references, settings), disordered, "ordered_relative" in kinds)


def verdict(found: Sequence[Relative], references: int, settings: Settings) -> Verdict:
    """A parent whose composition is far from the query's counts as a relative."""
    limit = settings.ordering_composition
    relations: set[Relation] = {
        "disordered_relative"
        if each.relation == "disordered_parent" and each.composition_distance > limit
        else each.relation
        for each in found
    }
    return verdict_of(relations, references)


class _Entry(NamedTuple):
    """A reference beside the query, both in the form in which they compare."""

    key: str
    query: Labelled
    reference: Labelled
    ignored: tuple[str, ...]

    @property
    def distance(self) -> float:
        return composition_distance(self.query.crystal.fractions, self.reference.crystal.fractions)

    def relative(self, tie: Tie, same: bool = False) -> Relative:
        ordered, distance = self.reference.crystal.ordered, round(self.distance, 6)
        kin: Relation = "disordered_parent" if tie.is_parent else "disordered_relative"
        polymorph = not same and ordered and self.query.crystal.ordered and distance == 0
        return Relative(
            self.key,
            "same" if same else "ordered_relative" if ordered else kin,
            polymorph,
            self.ignored,
            distance,
            tie,
        )


class _Search:
    def __init__(self, query: Sequence[Labelled], systems: Mapping[str, System], settings: Settings) -> None:
        self.settings, self.limits = settings, link_limits(settings)
        self.views = [
            (specimen, systems[specimen.system]) for specimen in query if specimen.system in systems
        ]

    def run(self, one_of_a_kind: bool = False) -> Iterator[Relative]:
        for specimen, system in self.views:
            phases = {
                key: found
                for key, members in system.phases.items()
                if (found := self._entries(specimen, members))
            }
            same = self._same(phases)
            yield from same.values()
            parents: dict[str, Tie] = {}
            unsettled = []
            seen: set[bool] = set()  # Whether ordered, for each kind of reference that is a relative.
            for key, entries in phases.items():
                for group, down in self._descents(entries):
                    rest = [entry for entry in group if entry.key not in same]
                    if down and down.is_parent:
                        parents.setdefault(key, down)
                        seen.update(entry.reference.crystal.ordered for entry in rest)
                        yield from (entry.relative(down) for entry in rest)
                    elif rest:
                        unsettled.append((key, rest, down))
            for key, rest, down in unsettled:
                first = rest[0]
                if one_of_a_kind and first.reference.crystal.ordered in seen:
                    continue
                tie = other_tie(first.query, first.reference, down, self.limits, self.settings)
                if not tie or tie.direction == "shared_parent":  # A parent that has been made says more.
                    made = (parents[each] for each in sorted(system.parents.get(key, ())) if each in parents)
                    if nearest := min(made, key=lambda each: each.mapping.index or 0, default=None):
                        tie = Tie("shared_parent", nearest.via, nearest.mapping)
                if tie:
                    seen.add(first.reference.crystal.ordered)
                    yield from (entry.relative(tie) for entry in rest)

    def _entries(self, query: Labelled, members: Mapping[str, Labelled]) -> list[_Entry]:
        entries = []
        for key, member in sorted(
            members.items(), key=lambda item: (bool(item[1].ignored_elements), item[0])
        ):
            if pair := comparable(query, member, self.settings):
                ignored = {*query.ignored_elements, *member.ignored_elements}
                entries.append(_Entry(key, *pair, tuple(sorted(ignored))))
        return entries

    def _descents(self, entries: list[_Entry]) -> Iterator[tuple[list[_Entry], Tie | None]]:
        """The query's mapping onto a phase: one for all its entries, unless that is a near miss."""
        limits, first = self.limits, entries[0]
        down = (
            tie_to_parent(first.query, first.reference, limits, self.settings) if len(entries) == 1 else None
        )
        if len(entries) > 1:
            wide = limits._replace(shift=limits.shift * _SPREAD, strain=limits.strain * _SPREAD)
            down = tie_to_parent(first.query, first.reference, wide, self.settings)
        if down and not down.mapping.within(limits):
            for entry in entries:
                yield [entry], tie_to_parent(entry.query, entry.reference, limits, self.settings)
        else:
            yield entries, down

    def _same(self, phases: Mapping[str, list[_Entry]]) -> dict[str, Relative]:
        """The entries that are the query's phase. Where several space groups are near, the nearest wins."""
        settings, found = self.settings, []
        for entries in phases.values():
            near = [entry for entry in entries if entry.distance <= 2 * settings.same_occupancy]
            mapped = {e.key: same_phase(e.query.cell, e.reference.cell) for e in near}
            closest = min(filter(None, mapped.values()), key=lambda mapping: mapping.cost, default=None)
            for entry in near if closest else ():
                if mapping := mapped[entry.key] or (closest if entry.reference.crystal.ordered else None):
                    found.append(
                        (entry, mapping, (without_hand(entry.reference.label.space_group), mapping.multiple))
                    )
        if not found:
            return {}
        _, _, winner = min(found, key=lambda item: (round(item[1].cost, 4), item[1].index))
        return {
            entry.key: entry.relative(Tie("query_from_reference", entry.reference.label, mapping), same=True)
            for entry, mapping, group in found
            if group == winner
        }
