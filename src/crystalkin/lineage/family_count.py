"""The families that structures of one chemical system form among themselves."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.distortion import radial_profile, shape_of
from crystalkin.lineage.relation import relate


def families_among(forms: Sequence[Labelled]) -> list[tuple[int, bool]]:
    """For each structure, a number that it shares with all those that relations join it to, and whether all
    its searches were finished.

    In a crowded system only the likeliest pairs are asked, so the families found are parts of the true ones.
    """
    from networkx.utils import UnionFind

    families, failed = UnionFind(range(len(forms))), set[int]()
    for pair in _pairs(forms):
        try:
            if families[pair[0]] != families[pair[1]] and relate(forms[pair[0]], forms[pair[1]]):
                families.union(*pair)
        except StructureError:
            failed.update(pair)
    return [(families[place], place not in failed) for place in range(len(forms))]


def _pairs(forms: Sequence[Labelled]) -> Iterator[tuple[int, int]]:
    """Each structure with every earlier one or, if there are too many, with those that share a label or a
    parent label, and then with those whose radial profiles are nearest."""
    settings = forms[0].settings
    if len(forms) <= settings.crowded_system:
        yield from ((later, earlier) for later in range(len(forms)) for earlier in range(later))
        return
    profiles = [radial_profile(shape_of(form).cell) for form in forms]
    table = np.zeros((len(forms), max(map(len, profiles))))  # Unlocated hydrogen makes a shorter one.
    holders: dict[int, list[int]] = defaultdict(list)
    for later, (form, profile) in enumerate(zip(forms, profiles, strict=True)):
        table[later, : len(profile)] = profile
        distances = ((table[:later] - table[later]) ** 2).sum(axis=1)
        shared = np.zeros(later, dtype=bool)
        for signature in _signatures(form):
            shared[holders[signature]] = True
            holders[signature].append(later)
        nearest = np.lexsort((distances, ~shared))[: settings.family_candidates]
        yield from ((later, earlier) for earlier in nearest.tolist())


def _signatures(form: Labelled) -> set[int]:
    try:
        return {each for each in form.signatures if each is not None}
    except StructureError:  # Asking the relation meets it again, if it matters.
        return set()
