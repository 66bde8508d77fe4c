"""The one routine that lays a structure over another."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import moyopy
import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, squared_distances
from crystalkin.labels.parent_cell import Placement
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.bonds import bonds_survive
from crystalkin.lineage.mapping import Limits, Mapping
from crystalkin.lineage.site_rules import Census, SiteRule, census
from crystalkin.lineage.superlattices import edges_allow, principal_strains, superlattices

_BLOCK = 100_000  # Pairs of sites in one array.
_ROUNDING = 1.02  # Occupancies that add up to this still fit on one site.


def find_mapping(
    child: PrimitiveCell,
    parent: PrimitiveCell,
    rule: SiteRule,
    limits: Limits,
    multiples: Sequence[int] | None = None,
) -> Mapping | None:
    """The closest mapping that obeys the rule and the limits, and in which the bonds survive.

    By default it tries each cell multiple that the volumes allow. Two large cells of one simple lattice fit
    in countless ways, so the search for a closer mapping ends some time after one has been found.
    """
    possible = possible_multiples(child, parent, rule, limits, multiples)
    if not possible:
        return None
    matrices, found, strains = superlattices(child, parent, possible, limits.strain, rule.subgroup)
    if not len(matrices):
        return None
    best, lowest, effort = None, math.inf, 0
    trials = _Trials(child, parent, rule, limits)
    for lattices, origins in trials.blocks(matrices):
        if 2 * strains[lattices[0]] >= lowest:  # The rest are strained more than the best costs in all.
            break
        effort += len(lattices) * len(child) * len(parent) if best else 0
        if effort > child.settings.closest_search_effort:
            break
        for cost, mapping in trials.settled(matrices, strains, found, lattices, origins):
            if cost >= lowest - 1e-6:
                break
            if _holds(mapping):
                best, lowest = mapping, cost
    return best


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
    _, least, most = _census(child, parent, rule)
    if least <= most and rule.vacancies:
        most = min(most, _most_with_vacancies(child, parent))
    return range(least, int(most) + 1)


def _census(child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule) -> Census:
    return census(rule, child.kinds, parent.kinds, child.settings.max_vacancies if rule.vacancies else 0)


def mapping_from(
    child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule, limits: Limits, start: Placement
) -> Mapping | None:
    """As `find_mapping`, where the superlattice and the origin are known."""
    matrices = start.matrix[None]
    multiples = np.abs(np.rint(np.linalg.det(matrices))).astype(np.int64)
    strains = principal_strains(child, parent, matrices, multiples)
    trials = _Trials(child, parent, rule, limits)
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
    settings = child.settings
    most = sum(child.amounts) / sum(parent.amounts) / (1 - settings.max_vacancies)
    if not len(parent.split_sites[0]):
        fullest = sum(child.amounts) / sum(parent.amounts)
        if child.crystal.elements == parent.crystal.elements:
            fullest = max(ours / theirs for ours, theirs in zip(child.amounts, parent.amounts, strict=True))
        most = min(most, fullest / (1 - settings.trace))
    return most + 1e-6


class _Trials:
    """A trial is a superlattice and an origin. The origin puts the child's most constrained atom on a site
    that may hold it."""

    def __init__(self, child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule, limits: Limits) -> None:
        self.child, self.parent, self.rule, self.limits = child, parent, rule, limits
        self.required = np.array([kind.filling >= rule.placed for kind, _ in child.kinds])[child.kind_numbers]
        allowed = _census(child, parent, rule).allowed[child.kind_numbers][:, parent.kind_numbers]
        choices = allowed.sum(axis=1)
        self.homeless = choices == 0
        if not self.required.any():
            self.required = ~self.homeless
        self.ranked = np.lexsort((-child.totals.round(2), choices, ~self.required))[
            : max(self.required.sum(), 1)
        ]
        self.targets = parent.positions[allowed[self.ranked[0]]]
        self.barred = np.where(allowed, 0, np.inf)
        self.mean_square = min(limits.shift, child.settings.max_mean_shift) ** 2

    def blocks(self, matrices: Integers) -> Iterator[tuple[Integers, Floats]]:
        """Trials in the order of their matrices, as the number of each one's matrix, and its origin.

        In a large cell a sample of the atoms rejects most of them first.
        """
        child, parent, count = self.child, self.parent, len(self.targets)
        probes = self.ranked[:: max(len(self.ranked) // child.settings.probe_atoms, 1)]
        anchors = child.positions[self.ranked[0]] @ matrices
        for trials in _pieces(np.arange(len(matrices) * count), len(probes) * len(parent)):
            lattices = trials // count
            origins = self.targets[trials % count] - anchors[lattices]
            if len(probes) < len(self.ranked) and len(trials) * len(child) * len(parent) > 4000:
                points = child.positions[probes] @ matrices[lattices] + origins[:, None]
                weights = np.full(len(probes), 1 / len(probes))
                moves, _, squares = self._nearest(points, self.barred[probes], weights)
                kept = (squares @ weights <= 2 * self.mean_square) & (
                    squares.max(axis=1) <= 2 * self.limits.shift**2
                )
                lattices, origins = lattices[kept], (origins + moves)[kept]
            for piece in _pieces(np.arange(len(lattices)), len(child) * len(parent)):
                yield lattices[piece], origins[piece]

    def settled(
        self, matrices: Integers, strains: Floats, multiples: Integers, lattices: Integers, origins: Floats
    ) -> Iterator[tuple[float, Mapping]]:
        """The trials that keep the limits, with their costs, closest first. Between two that are equally
        close, the occupancies decide."""
        child, parent = self.child, self.parent
        weights = self.required / self.required.sum()
        placed = child.positions @ matrices[lattices]
        for leeway in (2, 1):  # The first assignment is still biased by the shift of the anchoring atom.
            moves, sites, squares = self._nearest(placed + origins[:, None], self.barred, weights)
            squares[:, self.homeless] = 4 * self.limits.shift**2
            kept = squares @ weights <= leeway * self.mean_square
            placed, lattices, origins = placed[kept], lattices[kept], (origins + moves)[kept]
            if not len(lattices):
                return
        sites, squares = sites[kept], squares[kept]
        paired = squares <= self.limits.shift**2
        shifts = np.sqrt(np.where(paired, squares, 0).max(axis=1))
        costs = shifts + 2 * strains[lattices]
        if child.crystal.elements == parent.crystal.elements and not parent.crystal.ordered:
            costs += np.abs(parent.crystal.occupancies[sites] - child.crystal.occupancies).mean(axis=1).sum(1)
        within = np.flatnonzero((paired | ~self.required).all(axis=1))
        for trial in within[np.argsort(costs[within].round(6), kind="stable")]:
            offsets = placed[trial] + origins[trial] - parent.positions[sites[trial]]
            lattice = lattices[trial]
            mapping = Mapping(
                child,
                parent,
                self.rule,
                int(multiples[lattice]),
                matrices[lattice],
                origins[trial],
                np.where(paired[trial], sites[trial], -1),
                (offsets - np.rint(offsets)) @ parent.lattice,
                float(shifts[trial]),
                float(strains[lattice]),
            )
            yield costs[trial], mapping

    def _nearest(self, points: Floats, barred: Floats, weights: Floats) -> tuple[Floats, Integers, Floats]:
        """Give each point its nearest allowed site. Returns the move that cancels the mean displacement, the
        sites, and the squared displacements after that move."""
        parent = self.parent
        sites = (squared_distances(parent.lattice, points, parent.positions) + barred).argmin(axis=2)
        offsets = points - parent.positions[sites]
        offsets -= np.rint(offsets)
        mean = weights @ offsets
        vectors = (offsets - mean[:, None]) @ parent.lattice
        return -mean, sites, np.einsum("ijk,ijk->ij", vectors, vectors)


def _pieces(trials: Integers, pairs: int) -> Iterator[Integers]:
    size = max(_BLOCK // pairs, 1)
    return (trials[start : start + size] for start in range(0, len(trials), size))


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
