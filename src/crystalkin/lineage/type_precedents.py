"""Evidence for a parent from other chemistries: members of its type with disorder on the same orbits."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from crystalkin.crystal.lattice import Integers
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.frameworks import framework_of
from crystalkin.lineage.prediction import Precedent
from crystalkin.lineage.type_catalogue import MIXED, KnownType, disorder_of
from crystalkin.lineage.type_mappings import Alignment, Aristotype, aristotypes, equivalent_settings
from crystalkin.lineage.type_search import Catalogue, fitting_types, member_distances


def precedent(
    labelled: Labelled, position: int, catalogue: Catalogue, datasets: Collection[str]
) -> Precedent | None:
    """For the parent at this position, if it has a type in these datasets."""
    parent = labelled.parents[position]
    shared = (each for each in aristotypes(labelled) if each.parent.idealisation is parent.idealisation)
    ideal = next(shared, None) or Aristotype(labelled, parent, parent.subgroup_index or 1)
    types = catalogue(ideal.wyckoff_set)
    for key, step in fitting_types(ideal.cell, types) if types else ():
        if known := [each for each in types[key] if each.dataset in datasets]:
            own, gained = np.zeros((2, len(ideal.cell)), dtype=np.int64)
            np.bitwise_or.at(own, ideal.alignment.sites, disorder_of(labelled.crystal))
            gained[step.sites] = disorder_of(labelled.idealised(parent)) & ~own
            return (
                _count(labelled, known, ideal.alignment.then(Alignment.of(step)), gained)
                if gained.any()
                else None
            )
    return None


def _count(
    labelled: Labelled, known: Sequence[KnownType], onto_leader: Alignment, gained: Integers
) -> Precedent:
    """`gained` is the new disorder on each site of the leader. Mixing counts before vacancies."""
    wanted = gained & MIXED if (gained & MIXED).any() else gained
    images = np.array([each.sites for each in equivalent_settings(known[0].leader)])
    alike, disordered = set[str](), set[str]()
    for each, distances in zip(
        known, member_distances(framework_of(labelled), onto_leader, known), strict=True
    ):
        present = np.take_along_axis(each.disorder, images[distances.argmin(axis=1)], axis=1)
        alike.update(each.systems)
        disordered.update(compress(each.systems, (present & wanted == wanted).all(axis=1).tolist()))
    return Precedent(known[0].name, len(disordered - {labelled.system}), len(alike - {labelled.system}))
