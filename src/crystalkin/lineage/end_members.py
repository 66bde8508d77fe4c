"""End members: known phases with fewer elements, on whose sites a structure has like elements."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain, combinations

import numpy as np

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import system_of
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.masks import members
from crystalkin.labels.primitive import SiteKind
from crystalkin.lineage.descent import overlay_limits, phase_limits
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.mixing import are_alike, prior
from crystalkin.lineage.site_rules import DESCENT, OVERLAY, SiteRule

Elements = tuple[str, ...]


@lru_cache(maxsize=16384)
def like_elements(system: str, settings: Settings) -> dict[str, frozenset[str]]:
    """For each element of a chemical system that has any, the others that it may stand in for there.

    Hydrogen stands in for none, since an entry may hold it without saying where.
    """
    elements = system.split("-")
    alike = {
        a: frozenset(
            b for b in elements if a != b and "H" not in (a, b) and are_alike(a, b, settings, elements)
        )
        for a in elements
    }
    return {element: others for element, others in alike.items() if others}


def may_hold_end_member(smaller: str, system: str, settings: Settings) -> bool:
    """Whether one system is a part of another, and has a like element for each that it lacks."""
    kept, elements, alike = set(smaller.split("-")), set(system.split("-")), like_elements(system, settings)
    return kept < elements and all(not kept.isdisjoint(alike.get(each, ())) for each in elements - kept)


def smaller_systems(system: str, settings: Settings) -> Iterator[str]:
    """Every system that may hold an end member. There are up to 2ⁿ, for n elements that have a like one."""
    elements, alike = set(system.split("-")), like_elements(system, settings)
    dropped = chain.from_iterable(combinations(alike, count) for count in range(1, len(alike)))
    systems = (system_of(elements.difference(each)) for each in dropped)
    return (each for each in systems if may_hold_end_member(each, system, settings))


def map_onto_end_member(query: Labelled, reference: Labelled, system: str) -> Mapping | None:
    """The query as an ordering of the reference, once like elements count as the reference's own. Failing
    that, the two frameworks may coincide closely with either one in the larger cell."""
    settings = query.settings
    if (
        query.crystal.ordered
        and _least_unlikeness(query, reference.crystal.elements, system) > settings.max_unlikeness + 1e-9
    ):
        return None
    descent, overlay, converse = _rules(query.crystal.elements, reference.crystal.elements, system, settings)
    for child, parent, rule, limits in (
        (query, reference, descent, phase_limits(settings)),
        (query, reference, overlay, overlay_limits(settings)),
        (reference, query, converse, overlay_limits(settings)),
    ):
        mapping = find_mapping(child.cell, parent.cell, rule, limits)
        if mapping and _keeps_composition(mapping) and _is_like(mapping, child is query, system):
            return mapping
    return None


def _least_unlikeness(query: Labelled, hosts: Elements, system: str) -> float:
    """The mean that `_is_like` would find if every atom had the site of the element most like it."""
    if (key := ("unlikeness", hosts, system)) not in query.derived:
        among = system.split("-")
        query.derived[key] = sum(
            share * (1 - max(prior(guest, host, among) for host in hosts))
            for guest, share in query.crystal.fractions.items()
        )
    return query.derived[key]


def _keeps_composition(mapping: Mapping) -> bool:
    """Apart from the substitution, the occupancies are near, and full sites are full but for a trace."""
    settings, (present, _) = mapping.child.settings, mapping.fillings
    full = bool(np.all(present[mapping.parent.full] >= 1 - settings.trace))
    return full and mapping.occupancy_distance <= settings.ordering_composition


def _is_like(mapping: Mapping, reference_is_parent: bool, system: str) -> bool:
    """Whether the query's atoms are like enough to those whose sites they have, on average."""
    query = mapping.child if reference_is_parent else mapping.parent
    fractions, among, settings = query.crystal.fractions, system.split("-"), query.settings
    groups = substitution(mapping, reference_is_parent=reference_is_parent)
    unlike = {
        guest: 1 - max(prior(guest, host, among) for host, guests in groups.items() if guest in guests)
        for guest in chain(*groups.values())
    }

    def mean(elements: Collection[str]) -> float:
        return sum(fractions[each] * unlike[each] for each in elements) / sum(
            map(fractions.__getitem__, elements)
        )

    return mean(unlike) <= settings.max_unlikeness and all(
        mean(guests) <= settings.max_site_unlikeness for guests in groups.values() if guests
    )


@lru_cache(maxsize=4096)
def _rules(query: Elements, reference: Elements, system: str, settings: Settings) -> tuple[SiteRule, ...]:
    """The reference's own elements keep to their sites. Each other one may take those of a like element."""
    alike = like_elements(system, settings)
    hosts = [_bits(reference, [each] if each in reference else alike.get(each, ())) for each in query]

    def allows(ours: SiteKind, theirs: SiteKind) -> bool:
        return all(hosts[element] & theirs.held for element in members(ours.major))

    return (
        DESCENT._replace(allows=allows),
        OVERLAY._replace(allows=allows),
        OVERLAY._replace(allows=lambda theirs, ours: allows(ours, theirs)),
    )


def _bits(elements: Elements, chosen: Collection[str]) -> int:
    return sum(1 << column for column, element in enumerate(elements) if element in chosen)


def substitution(mapping: Mapping, *, reference_is_parent: bool = True) -> dict[str, list[str]]:
    """For each element of the reference, the query's elements on its sites."""
    sides = [mapping.child.crystal, mapping.parent.crystal]
    paired = mapping.sites >= 0
    held = [sides[0].held[paired].tolist(), sides[1].held[mapping.sites[paired]].tolist()]
    if not reference_is_parent:
        sides.reverse()
        held.reverse()
    found: dict[str, set[str]] = {element: set() for element in sides[1].elements}
    for bits in set(zip(*held, strict=True)):
        ours, theirs = (_names(side.elements, members(each)) for side, each in zip(sides, bits, strict=True))
        for element in theirs:
            found[element] |= ours - theirs | ours & {element}
    return {element: sorted(found[element]) for element in sides[1].composition}


def describe_substitution(found: dict[str, list[str]]) -> str:
    """Such as `Tb and Tm for Ho, Ni for Co`."""
    guests = {host: [element for element in held if element != host] for host, held in found.items()}
    return ", ".join(f"{' and '.join(elements)} for {host}" for host, elements in guests.items() if elements)


def _names(elements: Elements, columns: Iterable[int]) -> set[str]:
    return {elements[column] for column in columns}
