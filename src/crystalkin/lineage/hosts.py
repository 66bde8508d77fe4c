"""A structure without its trace elements, or without its hydrogen. Both are compared in that form too."""

from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.ancestors import ancestor_at


def with_host(labelled: Labelled) -> list[Labelled]:
    """The structure itself and, if it has trace elements or inferred hydrogen, its host without them.

    A trace has a small share of all atoms, since an ion that is spread thinly over many sites is none.
    It also has a small share of every site or, like a dopant in a supercell, of every orbit of a parent.
    """
    crystal, limit = labelled.crystal, labelled.settings.trace + 1e-9
    rare = np.array(list(crystal.fractions.values())) <= limit
    occupancies, traces = crystal.occupancies.copy(), rare & (crystal.occupancies.max(axis=0) <= limit)
    if (rare & ~traces).any():
        traces |= _replace_dopants(labelled, rare & ~traces, occupancies)
    if not traces.any():
        return [labelled, _as_listed(labelled)] if crystal.hydrogen_inferred else [labelled]
    totals, kept = occupancies.sum(axis=1), occupancies[:, ~traces].sum(axis=1)
    occupancies *= (totals / np.maximum(kept, 1e-12))[:, None]  # The host takes over its traces' share.
    return [labelled, _without(labelled, occupancies, traces)]


def _as_listed(labelled: Labelled) -> Labelled:
    host = label_crystal(replace(labelled.crystal, unlocated_hydrogen=False), labelled.settings)
    host.ignored_elements = ("H",)
    return host


def lacks_hydrogen(labelled: Labelled) -> bool:
    """It is an entry as listed, without the hydrogen that it must hold. A compound that really has none may
    be its relative, but is neither that phase nor an ordering of it: FeO2 is not goethite."""
    return labelled.crystal.hydrogen_inferred and not labelled.crystal.unlocated_hydrogen


def _replace_dopants(labelled: Labelled, rare: NDArray[np.bool_], occupancies: Floats) -> NDArray[np.bool_]:
    """Put the main element of their orbit on the dopants' sites, and say which elements those were."""
    limit = labelled.settings.trace + 1e-9
    for position, parent in enumerate(labelled.parents):
        # One orbit of the child is at least 1/index of the parent's.
        if (parent.subgroup_index or 1) * limit < 1:
            continue
        if ancestor := ancestor_at(labelled, position):
            averaged = ancestor.mapping.averaged
            dopants = rare & (averaged.max(axis=0) <= limit)
            if dopants.any():
                sites = np.flatnonzero(occupancies[:, dopants].any(axis=1))
                hosts = np.where(dopants, 0, averaged[ancestor.mapping.sites[sites]]).argmax(axis=1)
                substitutes = averaged[ancestor.mapping.sites[sites], hosts] > 0.5  # Others are interstitial.
                occupancies[sites, hosts] += occupancies[sites][:, dopants].sum(axis=1) * substitutes
                occupancies[:, dopants] = 0
                return dopants
    return np.zeros_like(rare)


def comparable(first: Labelled, second: Labelled) -> tuple[Labelled, Labelled] | None:
    """Two structures of one system, both without hydrogen if either has not located its own."""
    if not (first.crystal.unlocated_hydrogen or second.crystal.unlocated_hydrogen):
        return first, second
    if ("H",) in (first.crystal.elements, second.crystal.elements):
        return None
    return _without_hydrogen(first), _without_hydrogen(second)


def _without_hydrogen(labelled: Labelled) -> Labelled:
    crystal = labelled.crystal
    if "H" not in crystal.elements:
        return labelled
    if "without hydrogen" not in labelled.derived:
        hydrogen = np.array(crystal.elements) == "H"
        labelled.derived["without hydrogen"] = _without(labelled, crystal.occupancies, hydrogen)
    return labelled.derived["without hydrogen"]


def _without(labelled: Labelled, occupancies: Floats, dropped: NDArray[np.bool_]) -> Labelled:
    crystal, kept = labelled.crystal, occupancies[:, ~dropped]
    sites = kept.any(axis=1)
    elements = tuple(compress(crystal.elements, ~dropped))
    rest = replace(crystal, positions=crystal.positions[sites], elements=elements, occupancies=kept[sites])
    host = label_crystal(rest, labelled.settings)
    host.ignored_elements = tuple(compress(crystal.elements, dropped))
    return host
