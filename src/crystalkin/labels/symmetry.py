"""Symmetry searches: moyopy for speed, and spglib where the answer is borderline."""

import logging
import math
import os
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

import moyopy
import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, Integers, inverse
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.canonical import canonical_cell
from crystalkin.labels.groups import multiplicities, point_group_order
from crystalkin.labels.label import VACANCY, Label, Species
from crystalkin.labels.point_groups import generating, numbers_of

EXACT = 1e-4
"""Å. The tolerance for a cell that has been symmetrised already."""

SETTING = moyopy.Setting.standard()

logging.getLogger("moyo").setLevel(logging.ERROR)  # It warns of every supercell that it is given.
os.environ.setdefault("SPGLIB_WARNING", "OFF")


class Tolerance(NamedTuple):
    distance: float
    """Å."""
    angle: float
    """Degrees, between lattice vectors."""


@dataclass(frozen=True, eq=False)
class Symmetry:
    """The space group of one cell, and how it sorts the cell's sites."""

    number: int
    order: int
    """The number of operations in that cell. Between two groups of one cell, its ratio is the index."""
    wyckoffs: list[str]
    """Each site's letter."""
    orbits: list[int]
    """For each site, the first site of its orbit."""


@dataclass(frozen=True, eq=False)
class OwnSymmetry(Symmetry):
    """That of a canonical cell, with x_standard = (x - origin) @ basis in the standard primitive cell."""

    basis: Integers
    origin: Floats

    @cached_property
    def generators(self) -> tuple[Floats, Floats]:
        """The matrices W and translations t of operations x -> x @ W + t that generate the group."""
        standard, translations, chosen = _standard_operations(self.number)
        rotations = self.basis @ standard[chosen] @ self._inverse
        return rotations, translations[chosen] @ self._inverse + self.origin - self.origin @ rotations

    @cached_property
    def rotations(self) -> set[int]:
        """The numbers of all its rotations."""
        rotations = self.basis @ _standard_operations(self.number)[0] @ self._inverse
        return set(numbers_of(np.rint(rotations).astype(np.int64)))

    @cached_property
    def _inverse(self) -> Floats:
        return inverse(self.basis)


@cache
def _standard_operations(number: int) -> tuple[Integers, Floats, list[int]]:
    """The rotations and translations in the standard primitive cell, and the positions of generators."""
    listed = moyopy.operations_from_number(number, setting=SETTING, primitive=True)
    rotations = np.array(listed.rotations).transpose(0, 2, 1)
    return rotations, np.array(listed.translations), generating(rotations)


class Search:
    """moyopy's result for one cell, unpacked on demand."""

    def __init__(self, dataset: moyopy.MoyoDataset) -> None:
        self.dataset = dataset
        self.tolerance = dataset.symprec
        """The one used in the end. moyopy tightens it until the operations form a group."""
        self.primitive_sites = dataset.mapping_std_prim
        """For each site, its counterpart in the primitive cell."""
        cells = len(self.primitive_sites) // (max(self.primitive_sites) + 1)
        self.order = point_group_order(dataset.number) * cells

    @cached_property
    def symmetry(self) -> Symmetry:
        known = multiplicities(self.dataset.number)
        letters = [letter if letter in known else "A" for letter in self.dataset.wyckoffs]  # Pmmm's 27th
        return Symmetry(self.dataset.number, self.order, letters, self.dataset.orbits)

    def idealised(self, like: Crystal, occupancies: Floats) -> Crystal:
        """The symmetrised primitive cell, given occupancies that are equal within each orbit."""
        cell = self.dataset.prim_std_cell
        rows = np.empty((cell.num_atoms, occupancies.shape[1]))
        rows[self.primitive_sites] = occupancies
        return replace(
            like, lattice=np.array(cell.basis), positions=np.array(cell.positions), occupancies=rows
        )

    def misfit(self, crystal: Crystal, ideal: Crystal) -> float:
        """Å. About how far an atom or a corner of the searched cell lies from its idealised place."""
        basis = np.array(self.dataset.prim_std_linear).T
        offsets = (crystal.positions - self.dataset.prim_std_origin_shift) @ inverse(basis)
        offsets -= ideal.positions[self.primitive_sites]
        moves = (offsets - np.rint(offsets)) @ ideal.lattice
        given, metric = basis @ crystal.lattice, ideal.lattice @ ideal.lattice.T
        stretch = np.abs(given @ given.T - metric).max() / math.sqrt(metric.diagonal().min())
        return max(math.sqrt(np.einsum("ij,ij->i", moves, moves).max()), stretch / 2)


def search(lattice: Any, positions: Any, types: list[int], tolerance: Tolerance) -> Search | None:
    """Find the symmetry of a cell given as nested lists; None if it has no consistent one."""
    try:
        dataset = moyopy.MoyoDataset(
            moyopy.Cell(lattice, positions, types),
            symprec=tolerance.distance,
            angle_tolerance=math.radians(tolerance.angle),
            setting=SETTING,
        )
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A Rust panic is no Exception.
        return None
    return Search(dataset)


