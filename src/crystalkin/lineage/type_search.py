"""A structure's type among those that are known, or the nearest one from which it derives."""

from collections.abc import Callable, Iterator, Sequence
from collections.abc import Mapping as ByKey
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.elements import ELECTRONEGATIVITY, SYMBOLS
from crystalkin.crystal.lattice import Floats
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at
from crystalkin.lineage.descent import is_same
from crystalkin.lineage.frameworks import Framework, framework_of, fuller_sets, wyckoff_set
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mixing import prior
from crystalkin.lineage.type_catalogue import KnownType, Member
from crystalkin.lineage.type_mappings import (
    Alignment,
    Aristotype,
    aristotypes,
    derivative_limits,
    equivalent_settings,
    fitting,
    is_informative,
    lacking_an_orbit,
    type_limits,
)

Catalogue = Callable[[str], ByKey[str, Sequence[KnownType]]]
"""Gives the types of a Wyckoff set by their keys, each as every dataset has it."""

_MEMBERS_TRIED = 16
_EXTRA_ELEMENT = 0.01  # Of equally near members, a pure compound is a better example than an impure mineral.


class Analogue(NamedTuple):
    dataset: str
    member: Member
    mapping: Mapping
    """Of the structure onto it."""


class FoundType(NamedTuple):
    known: Sequence[KnownType]
    subgroup_index: int
    lacks_an_orbit: bool
    analogues: list[Analogue]
    """Chemically nearest first."""

    @property
    def isotype(self) -> bool:
        return self.subgroup_index == 1 and not self.lacks_an_orbit


def wyckoff_sets(labelled: Labelled) -> list[str]:
    """Those whose types `nearest_type` may ask for."""
    labels = [labelled.label, *(each.parent.label for each in aristotypes(labelled))]
    fuller = (name for label in labels for name in fuller_sets(label, labelled.settings))
    return list(dict.fromkeys([*map(wyckoff_set, labels), *fuller]))


def nearest_type(
    labelled: Labelled,
    catalogue: Catalogue,
    itself: Callable[[str, Member], bool],
    wanted: Callable[[Member], bool],
    most: int,
) -> FoundType | None:
    """None if the search ended with nothing. `labelled` is what `simplified` gives.

    A type counts if one of its members in the catalogue bears it out, other than the structure `itself`.
    Up to `most` of the `wanted` members are the analogues.
    """
    settings, cell = labelled.settings, framework_of(labelled)
    close, loose = type_limits(settings), type_limits(settings, between_members=True)
    for index, ideal, known, step in _fits(labelled, catalogue):
        form = ideal.cell if ideal else cell
        onto_leader = ideal.alignment.then(Alignment.of(step)) if ideal else Alignment.of(step)
        mapping = onto_leader.mapping(cell, known[0].leader) if ideal else step
        if index > 1 and not is_informative(mapping):
            continue
        # Beyond the leader's own limits it has the type only if it is that near to a member.
        confirmed, analogues = False, list[Analogue]()
        for dataset, member, setting in islice(_nearest_members(cell, onto_leader, known), _MEMBERS_TRIED):
            if itself(dataset, member) or (confirmed and not wanted(member)):
                continue
            across = setting.then(member.alignment)
            whole = onto_leader.then(across).mapping(cell, member.cell)
            if whole.within(derivative_limits(settings) if index > 1 else loose):
                confirmed = (
                    confirmed
                    or step.within(close)
                    or Alignment.of(step).then(across).mapping(form, member.cell).within(close)
                )
                if wanted(member):
                    analogues.append(Analogue(dataset, member, whole))
            if confirmed and len(analogues) >= most:
                break
        if confirmed:
            return FoundType(known, index, len(form) < len(step.parent), analogues[:most])
    return None


