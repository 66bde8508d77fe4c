"""What a mapping means: a step from a group to a subgroup, one phase twice, or the same crystal."""

import math

import numpy as np

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.mapping import Limits, Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.site_rules import SiteRule


def link_limits(settings: Settings, shift: float = math.inf, strain: float = math.inf) -> Limits:
    """The widest limits of a mapping, or narrower ones where those are given."""
    return Limits(min(shift, settings.max_shift), min(strain, settings.max_strain), settings.max_volume_ratio)


def phase_limits(settings: Settings) -> Limits:
    return link_limits(settings, settings.phase_shift, settings.phase_strain)


def overlay_limits(settings: Settings) -> Limits:
    return link_limits(settings, settings.overlay_shift, settings.overlay_strain)


def parent_limits(settings: Settings) -> Limits:
    return link_limits(settings, settings.max_parent_shift, settings.max_parent_strain)


def site_for_site(first: PrimitiveCell, second: PrimitiveCell, rule: SiteRule) -> Mapping | None:
    """Pair all the sites of two cells, as for two entries of one phase, whatever their volumes. Shifts are
    measured in the smaller cell, so the answer does not depend on which is first."""
    if len(first) != len(second):
        return None
    child, parent = (first, second) if first.volume >= second.volume else (second, first)
    return find_mapping(child, parent, rule, phase_limits(first.settings), multiples=[1])


def descends(mapping: Mapping) -> bool:
    """Whether it is a step of a family tree: an index above 1, or index 1 and more disorder in the parent."""
    if mapping.index != 1:
        return bool(mapping.index)
    child, parent, paired = mapping.child, mapping.parent, mapping.sites >= 0
    sites = mapping.sites[paired]
    if len(set(sites.tolist())) < len(sites) or mapping.adds_vacancies:
        return False
    mixes = parent.crystal.held[sites] & ~child.crystal.held[paired]
    return bool(mixes.any() or (child.full[paired] & ~parent.full[sites]).any() or len(sites) < len(parent))


def near_in_composition(first: PrimitiveCell, second: PrimitiveCell) -> bool:
    """A condition for `is_same` that needs no mapping."""
    distance = composition_distance(first.crystal.fractions, second.crystal.fractions)
    return distance <= 2 * first.settings.same_occupancy


def is_same(mapping: Mapping) -> bool:
    """Whether the occupancies are equal, and the child has the parent's space group, as given or after
    symmetrising a little."""
    child, settings = mapping.child, mapping.child.settings
    return (
        mapping.within(phase_limits(settings))
        and near_in_composition(child, mapping.parent)
        and mapping.occupancy_change <= settings.same_occupancy + 1e-9
        and (mapping.index == 1 or _symmetrises(mapping))
    )


def _symmetrises(mapping: Mapping) -> bool:
    """Whether a small move gives the child the parent's group, and not a higher one.

    The part of the strain and of the displacements that keeps the parent's symmetry is their average over
    its operations (the projection on the identity representation). Only the rest has to be small.
    """
    child, parent, settings = mapping.child, mapping.parent, mapping.parent.settings
    limit = settings.same_shift if child.space_group <= 2 else settings.same_symmetric_shift
    if mapping.index is None:
        return mapping.shift <= limit and mapping.strain <= settings.same_strain
    rotations = parent.inverse @ parent.operations[0] @ parent.lattice
    deformation = parent.inverse @ np.linalg.inv(mapping.matrix) @ child.lattice
    metric = deformation @ deformation.T / abs(np.linalg.det(deformation)) ** (2 / 3)
    asymmetry = metric - (rotations @ metric @ rotations.transpose(0, 2, 1)).mean(axis=0)
    if np.abs(np.linalg.eigvalsh(asymmetry)).max() / 2 > settings.same_strain:
        return False
    if mapping.shift <= limit:
        return True
    paired = mapping.sites >= 0
    sites, moves = mapping.sites[paired], mapping.displacements[paired]
    mean = np.zeros((len(parent), 3))
    np.add.at(mean, sites, moves / mapping.multiple)
    symmetric = (mean[parent.permutations] @ rotations.transpose(0, 2, 1)).mean(axis=0)
    residual = math.sqrt(((moves - symmetric[sites]) ** 2).sum(axis=1).max())
    return residual <= limit and child.near_order <= mapping.multiple * parent.near_order
