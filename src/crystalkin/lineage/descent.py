"""The questions that a mapping answers: is this an ordering of that, the same phase, or one geometry?"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from crystalkin.crystal.lattice import Integers
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.mapping import Limits, Mapping, Rules, best_mapping, volume_multiples


def link_limits(settings: Settings) -> Limits:
    return Limits(settings.max_shift, settings.max_strain, settings.max_volume_ratio)


def parent_limits(settings: Settings) -> Limits:
    return Limits(settings.max_parent_shift, settings.max_parent_strain, settings.max_volume_ratio)


def map_onto(child: PrimitiveCell, parent: PrimitiveCell, limits: Limits) -> Mapping | None:
    """Put each of the child's sites on one that holds its elements, so that every full site is filled."""
    multiples = [m for m in volume_multiples(child, parent, limits) if _counts_allow(child, parent, 1, m)]
    if not multiples:
        return None
    allowed = (child.held[:, None] & ~parent.held) == 0
    rules = Rules(allowed, np.ones(len(child), dtype=bool), parent.full)
    mapping = best_mapping(child, parent, multiples, rules, limits)
    return mapping if mapping and _keeps_sites_full(mapping) else None


def map_onto_idealised(child: PrimitiveCell, parent: PrimitiveCell) -> Mapping | None:
    """A subgroup mapping onto a parent that was derived from the child, and so has its density. Most are
    barely strained, and a search for those alone is many times quicker."""
    wide = parent_limits(child.settings)._replace(volume_ratio=1.15)
    mappings = (map_onto(child, parent, limits) for limits in (wide._replace(strain=wide.strain / 5), wide))
    return next((mapping for mapping in mappings if mapping and mapping.index), None)


def map_into_larger(child: PrimitiveCell, parent: PrimitiveCell, limits: Limits) -> Mapping | None:
    """As `map_onto`, where the parent has the larger cell. That is a common framework, but no descent."""
    multiples = [
        m for m in volume_multiples(parent, child, limits) if m > 1 and _counts_allow(child, parent, m, 1)
    ]
    if not multiples:
        return None
    rules = Rules((child.held & ~parent.held[:, None]) == 0, parent.full, np.ones(len(child), dtype=bool))
    return best_mapping(parent, child, multiples, rules, limits)


def _counts_allow(child: PrimitiveCell, parent: PrimitiveCell, child_cells: int, parent_cells: int) -> bool:
    """Each kind of site has enough partners. A child's split sites may share one."""
    for (held, full), count in child.kinds.items():
        room = sum(n for (other, _), n in parent.kinds.items() if not held & ~other)
        if room * parent_cells < (count * child_cells if full else 1):
            return False
    for (held, full), count in parent.kinds.items():
        supply = sum(n for (other, _), n in child.kinds.items() if not other & ~held)
        if full and supply * child_cells < count * parent_cells:
            return False
    full_children = sum(n for (_, full), n in child.kinds.items() if full)
    full_parents = sum(n for (_, full), n in parent.kinds.items() if full)
    return full_children * child_cells <= len(parent) * parent_cells and (
        full_parents * parent_cells <= len(child) * child_cells
    )


def _keeps_sites_full(mapping: Mapping) -> bool:
    """A parent's full site, split or not, is not partly empty in the child."""
    child, parent = mapping.large, mapping.small
    filling = np.bincount(mapping.sites, child.totals, len(parent)) / mapping.multiple
    totals = [*filling[parent.full], *(filling[group].sum() for group in parent.split_sites)]
    return 1 - min(totals, default=1) < VACANCY_THRESHOLD


def descends(mapping: Mapping) -> bool:
    """Whether `map_onto` found a step of a tree: an index above 1, or index 1 and more disorder above."""
    if mapping.index != 1:
        return bool(mapping.index)
    child, parent, sites = mapping.large, mapping.small, mapping.sites
    if len(set(sites.tolist())) < len(sites) or (parent.full[sites] & ~child.full).any():
        return False
    more = (parent.held[sites] != child.held) | (parent.full[sites] != child.full)
    return bool(more.any()) or len(child) < len(parent)