def _fits(
    labelled: Labelled, catalogue: Catalogue
) -> Iterator[tuple[int, Aristotype | None, Sequence[KnownType], Mapping]]:
    """Each candidate with each type that it fits, and its mapping onto the leader. Types with an orbit that
    it leaves empty, as a lacunar apatite does the channel, come last."""
    tried = []
    for index, ideal in candidates(labelled):
        label = ideal.parent.label if ideal else labelled.label
        tried.append((index, ideal, label))
        if types := catalogue(wyckoff_set(label)):
            fits = fitting_types(ideal.cell if ideal else framework_of(labelled), types)
            yield from ((index, ideal, types[key], step) for key, step in fits)
    limits = type_limits(labelled.settings)
    for index, ideal, label in tried:
        fuller = (
            known for name in fuller_sets(label, labelled.settings) for known in catalogue(name).values()
        )
        steps = [
            (known, step)
            for known in fuller
            if (
                step := lacking_an_orbit(
                    ideal.cell if ideal else framework_of(labelled), known[0].leader, limits
                )
            )
        ]
        yield from ((index, ideal, *each) for each in sorted(steps, key=lambda each: round(each[1].cost, 4)))


def fitting_types(cell: Framework, types: ByKey[str, Sequence[KnownType]]) -> list[tuple[str, Mapping]]:
    """The types whose leaders are within the limits between members, the closest first."""
    key = "types", *types
    if key not in cell.derived:
        leaders = ((name, each[0].leader) for name, each in types.items())
        cell.derived[key] = fitting(cell, leaders, type_limits(cell.settings, between_members=True))
    return cell.derived[key]


def candidates(labelled: Labelled) -> Iterator[tuple[int, Aristotype | None]]:
    """The structure's own framework, as None, and those that it proposes, the nearest first.

    One that it misses only by noise is its own too. That comes first if noise has left no other symmetry.
    """
    ideals = aristotypes(labelled)
    noisy = ((1, each) for each in reversed(ideals) if _is_noise(labelled, each))
    own = [(1, None)]
    yield from chain(noisy, own) if labelled.label.space_group <= 2 else chain(own, noisy)
    yield from ((each.index, each) for each in ideals)


def _is_noise(labelled: Labelled, ideal: Aristotype) -> bool:
    """Whether the structure is the `same` as a parent of that group."""
    if ideal.parent.shift > labelled.settings.same_shift:
        return False
    ancestors = (
        ancestor_at(labelled, position)
        for position, parent in enumerate(labelled.parents)
        if parent.method == "displacive"
        and parent.subgroup_index == ideal.index
        and wyckoff_set(parent.label) == ideal.wyckoff_set
    )
    return any(each and is_same(each.mapping) for each in ancestors)


def _nearest_members(
    cell: Framework, onto_leader: Alignment, known: Sequence[KnownType]
) -> Iterator[tuple[str, Member, Alignment]]:
    """Chemically nearest first, each in the setting where it is nearest."""
    settings, ranked = equivalent_settings(known[0].leader), []
    for each, distances in zip(known, member_distances(cell, onto_leader, known), strict=True):
        least = distances.min(axis=1) + _EXTRA_ELEMENT * each.element_counts
        for place in least.argsort(kind="stable")[:_MEMBERS_TRIED].tolist():
            ranked.append((least[place], each.dataset, place, each, settings[distances[place].argmin()]))
    for _, dataset, place, each, setting in sorted(ranked, key=lambda row: row[:3]):
        yield dataset, each.members[place], setting


def member_distances(cell: Framework, onto_leader: Alignment, known: Sequence[KnownType]) -> list[Floats]:
    """For each dataset, by member and by equivalent setting: how unlike the elements that meet are."""
    leader = known[0].leader
    costs = element_costs(cell, onto_leader, len(leader))
    images = np.array([each.sites for each in equivalent_settings(leader)])
    return [costs[np.arange(len(leader)), each.elements[:, images]].sum(axis=2).round(6) for each in known]


def element_costs(cell: Framework, alignment: Alignment, sites: int) -> Floats:
    """By site of the other framework and by element, how unlike that is to what `cell` has there."""
    by_site = np.zeros((sites, len(cell.crystal.elements)))
    np.add.at(by_site, alignment.sites, cell.crystal.occupancies)
    return by_site @ np.array([unlikeness(element) for element in cell.crystal.elements]) / by_site.sum()


@cache
def unlikeness(element: str) -> Floats:
    """From each element: 0 for itself, and then more the less readily the two share a site. The difference in
    electronegativity orders those that never do."""
    return np.array(
        [
            0
            if other == element
            else 1.2 - prior(element, other) + abs(ELECTRONEGATIVITY[element] - ELECTRONEGATIVITY[other]) / 2
            for other in SYMBOLS
        ]
    )
