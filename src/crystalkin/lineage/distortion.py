"""Whether two structures are one crystal but for a slight distortion. No parent is searched for.

They must have one formula and one ordering. Each is first averaged over its near translations, so that a
noisy supercell meets the primitive cell. Then the atoms are paired one for one, at equal volumes, within
limits that follow the defaults of pymatgen's `StructureMatcher`.

An invariant stands before the mapping, and can be compared with thousands of others in one step. It is part
of the definition: a pair that it rejects is no distortion, whoever asks.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats, parameters
from crystalkin.crystal.neighbours import pairs_within
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.smallest_cell import smallest_cell
from crystalkin.lineage.descent import link_limits
from crystalkin.lineage.mapping import Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.site_rules import SAME_SPECIES

_SITE_FOR_SITE = SAME_SPECIES._replace(subgroup=False)

_RADII = np.linspace(0.7, 2, 8)
_BLUR = 0.2
"""In atomic spacings, (V/N)^⅓: the spheres in which neighbours are counted, and the width of their edges."""


def find_distortion(first: Labelled, second: Labelled) -> Mapping | None:
    """The mapping of one onto the other if they are so alike. It does not depend on which is first."""
    if exact_formula(first.crystal) != exact_formula(second.crystal):
        return None
    settings = first.settings
    if not may_be_distortions(invariant(first), invariant(second)[None], settings)[0]:
        return None
    parent, child = sorted(
        (_smallest(first), _smallest(second)),
        key=lambda cell: (len(cell), cell.volume, cell.crystal.to_bytes()),
    )
    multiple = len(child) // len(parent)
    if multiple == 1:
        limits = link_limits(settings, settings.distortion_shift * _spacing(parent))
    else:  # The noise of a supercell may have been just too large to average over.
        limits = link_limits(settings, settings.distortion_noise, settings.overlay_strain)
    ratio = child.volume / parent.volume / multiple
    if max(ratio, 1 / ratio) > limits.volume_ratio:
        return None
    mapping = find_mapping(child, parent, _SITE_FOR_SITE, limits, [multiple])
    if mapping is None or _angle_change(mapping) > settings.distortion_angle:
        return None
    changes = child.crystal.occupancies - parent.crystal.occupancies[mapping.sites]
    return mapping if np.abs(changes).max() < VACANCY_THRESHOLD else None


def with_symmetry(mapping: Mapping, first: Labelled, second: Labelled) -> tuple[Mapping, bool]:
    """Their distortion between cells that know their space groups, and whether `first` is its child."""

    def cell(labelled: Labelled) -> PrimitiveCell:
        crystal = _smallest(labelled).crystal
        return labelled.cell if crystal is labelled.crystal else PrimitiveCell(crystal, labelled.settings)

    is_child = mapping.child is _smallest(first)
    child, parent = (first, second) if is_child else (second, first)
    return replace(mapping, child=cell(child), parent=cell(parent)), is_child


def exact_formula(crystal: Crystal) -> str:
    """Equal for two structures with the same atom fractions, whatever their cells."""
    return " ".join([f"{element}{share + 1e-9:.6f}" for element, share in crystal.fractions.items()])


def invariant(labelled: Labelled) -> Floats:
    """The number of sites of the smallest cell, its edges in atomic spacings, and then the radial profile."""
    if "invariant" not in labelled.derived:
        cell = _smallest(labelled)
        edges = np.array(cell.edges) / _spacing(cell)
        labelled.derived["invariant"] = np.concatenate([[len(cell)], edges, radial_profile(labelled)])
    return labelled.derived["invariant"]


def may_be_distortions(one: Floats, others: Floats, settings: Settings) -> NDArray[np.bool_]:
    """For one invariant, and a row for each other structure of that formula."""
    sites = others[:, 0]
    multiples = np.maximum(sites, one[0]) / np.minimum(sites, one[0])
    # The successive minima of a superlattice are 1 to m times the lattice's own, for a cell multiple m.
    ratios = (others[:, 1:4] / one[1:4]) ** np.where(sites < one[0], -1, 1)[:, None]
    slack = 1 - np.where(multiples == 1, settings.max_strain, settings.overlay_strain)
    possible = (
        (multiples % 1 == 0) & (ratios.min(axis=1) >= slack) & (ratios.max(axis=1) * slack <= multiples)
    )
    limits = np.where(multiples[possible] == 1, settings.distortion_profile, settings.supercell_profile)
    possible[possible] = ((others[possible, 4:] - one[4:]) ** 2).sum(axis=1) <= limits**2
    return possible


def _smallest(labelled: Labelled) -> PrimitiveCell:
    """It is given as P1, since finding its operations would cost more than they save."""
    if "smallest cell" not in labelled.derived:
        crystal, known = labelled.crystal, labelled.derived.get("invariant")
        if known is None or known[0] < len(crystal):
            crystal = smallest_cell(crystal, labelled.settings.distortion_noise)
        labelled.derived["smallest cell"] = PrimitiveCell(crystal, labelled.settings, space_group=1)
    return labelled.derived["smallest cell"]


def _spacing(cell: PrimitiveCell) -> float:
    return (cell.volume / len(cell)) ** (1 / 3)


def radial_profile(labelled: Labelled) -> Floats:
    """The running coordination numbers of each two elements, as the radii that they stand for.

    Dividing by a sphere's area and the density turns a difference in the count into a move of the
    neighbours, and each pair of elements is weighted by its share of all pairs. So the Euclidean distance
    between two profiles is about the root-mean-square change in the distances, in atomic spacings.
    """
    cell = _smallest(labelled)
    spacing, count = _spacing(cell), len(cell.crystal.elements)
    first, second, lengths = pairs_within(cell.lattice, cell.positions, (_RADII[-1] + _BLUR) * spacing)
    elements = (cell.crystal.occupancies > 0).argmax(axis=1)  # A mixed site counts as its first element.
    inside = np.clip((_RADII[:, None] - lengths / spacing) / (2 * _BLUR) + 0.5, 0, 1)
    slots = np.arange(len(_RADII))[:, None] * count**2 + elements[first] * count + elements[second]
    neighbours = np.bincount(slots.ravel(), inside.ravel(), len(_RADII) * count**2).reshape(len(_RADII), -1)
    sites = np.maximum(np.bincount(elements, minlength=count), 1)
    scale = 4 * np.pi * _RADII[:, None] ** 2 * np.sqrt(np.outer(sites, sites).ravel() * len(_RADII))
    return (neighbours / scale).ravel()


def _angle_change(mapping: Mapping) -> float:
    """Degrees. The largest, among the angles of the parent's shortest basis."""
    strained = np.linalg.solve(mapping.matrix, mapping.child.lattice)
    angles = zip(parameters(strained)[3:], parameters(mapping.parent.lattice)[3:], strict=True)
    return max(abs(after - before) for after, before in angles)