def one_phase(first: PrimitiveCell, second: PrimitiveCell) -> bool:
    """Whether two entries of one label have one geometry."""
    volumes = sorted((first.volume, second.volume))
    if first.kinds != second.kinds or volumes[1] > volumes[0] * first.settings.max_volume_ratio:
        return False
    mapping = _site_for_site(first, second, lambda each: 2 * each.held + each.full)
    return mapping is not None and mapping.index == 1


def one_parent(first: PrimitiveCell, second: PrimitiveCell) -> Mapping | None:
    """Match two idealised parents. Their volumes may differ, as stoichiometry varies within a family, and
    so may their vacancies: the parent of both then has those of either."""
    return _site_for_site(first, second, lambda each: each.held)


def one_framework(first: PrimitiveCell, second: PrimitiveCell) -> bool:
    """Whether two cells have the same sites, whatever is on them."""
    return _site_for_site(first, second, lambda each: 0 * each.held) is not None


def _site_for_site(
    first: PrimitiveCell, second: PrimitiveCell, kind: Callable[[PrimitiveCell], Integers]
) -> Mapping | None:
    """Pair all sites with sites of their own kind. The answer does not depend on which cell is first."""
    large, small = (first, second) if first.volume >= second.volume else (second, first)
    if sorted(kind(large).tolist()) != sorted(kind(small).tolist()):
        return None
    everything = np.ones(len(large), dtype=bool)
    rules = Rules(kind(large)[:, None] == kind(small), everything, everything)
    return best_mapping(large, small, [1], rules, link_limits(first.settings))


def same_phase(query: PrimitiveCell, reference: PrimitiveCell) -> Mapping | None:
    """A mapping with equal occupancies, under which the query has the reference's space group, as given
    or after symmetrising a little."""
    settings = query.settings
    limits, tolerance = link_limits(settings), settings.same_occupancy + 1e-9
    query_sites, reference_sites = query.totals > tolerance, reference.totals > tolerance
    multiples: Iterable[int] = [
        m
        for m in volume_multiples(query, reference, limits)
        if query_sites.sum() <= m * len(reference) and m * reference_sites.sum() <= len(query)
    ]
    if not multiples:
        return None
    differences = np.abs(query.crystal.occupancies[:, None] - reference.crystal.occupancies)
    allowed = (differences.max(axis=2) <= tolerance) & (
        np.abs(query.totals[:, None] - reference.totals) <= tolerance
    )
    if not allowed[query_sites].any(axis=1).all():
        return None
    mapping = best_mapping(
        query, reference, multiples, Rules(allowed, query_sites, reference_sites & reference.resolved), limits
    )
    if not mapping or not mapping.index:
        return None
    return mapping if mapping.index == 1 or _symmetrises(mapping) else None


def _symmetrises(mapping: Mapping) -> bool:
    """Whether a small move gives the query the reference's group, and not a higher one."""
    query, reference, settings = mapping.large, mapping.small, mapping.small.settings
    rotations = reference.inverse @ reference.operations[0] @ reference.lattice
    deformation = reference.inverse @ np.linalg.inv(mapping.matrix) @ query.lattice
    metric = deformation @ deformation.T / abs(np.linalg.det(deformation)) ** (2 / 3)
    asymmetry = metric - (rotations @ metric @ rotations.transpose(0, 2, 1)).mean(axis=0)
    if np.abs(np.linalg.eigvalsh(asymmetry)).max() / 2 > settings.same_strain:
        return False
    if mapping.shift <= settings.same_shift:
        return True
    paired = mapping.sites >= 0
    sites, moves = mapping.sites[paired], mapping.displacements[paired]
    mean = np.zeros((len(reference), 3))
    np.add.at(mean, sites, moves / mapping.multiple)
    symmetric = (mean[reference.permutations] @ rotations.transpose(0, 2, 1)).mean(axis=0)
    residual = math.sqrt(((moves - symmetric[sites]) ** 2).sum(axis=1).max())
    return residual <= settings.same_shift and query.near_order <= mapping.multiple * reference.near_order
