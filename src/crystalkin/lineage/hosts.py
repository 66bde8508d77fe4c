"""A structure without its trace elements, or without its hydrogen."""

from itertools import compress

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal


def without_hydrogen(labelled: Labelled) -> Labelled | None:
    if "H" not in labelled.crystal.elements:
        return labelled
    if "heavy" not in labelled.derived:
        labelled.derived["heavy"] = _without(labelled.crystal, ("H",), labelled.settings)
    return labelled.derived["heavy"]


def with_host(labelled: Labelled) -> list[Labelled]:
    """The structure itself and, if it has trace elements, its host without them."""
    crystal, settings = labelled.crystal, labelled.settings
    # An ion that is spread thinly over many sites is no trace, so its share of all atoms counts too.
    shares = np.maximum(crystal.occupancies.max(axis=0), list(crystal.fractions.values()))
    traces = tuple(compress(crystal.elements, shares <= settings.trace + 1e-9))
    host = _without(crystal, traces, settings, keep_totals=True) if traces else None
    return [labelled, host] if host else [labelled]


def comparable(first: Labelled, second: Labelled, settings: Settings) -> tuple[Labelled, Labelled] | None:
    """Two specimens of one system, both without hydrogen if either has not located its own."""
    if first.crystal.unlocated_hydrogen or second.crystal.unlocated_hydrogen:
        a, b = without_hydrogen(first), without_hydrogen(second)
        return (a, b) if a and b else None
    return first, second


def _without(
    crystal: Crystal, dropped: tuple[str, ...], settings: Settings, keep_totals: bool = False
) -> Labelled | None:
    columns = [column for column, element in enumerate(crystal.elements) if element not in dropped]
    sites = crystal.occupancies[:, columns].any(axis=1)
    if not sites.any():
        return None
    occupancies = crystal.occupancies[sites][:, columns]
    if keep_totals:  # The host takes over its traces' share.
        occupancies = (
            occupancies * (crystal.occupancies[sites].sum(axis=1) / occupancies.sum(axis=1))[:, None]
        )
    elements = tuple(crystal.elements[column] for column in columns)
    rest = Crystal(
        crystal.lattice, crystal.positions[sites], elements, occupancies, crystal.unlocated_hydrogen
    )
    try:
        host = label_crystal(rest, settings)
    except StructureError:
        return None
    host.ignored_elements = dropped
    return host
