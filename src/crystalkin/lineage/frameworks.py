"""A structure's framework: its sites whatever occupies them, at one volume for each site.

This is what a structure type describes (Lima-de-Faria et al., Acta Cryst. A46, 1, 1990). As is usual, it
leaves out the hydrogen of water, hydroxyl and ammonium, which X-rays seldom locate.
"""

from collections import Counter
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np

from crystalkin.crystal.lattice import Floats, squared_distances, volume
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.groups import multiplicities, without_hand
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.labels.primitive import Filling, PrimitiveCell, SiteKind
from crystalkin.labels.standard import exact_search
from crystalkin.labels.symmetry import Search

_PROTON_HOLDERS = ("C", "N", "O", "F")


class Framework(PrimitiveCell):
    """A cell scaled to `Settings.type_volume`, so that shifts compare across chemistries.

    A site's kind is the size of its orbit, which is all that two structures of one type must agree on.
    """

    def __init__(self, crystal: Crystal, settings: Settings, space_group: int) -> None:
        self.scale = (volume(crystal.lattice) / len(crystal) / settings.type_volume) ** (1 / 3)
        """A length here times this is one in the structure itself."""
        self.unscaled: PrimitiveCell | None = None
        """Where there is one, its search for symmetry serves both."""
        super().__init__(replace(crystal, lattice=crystal.lattice / self.scale), settings, space_group)

    @cached_property
    def _search(self) -> Search:
        return self.unscaled._search if self.unscaled else exact_search(self.crystal)

    @cached_property
    def site_kinds(self) -> list[SiteKind]:
        sizes = np.bincount(self.orbits)[self.orbits].tolist()
        return [SiteKind(size, size, Filling.FULL) for size in sizes]


def framework_of(labelled: Labelled) -> Framework:
    """`labelled` is what `simplified` gives."""
    if "framework" not in labelled.derived:
        cell = Framework(labelled.crystal, labelled.settings, labelled.label.space_group)
        cell.unscaled = labelled.cell
        labelled.derived["framework"] = cell
    return labelled.derived["framework"]


@lru_cache(maxsize=4096)
def wyckoff_set(label: Label) -> str:
    """The index of types: a space group and its orbits' multiplicities, such as `62_4x3_8`.

    Letters are left out, because a near tie in a monoclinic or triclinic metric changes them.
    """
    return _set_name(label.space_group, _orbit_sizes(label))


def fuller_sets(label: Label, settings: Settings) -> list[str]:
    """The Wyckoff sets that have one more orbit, of so few sites that they can stay empty."""
    counts = _orbit_sizes(label)
    most = settings.type_empty_share * sum(size * count for size, count in counts.items())
    sizes = sorted(set(multiplicities(label.space_group).values()))
    return [_set_name(label.space_group, counts + Counter([size])) for size in sizes if size <= most]


def _orbit_sizes(label: Label) -> Counter[int]:
    sizes, counts = multiplicities(label.space_group), Counter[int]()
    for orbit in label.orbits:
        counts[sizes[orbit.wyckoff]] += orbit.repeats
    return counts


def _set_name(space_group: int, counts: Counter[int]) -> str:
    parts = (f"{size}x{count}" if count > 1 else str(size) for size, count in sorted(counts.items()))
    return "_".join([str(without_hand(space_group)), *parts])


def wyckoff_sequence(label: Label) -> str:
    """Such as `4a 4c(2) 8d`, in the letters that are canonical when species are ignored."""
    bare = Label.of(label.space_group, [(orbit.wyckoff, ("H",), orbit.repeats) for orbit in label.orbits])
    sizes = multiplicities(label.space_group)
    return " ".join(
        f"{sizes[letter]}{letter}" + (f"({count})" if count > 1 else "") for letter, _, count in bare.orbits
    )


def simplified(labelled: Labelled) -> Labelled:
    """Without protons and barely filled sites, and with each split site as one. It is `labelled` itself if
    that has none of these."""
    crystal, settings = labelled.crystal, labelled.settings
    if crystal.ordered and "H" not in crystal.elements:
        return labelled
    occupancies = crystal.occupancies.copy()
    if _has_protons(crystal, settings):
        occupancies[:, crystal.elements.index("H")] = 0
    positions = _join_split_sites(crystal, occupancies, settings)
    kept = occupancies.sum(axis=1) > settings.type_least_occupancy
    if kept.all() or not kept.any():
        return labelled
    present = occupancies[kept].any(axis=0)
    elements = tuple(compress(crystal.elements, present))
    rest = Crystal(crystal.lattice, positions[kept] % 1, elements, occupancies[kept][:, present])
    return label_crystal(rest, settings)


def _has_protons(crystal: Crystal, settings: Settings) -> bool:
    """Whether it has hydrogen that is covalently bound. That of a hydride is part of the framework."""
    if "H" not in crystal.elements:
        return False
    hydrogen = crystal.occupancies[:, crystal.elements.index("H")] > 0
    holders = crystal.occupancies[:, np.isin(crystal.elements, _PROTON_HOLDERS)].any(axis=1) & ~hydrogen
    if not holders.any():
        return False
    squares = squared_distances(crystal.lattice, crystal.positions[hydrogen], crystal.positions[holders])
    return bool(squares.min() < settings.proton_bond**2)


def _join_split_sites(crystal: Crystal, occupancies: Floats, settings: Settings) -> Floats:
    """Put the contents of each split site on its first part, and give the positions with that part at their
    centre. Parts that together hold more than one atom are a path of diffusion, and stay apart."""
    totals, positions = occupancies.sum(axis=1), crystal.positions.copy()
    partial = np.flatnonzero((totals > 0) & (1 - totals >= VACANCY_THRESHOLD))
    if len(partial) < 2:
        return positions
    points = positions[partial]
    near = squared_distances(crystal.lattice, points, points) < settings.split_distance**2
    groups = np.arange(len(partial))
    while not np.array_equal(groups, lowest := np.where(near, groups, len(groups)).min(axis=1)):
        groups = lowest
    for group in np.flatnonzero(np.bincount(groups) > 1):
        sites = partial[groups == group]
        offsets = positions[sites] - positions[sites[0]]
        offsets -= np.rint(offsets)
        total, extent = totals[sites].sum(), np.linalg.norm(offsets @ crystal.lattice, axis=1).max()
        if total <= 1 + settings.trace and extent < 2 * settings.split_distance:
            positions[sites[0]] += totals[sites] @ offsets / total
            joined = occupancies[sites].sum(axis=0) / max(total, 1)
            occupancies[sites] = 0
            occupancies[sites[0]] = joined
    return positions
