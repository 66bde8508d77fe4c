"""Mappings between frameworks: of one type, or of a type and one from which it derives."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, squared_distances
from crystalkin.crystal.settings import Settings
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.parents import Parent
from crystalkin.labels.symmetry import Tolerance, search
from crystalkin.lineage.frameworks import Framework, framework_of, wyckoff_set
from crystalkin.lineage.mapping import Limits, Mapping
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.mixing import play_one_part
from crystalkin.lineage.site_rules import ANY_ELEMENTS, SAME_ELEMENTS

K = TypeVar("K")

_ORBIT_FOR_ORBIT = SAME_ELEMENTS  # The kind of a framework's site is the size of its orbit.
_MOST_SETTINGS = 48


class Alignment(NamedTuple):
    """Where one cell lies in another: x -> x @ matrix + origin, which takes each site to one of `sites`."""

    matrix: Integers
    origin: Floats
    sites: Integers

    @classmethod
    def of(cls, mapping: Mapping) -> "Alignment":
        return cls(mapping.matrix, mapping.origin, mapping.sites)

    @classmethod
    def identity(cls, cell: Framework) -> "Alignment":
        return cls(np.eye(3, dtype=np.int64), np.zeros(3), np.arange(len(cell)))

    def then(self, other: "Alignment") -> "Alignment":
        origin = self.origin @ other.matrix + other.origin
        return Alignment(self.matrix @ other.matrix, origin, other.sites[self.sites])

    def inverse(self) -> "Alignment":
        """Of one that pairs the sites of two primitive cells."""
        matrix = np.rint(np.linalg.inv(self.matrix)).astype(np.int64)
        return Alignment(matrix, -self.origin @ matrix, self.sites.argsort())

    def mapping(self, child: Framework, parent: Framework) -> Mapping:
        """With the shifts and the strain that it needs, whatever their size."""
        offsets = child.positions @ self.matrix + self.origin - parent.positions[self.sites]
        offsets -= np.rint(offsets)
        mean = offsets.sum(axis=0) / len(offsets)
        moves = (offsets - mean) @ parent.lattice
        stretches = np.linalg.svd(child.inverse @ self.matrix @ parent.lattice, compute_uv=False).tolist()
        size = (stretches[0] * stretches[1] * stretches[2]) ** (1 / 3)
        return Mapping(
            child,
            parent,
            ANY_ELEMENTS,
            round(size**3 * child.volume / parent.volume),
            self.matrix,
            self.origin - mean,
            self.sites,
            moves,
            float(np.einsum("ij,ij->i", moves, moves).max()) ** 0.5,
            max(size / stretches[2] - 1, 1 - size / stretches[0]),
        )


def in_angstroms(mapping: Mapping) -> Mapping:
    """With the shifts in the parent's true cell."""
    assert isinstance(mapping.parent, Framework)
    scale = mapping.parent.scale
    return replace(mapping, displacements=mapping.displacements * scale, shift=mapping.shift * scale)


def type_limits(settings: Settings, *, between_members: bool = False) -> Limits:
    leeway = settings.type_leeway if between_members else 1
    return Limits(leeway * settings.type_shift, leeway * settings.type_strain, settings.max_volume_ratio)


def derivative_limits(settings: Settings) -> Limits:
    return Limits(settings.derivative_shift, settings.derivative_strain, settings.max_volume_ratio)


def isotypic(first: Framework, second: Framework, limits: Limits) -> Mapping | None:
    """Pair the sites of two frameworks that have one space group, orbit for orbit."""
    if len(first) != len(second) or not all(
        abs(ours / theirs - 1) <= limits.strain
        for ours, theirs in zip(first.edges, second.edges, strict=True)
    ):
        return None
    mapping = find_mapping(first, second, _ORBIT_FOR_ORBIT, limits, multiples=[1])
    return mapping if mapping and mapping.index == 1 else None


def fitting(
    cell: Framework, leaders: Iterable[tuple[K, Framework]], limits: Limits
) -> list[tuple[K, Mapping]]:
    """The leaders that a framework is isotypic with, the closest first."""
    found = [(key, mapping) for key, leader in leaders if (mapping := isotypic(cell, leader, limits))]
    return sorted(found, key=lambda each: round(each[1].cost, 4))


def lacking_an_orbit(cell: Framework, fuller: Framework, limits: Limits) -> Mapping | None:
    """Pair a framework's sites with those of another, one of whose orbits is left empty."""
    found = []
    for orbit in np.flatnonzero(np.bincount(fuller.orbits) == len(fuller) - len(cell)).tolist():
        kept, crystal = np.flatnonzero(fuller.orbits != orbit), fuller.crystal
        if ("without", orbit) not in fuller.derived:
            rest = replace(crystal, positions=crystal.positions[kept], occupancies=crystal.occupancies[kept])
            fuller.derived["without", orbit] = Framework(rest, fuller.settings, fuller.space_group)
        if step := isotypic(cell, fuller.derived["without", orbit], limits):
            found.append(Alignment(step.matrix, step.origin, kept[step.sites]).mapping(cell, fuller))
    return min(found, key=lambda each: each.cost, default=None)


