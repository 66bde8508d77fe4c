"""Whether two structures are one crystal but for a slight distortion. No parent is searched for.

They must have one formula and one ordering. Each is first averaged over its near translations, so that a
noisy supercell meets the primitive cell. Then the atoms are paired one for one, at equal volumes, within
limits that follow the defaults of pymatgen's `StructureMatcher`.

An invariant stands before the mapping, and can be compared with thousands of others in one step. It is part
of the definition: a pair that it rejects is no distortion, whoever asks.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.neighbours import pairs_within
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.smallest_cell import smallest_cell
from crystalkin.lineage.bonds import bonds_survive
from crystalkin.lineage.descent import link_limits
from crystalkin.lineage.mapping import Limits, Mapping
from crystalkin.lineage.mapping_search import closest, mappings
from crystalkin.lineage.site_rules import SAME_SPECIES
from crystalkin.lineage.superlattices import angle_changes

_SITE_FOR_SITE = SAME_SPECIES._replace(subgroup=False)

_RADII = np.linspace(0.7, 2, 8)
_BLUR = 0.2
"""In atomic spacings, (V/N)^⅓: the spheres in which neighbours are counted, and the width of their edges."""


class Shape:
    """What the test needs of one structure, which is in a shortest basis."""

    def __init__(self, crystal: Crystal, settings: Settings) -> None:
        self.crystal, self.settings = crystal, settings

    @cached_property
    def formula(self) -> str:
        return exact_formula(self.crystal)

    @cached_property
    def cell(self) -> PrimitiveCell:
        """The smallest. It is given as P1, since finding its operations would cost more than they save."""
        crystal, known = self.crystal, vars(self).get("invariant")
        if known is None or known[0] < len(crystal):
            crystal = smallest_cell(crystal, self.settings.distortion_noise)
        return PrimitiveCell(crystal, self.settings, space_group=1)

    @cached_property
    def invariant(self) -> Floats:
        """The number of sites of that cell, its edges in atomic spacings, and then the radial profile."""
        cell = self.cell
        return np.concatenate([[len(cell)], np.array(cell.edges) / _spacing(cell), radial_profile(cell)])


def shape_of(labelled: Labelled) -> Shape:
    if "shape" not in labelled.derived:
        labelled.derived["shape"] = Shape(labelled.crystal, labelled.settings)
    return labelled.derived["shape"]


def find_distortion(first: Labelled, second: Labelled) -> Mapping | None:
    """The closest mapping of one onto the other if they are so alike."""
    return closest(distortions(shape_of(first), shape_of(second)))


def is_distortion(first: Labelled, second: Labelled) -> bool:
    return any(distortions(shape_of(first), shape_of(second)))


def distortions(first: Shape, second: Shape, leeway: float = 1) -> Iterator[Mapping]:
    """Ever closer mappings, with each limit times `leeway`. They do not depend on which is first."""
    if first.formula != second.formula:
        return
    if not may_be_distortions(first.invariant, second.invariant[None], first.settings, leeway)[0]:
        return
    parent, child = sorted(
        (first.cell, second.cell), key=lambda cell: (len(cell), cell.volume, cell.crystal.to_bytes())
    )
    multiple = len(child) // len(parent)
    limits = _limits(parent, multiple, leeway)
    if _volume_ratio(child, parent) <= limits.volume_ratio:
        for mapping in mappings(child, parent, _SITE_FOR_SITE, limits, [multiple]):
            changes = child.crystal.occupancies - parent.crystal.occupancies[mapping.sites]
            if np.abs(changes).max() < VACANCY_THRESHOLD:
                yield mapping


def holds_within(mapping: Mapping, first: Shape, second: Shape, leeway: float) -> bool:
    """Whether one of their `distortions` keeps these narrower limits too."""
    child, parent, settings = mapping.child, mapping.parent, first.settings
    limits = _limits(parent, mapping.multiple, leeway)
    return bool(
        mapping.within(limits)
        and _volume_ratio(child, parent) <= limits.volume_ratio
        and angle_changes(child, parent, mapping.matrix[None])[0] <= limits.angle
        and may_be_distortions(first.invariant, second.invariant[None], settings, leeway)[0]
        and bonds_survive(mapping, leeway)
    )


def _limits(parent: PrimitiveCell, multiple: int, leeway: float) -> Limits:
    settings = parent.settings
    if multiple == 1:
        limits = link_limits(settings, settings.distortion_shift * _spacing(parent))
    else:  # The noise of a supercell may have been just too large to average over.
        limits = link_limits(settings, settings.distortion_noise, settings.overlay_strain)
    # The angles get more leeway: where edges tie, a slight move makes another basis the shortest.
    angle = settings.distortion_angle * leeway**6
    return Limits(leeway * limits.shift, leeway * limits.strain, limits.volume_ratio**leeway, angle)


def _volume_ratio(first: PrimitiveCell, second: PrimitiveCell) -> float:
    ratio = first.volume / len(first) / second.volume * len(second)
    return max(ratio, 1 / ratio)


def with_symmetry(mapping: Mapping, first: Labelled, second: Labelled) -> tuple[Mapping, bool]:
    """Their distortion between cells that know their space groups, and whether `first` is its child."""

    def cell(labelled: Labelled) -> PrimitiveCell:
        crystal = shape_of(labelled).cell.crystal
        return labelled.cell if crystal is labelled.crystal else PrimitiveCell(crystal, labelled.settings)

    is_child = mapping.child is shape_of(first).cell
    child, parent = (first, second) if is_child else (second, first)
    return replace(mapping, child=cell(child), parent=cell(parent)), is_child


def exact_formula(crystal: Crystal) -> str:
    """Equal for two structures with the same atom fractions, whatever their cells."""
    return " ".join([f"{element}{share + 1e-9:.6f}" for element, share in crystal.fractions.items()])


def may_be_distortions(
    one: Floats, others: Floats, settings: Settings, leeway: float = 1
) -> NDArray[np.bool_]:
    """For one invariant, and a row for each other structure of that formula."""
    sites = others[:, 0]
    multiples = np.maximum(sites, one[0]) / np.minimum(sites, one[0])
    # The successive minima of a superlattice are 1 to m times the lattice's own, for a cell multiple m.
    ratios = (others[:, 1:4] / one[1:4]) ** np.where(sites < one[0], -1, 1)[:, None]
    slack = 1 - leeway * np.where(multiples == 1, settings.max_strain, settings.overlay_strain)
    possible = (
        (multiples % 1 == 0) & (ratios.min(axis=1) >= slack) & (ratios.max(axis=1) * slack <= multiples)
    )
    limits = np.where(multiples[possible] == 1, settings.distortion_profile, settings.supercell_profile)
    possible[possible] = ((others[possible, 4:] - one[4:]) ** 2).sum(axis=1) <= (leeway * limits) ** 2
    return possible


def _spacing(cell: PrimitiveCell) -> float:
    return (cell.volume / len(cell)) ** (1 / 3)


def radial_profile(cell: PrimitiveCell) -> Floats:
    """The running coordination numbers of each two elements, as the radii that they stand for.

    Dividing by a sphere's area and the density turns a difference in the count into a move of the
    neighbours, and each pair of elements is weighted by its share of all pairs. So the Euclidean distance
    between two profiles is about the root-mean-square change in the distances, in atomic spacings.
    """
    spacing, count = _spacing(cell), len(cell.crystal.elements)
    first, second, lengths = pairs_within(cell.lattice, cell.positions, (_RADII[-1] + _BLUR) * spacing)
    elements = (cell.crystal.occupancies > 0).argmax(axis=1)  # A mixed site counts as its first element.
    inside = np.clip((_RADII[:, None] - lengths / spacing) / (2 * _BLUR) + 0.5, 0, 1)
    slots = np.arange(len(_RADII))[:, None] * count**2 + elements[first] * count + elements[second]
    neighbours = np.bincount(slots.ravel(), inside.ravel(), len(_RADII) * count**2).reshape(len(_RADII), -1)
    sites = np.maximum(np.bincount(elements, minlength=count), 1)
    scale = 4 * np.pi * _RADII[:, None] ** 2 * np.sqrt(np.outer(sites, sites).ravel() * len(_RADII))
    return (neighbours / scale).ravel()
