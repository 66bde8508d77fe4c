"""Evidence for a parent from other chemistries: members of its type with disorder on the same orbits."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from crystalkin.crystal.lattice import Integers
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import is_tenable
from crystalkin.lineage.frameworks import framework_of
from crystalkin.lineage.mixing import mixed_pairs
from crystalkin.lineage.prediction import Precedent
from crystalkin.lineage.type_catalogue import MIXED, KnownType, disorder_of
from crystalkin.lineage.type_mappings import Alignment, Aristotype, aristotypes, equivalent_settings
from crystalkin.lineage.type_search import Catalogue, fitting_types, member_distances


def precedents(labelled: Labelled, catalogue: Catalogue, datasets: Collection[str]) -> dict[Label, Precedent]:
    """For each parent that mixes something new and has a type in these datasets."""
    found, known_pairs = {}, mixed_pairs(labelled.label)
    ideals = {id(each.parent.idealisation): each for each in aristotypes(labelled)}
    for position, parent in enumerate(labelled.parents):
        if not parent.ancestor or mixed_pairs(parent.label) <= known_pairs:
            continue
        ideal = ideals.setdefault(
            id(parent.idealisation), Aristotype(labelled, parent, parent.subgroup_index or 1)
        )
        types = catalogue(ideal.wyckoff_set)
        if not (types and is_tenable(labelled, position)):
            continue
        for key, step in fitting_types(ideal.cell, types)[:1]:
            flags = disorder_of(labelled.idealised(parent))
            gained = np.zeros(len(flags), dtype=int)
            own = np.zeros(len(flags), dtype=int)
            np.bitwise_or.at(own, ideal.alignment.sites, disorder_of(labelled.crystal))
            gained[step.sites] = flags & ~own
            chosen = [each for each in types[key] if each.dataset in datasets]
            onto_leader = ideal.alignment.then(Alignment.of(step))
            if gained.any() and chosen:
                found[parent.label] = _count(labelled, chosen, onto_leader, gained)
    return found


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