class Aristotype:
    """A framework of higher symmetry that a structure proposes by itself: that of an idealised parent."""

    def __init__(self, child: Labelled, parent: Parent, index: int) -> None:
        self.child, self.parent, self.index = child, parent, index
        self.wyckoff_set = wyckoff_set(parent.label)

    @cached_property
    def cell(self) -> Framework:
        return Framework(self.parent.idealisation.crystal, self.child.settings, self.parent.label.space_group)

    @cached_property
    def alignment(self) -> Alignment:
        """Of the child in it."""
        matrix, origin = self.child.placement(self.parent)
        points = self.child.crystal.positions @ matrix + origin
        sites = squared_distances(self.cell.lattice, points, self.cell.positions).argmin(axis=1)
        return Alignment(matrix, origin, sites)

    def derivations(
        self, leaders: Iterable[tuple[K, Framework]], limits: Limits
    ) -> Iterator[tuple[K, Mapping]]:
        """The child's mapping onto each leader that this is isotypic with, the closest first."""
        child = framework_of(self.child)
        for key, step in fitting(self.cell, leaders, limits):
            assert isinstance(step.parent, Framework)
            mapping = self.alignment.then(Alignment.of(step)).mapping(child, step.parent)
            if is_informative(mapping):
                yield key, mapping


def aristotypes(labelled: Labelled) -> list[Aristotype]:
    """One for each geometry among a structure's parents, the nearest first."""
    if "aristotypes" not in labelled.derived:
        found: dict[tuple[int, str, float], Aristotype] = {}
        for parent in labelled.parents:
            if (index := parent.subgroup_index or 1) > 1 and parent.ancestor:
                each = Aristotype(labelled, parent, index)
                found.setdefault((index, each.wyckoff_set, parent.shift), each)
        labelled.derived["aristotypes"] = sorted(found.values(), key=_remoteness)
    return labelled.derived["aristotypes"]


def _remoteness(ideal: Aristotype) -> tuple[int, bool, float, str]:
    return ideal.index, ideal.parent.method == "vacancy", round(ideal.parent.shift, 2), ideal.wyckoff_set


def is_informative(mapping: Mapping) -> bool:
    """Whether it tells a crystallographer anything that the child derives from this parent."""
    settings = mapping.child.settings
    if not (mapping.within(derivative_limits(settings)) and mapping.index):
        return False
    is_packing = not mapping.parent.orbits.any()  # One orbit, as in fcc, which any dense alloy is near.
    return mapping.cost <= settings.derivative_exact or (not is_packing and keeps_ions_apart(mapping))


def keeps_ions_apart(mapping: Mapping) -> bool:
    """Whether no orbit of the parent gets both cations and anions of the child. With those mixed, nearly any
    dense compound derives from a close packing."""
    child, held = mapping.child.crystal, dict[int, set[str]]()
    main = child.occupancies.argmax(axis=1).tolist()
    for orbit, column in set(zip(mapping.parent.orbits[mapping.sites].tolist(), main, strict=True)):
        held.setdefault(orbit, set()).add(child.elements[column])
    return all(len(elements) == 1 or play_one_part(elements, child) for elements in held.values())


def equivalent_settings(cell: Framework) -> list[Alignment]:
    """The ways to lay a framework over itself that exchange whole orbits, the identity first.

    They are operations of the normalizer that its geometry nearly has. One exchanges the two sites of rock
    salt, so a mapping that ignores species may have put the anions on the cations.
    """
    if "settings" not in cell.derived:
        cell.derived["settings"] = list(_equivalent_settings(cell))
    return cell.derived["settings"]


def _equivalent_settings(cell: Framework) -> Iterator[Alignment]:
    yield Alignment.identity(cell)
    orbits, settings = cell.orbits, cell.settings
    if len(cell.kinds) == len(set(orbits.tolist())):
        return
    tolerance = Tolerance(settings.type_shift, settings.angle_tolerance)
    found = search(cell.lattice.tolist(), cell.positions.tolist(), [1] * len(cell), tolerance)
    if found is None or found.order <= len(cell.operations[0]):
        return
    listed, seen = found.dataset.operations, {orbits.tobytes()}
    rotations, shifts = np.array(listed.rotations).transpose(0, 2, 1), np.array(listed.translations)
    for rotation, shift in zip(rotations, shifts, strict=True):
        sites = squared_distances(cell.lattice, cell.positions @ rotation + shift, cell.positions).argmin(
            axis=1
        )
        images = orbits[sites]
        if images.tobytes() not in seen and (images == images[orbits]).all() and len(set(sites)) == len(cell):
            seen.add(images.tobytes())
            yield Alignment(rotation, shift, sites)
            if len(seen) == _MOST_SETTINGS:
                return
