"""The one routine that lays a structure over another."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import truediv

import moyopy
import numpy as np

from crystalkin.labels.parent_cell import Placement
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.bonds import bonds_survive
from crystalkin.lineage.mapping import Limits, Mapping
from crystalkin.lineage.mapping_trials import Trials
from crystalkin.lineage.site_rules import SiteRule, census_of
from crystalkin.lineage.superlattices import angle_changes, edges_allow, principal_strains, superlattices

_ROUNDING = 1.02  # Occupancies that add up to this still fit on one site.


def find_mapping(
    child: PrimitiveCell,
    parent: PrimitiveCell,
    rule: SiteRule,
    limits: Limits,
    multiples: Sequence[int] | None = None,
) -> Mapping | None:
    """The closest mapping that obeys the rule and the limits, and in which the bonds survive.

    By default it tries each cell multiple that the volumes allow.
    """
    return closest(mappings(child, parent, rule, limits, multiples))


def closest(found: Iterable[Mapping]) -> Mapping | None:
    """The last of what `mappings` gives."""
    return next(reversed(list(found)), None)


def mappings(
    child: PrimitiveCell,
    parent: PrimitiveCell,
    rule: SiteRule,
    limits: Limits,
    multiples: Sequence[int] | None = None,
) -> Iterator[Mapping]:
    """Each is closer than the one before. Two large cells of one simple lattice fit in countless ways, so the
    search for a closer mapping ends some time after one has been found."""
    possible = possible_multiples(child, parent, rule, limits, multiples)
    if not possible:
        return
    matrices, found, strains = superlattices(child, parent, possible, limits.strain, rule.subgroup)
    if limits.angle < math.inf:
        kept = angle_changes(child, parent, matrices) <= limits.angle
        matrices, found, strains = matrices[kept], found[kept], strains[kept]
    if not len(matrices):
        return
    lowest, effort = math.inf, 0
    trials = Trials(child, parent, rule, limits)
    for lattices, origins in trials.blocks(matrices):
        if 2 * strains[lattices[0]] >= lowest:  # The rest are strained more than the best costs in all.
            break
        effort += len(lattices) * len(child) * len(parent) if lowest < math.inf else 0
        if effort > child.settings.closest_search_effort:
            break
        for cost, mapping in trials.settled(matrices, strains, found, lattices, origins):
            if cost >= lowest - 1e-6:
                break
            if _holds(mapping):
                lowest = cost
                yield mapping


def possible_multiples(
    child: PrimitiveCell,
    parent: PrimitiveCell,
    rule: SiteRule,
    limits: Limits,
    multiples: Sequence[int] | None = None,
) -> range:
    """The cell multiples that the groups, sites, volumes and edges allow. It looks at no position."""
    counted = counts_allow(child, parent, rule)
    if not counted:
        return counted
    if multiples is None:
        ratio = child.volume / parent.volume
        multiples = math.ceil(ratio / limits.volume_ratio), math.floor(ratio * limits.volume_ratio)
    possible = range(max(counted.start, multiples[0]), min(counted.stop, multiples[-1] + 1))
    return possible if possible and edges_allow(child, parent, possible, limits.strain) else range(0)


def counts_allow(child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule) -> range:
    """The cell multiples that the space groups and the numbers of sites allow."""
    if rule.subgroup and not point_group_fits(child.space_group, parent.space_group):
        return range(0)
    most = _most_with_vacancies(child, parent) if rule.vacancies else math.inf
    if most < 1:
        return range(0)
    census = census_of(child, parent, rule)
    return range(census.least, int(min(most, census.most)) + 1)


def mapping_from(
    child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule, limits: Limits, start: Placement
) -> Mapping | None:
    """As `find_mapping`, where the superlattice and the origin are known."""
    matrices = start.matrix[None]
    multiples = np.abs(np.rint(np.linalg.det(matrices))).astype(np.int64)
    strains = principal_strains(child, parent, matrices, multiples)
    trials = Trials(child, parent, rule, limits)
    settled = trials.settled(matrices, strains, multiples, np.zeros(1, dtype=np.int64), start.origin[None])
    return next((mapping for _, mapping in settled if mapping.within(limits) and _holds(mapping)), None)


def _holds(mapping: Mapping) -> bool:
    return _fills(mapping) and bool(mapping.index or not mapping.rule.subgroup) and bonds_survive(mapping)


@cache
def point_group_fits(child: int, parent: int) -> bool:
    """Whether the parent's space group has at least as many rotations of each type as the child's."""
    ours, theirs = _rotation_types(child), _rotation_types(parent)
    return ours <= theirs and theirs.total() % ours.total() == 0


@cache
def _rotation_types(number: int) -> Counter[tuple[int, int]]:
    """By determinant and trace (International Tables A, 1.2.2.4)."""
    rotations = np.array(moyopy.operations_from_number(number, primitive=True).rotations)
    determinants = np.rint(np.linalg.det(rotations)).astype(int).tolist()
    return Counter(zip(determinants, np.trace(rotations, axis1=1, axis2=2).tolist(), strict=True))


def _most_with_vacancies(child: PrimitiveCell, parent: PrimitiveCell) -> float:
    """The largest cell multiple. Of a parent that has no vacancies itself, one element keeps its sites, but
    for a trace: otherwise any open framework would be a dense one with holes."""
    settings, ours, theirs = child.settings, child.crystal, parent.crystal
    fullest = sum(ours.amounts) / sum(theirs.amounts)
    most = fullest / (1 - settings.max_vacancies)
    if parent.all_full:
        if ours.elements == theirs.elements:
            fullest = max(map(truediv, ours.amounts, theirs.amounts))
        most = min(most, fullest / (1 - settings.trace))
    return most + 1e-6


def _fills(mapping: Mapping) -> bool:
    """No site of the parent's supercell holds more than one atom, and the rule allows the empty ones."""
    child, parent, rule, multiple = mapping.child, mapping.parent, mapping.rule, mapping.multiple
    paired = mapping.sites >= 0
    places = sites = mapping.sites[paired]
    if multiple > 1:  # Number the parent's cells within the child's.
        cells = np.rint(child.positions[paired] @ mapping.matrix + mapping.origin - parent.positions[sites])
        copies = np.rint(cells @ np.linalg.inv(mapping.matrix) * multiple).astype(np.int64) % multiple
        places = copies @ np.array([multiple**2, multiple, 1]) * len(parent) + sites
    if len(set(places.tolist())) < len(places):
        places, slots = np.unique(places, return_inverse=True)
        if np.bincount(slots, child.totals[paired]).max() > _ROUNDING:
            return False
    if not rule.vacancies:
        needed = np.array([kind.filling >= rule.filled for kind, _ in parent.kinds])[parent.kind_numbers]
        return bool((np.bincount(places % len(parent), minlength=len(parent))[needed] == multiple).all())
    present, expected = mapping.fillings
    # Without a whole orbit it is no ordering of the parent, though the frameworks may coincide.
    if rule.subgroup and (expected[present == 0] > 0.5 + 1e-9).any():
        return False
    if mapping.strain > parent.settings.max_vacancy_strain and mapping.adds_vacancies:
        return False
    missing = np.maximum(1 - present / expected, 0) @ parent.totals
    return missing <= parent.settings.max_vacancies * parent.totals.sum() + 1e-6