def site_types(crystal: Crystal) -> Integers:
    """Equal numbers for equally occupied sites, whatever the order of the sites."""
    rows = list(map(tuple, crystal.occupancies.round(6).tolist()))
    numbers = {row: number for number, row in enumerate(sorted(set(rows), reverse=True))}
    return np.array([numbers[row] for row in rows])


def search_crystal(crystal: Crystal, tolerance: float, settings: Settings) -> Search | None:
    lattice, positions = crystal.lattice.tolist(), crystal.positions.tolist()
    return search(
        lattice, positions, site_types(crystal).tolist(), Tolerance(tolerance, settings.angle_tolerance)
    )


@lru_cache(maxsize=4096)
def species_of(elements: tuple[str, ...], occupancy: tuple[float, ...]) -> Species:
    names = [element for element, share in zip(elements, occupancy, strict=True) if share > 0]
    return tuple(sorted([*names, VACANCY]) if 1 - sum(occupancy) >= VACANCY_THRESHOLD else names)


def label_of(crystal: Crystal, symmetry: Symmetry) -> Label:
    rows = crystal.occupancies.tolist()
    orbits = Counter((symmetry.wyckoffs[site], tuple(rows[site])) for site in set(symmetry.orbits))
    parts = ((letter, species_of(crystal.elements, row), n) for (letter, row), n in orbits.items())
    return Label.of(symmetry.number, parts)


def own_symmetry(crystal: Crystal, settings: Settings) -> tuple[Crystal, OwnSymmetry]:
    """The structure's canonical, symmetrised primitive cell, and the symmetry of that cell.

    Labels are defined by spglib's answer. Most cells have one answer from well below the tolerance to well
    above it, and there moyopy gives the same in a fraction of the time.
    """
    tolerance = settings.symmetry_tolerance
    loose = search_crystal(crystal, tolerance * settings.symmetry_margin, settings)
    if loose and loose.tolerance > tolerance:
        ideal = loose.idealised(crystal, crystal.occupancies)
        # An operation misplaces an atom by up to twice its distance from its idealised place.
        if loose.order == 1 or 2 * loose.misfit(crystal, ideal) < tolerance / settings.symmetry_margin:
            return _canonical(ideal, loose)
    tight = search_crystal(crystal, tolerance * settings.rounding_share, settings)
    cell = _canonical(tight.idealised(crystal, crystal.occupancies), tight)[0] if tight else crystal
    ideal = _symmetrised_by_spglib(cell, settings)
    exact = search_crystal(ideal, min(EXACT, tolerance), settings)
    if exact is None:
        raise StructureError(f"no space group fits at a tolerance of {tolerance} Å")
    return _canonical(exact.idealised(ideal, ideal.occupancies), exact)


def exact_symmetry(cell: Crystal, settings: Settings) -> OwnSymmetry:
    """That of a primitive cell which has been symmetrised already."""
    found = search_crystal(cell, min(EXACT, settings.symmetry_tolerance), settings)
    if found is None:
        raise StructureError("no space group fits the symmetrised cell")
    whole, basis = found.symmetry, np.rint(np.linalg.inv(found.dataset.prim_std_linear).T).astype(np.int64)
    origin = np.array(found.dataset.prim_std_origin_shift)
    return OwnSymmetry(whole.number, whole.order, whole.wyckoffs, whole.orbits, basis, origin)


def _canonical(ideal: Crystal, found: Search) -> tuple[Crystal, OwnSymmetry]:
    cell, order, basis, origin = canonical_cell(ideal, site_types(ideal))
    source = {primitive: site for site, primitive in enumerate(found.primitive_sites)}
    sites = [source[primitive] for primitive in order]
    whole, first = found.symmetry, dict[int, int]()
    orbits = [first.setdefault(whole.orbits[site], new) for new, site in enumerate(sites)]
    letters = [whole.wyckoffs[site] for site in sites]
    return cell, OwnSymmetry(whole.number, point_group_order(whole.number), letters, orbits, basis, origin)


def _symmetrised_by_spglib(crystal: Crystal, settings: Settings) -> Crystal:
    import spglib

    types = site_types(crystal)
    try:
        found = spglib.standardize_cell(
            (crystal.lattice, crystal.positions, types),  # type: ignore[arg-type]
            to_primitive=True,
            symprec=settings.symmetry_tolerance,
            angle_tolerance=settings.angle_tolerance,
        )
    except spglib.SpglibError as error:
        raise StructureError(f"the symmetry search failed: {error}") from None
    if found is None:
        raise StructureError("the symmetry search failed: two sites may be too close")
    lattice, positions, new_types = map(np.array, found)
    rows = crystal.occupancies[np.unique(types, return_index=True)[1]][new_types]
    return replace(crystal, lattice=lattice, positions=positions, occupancies=rows)
