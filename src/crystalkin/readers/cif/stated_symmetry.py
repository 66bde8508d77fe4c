"""Which operations a CIF block means, when it lists them and when it only names its group."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, squared_distances, volume
from crystalkin.crystal.neighbours import close_pairs
from crystalkin.crystal.structure import Crystal
from crystalkin.readers.assembly import MOVED, Listing, assemble
from crystalkin.readers.cells import compact_basis
from crystalkin.readers.cif import space_groups
from crystalkin.readers.cif.space_groups import Settings
from crystalkin.readers.cif.stated_formula import distance_from, heavy_atoms, stated_contents
from crystalkin.readers.cif.syntax import TRIPLETS, Block
from crystalkin.readers.operations import IDENTITY, from_triplets

_HALL = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
_HERMANN_MAUGUIN = (
    "_space_group_name_h-m_alt",
    "_symmetry_space_group_name_h-m",
    "_space_group_name_h-m_full",
    "_space_group_name_h-m",
    "_space_group_name_h-m_ref",
)
_NUMBER = ("_space_group_it_number", "_symmetry_int_tables_number")
_SPARSE = 60.0
"""Å³ an atom. Few solids are this empty, so the sites are likely an asymmetric unit."""
_CONTACT = 3.0
"""Å. Settings are compared by their shortest distance up to this."""


def settings_of(block: Block, lattice: Floats, repairs: list[str]) -> Settings:
    """Listed operations decide, then the Hall symbol, the Hermann-Mauguin symbol, and the number."""
    triplets = block.raw(*TRIPLETS)
    if triplets:
        centrings = block.raw("_space_group_symop_magn_centering_xyz")
        operations = from_triplets((*triplets, *centrings))
        if len(operations) > 1:
            if operations.added and not centrings:
                repairs.append(f"{operations.added} symmetry operations added to complete the group")
            return (("as listed", operations),)
    name, named = named_group(block)
    if triplets and (not named or len(named[0][1]) == 1):
        return (("P 1", IDENTITY),)
    fitting = _fitting(named, lattice)
    if (
        triplets
    ):  # Programs write a whole cell with x,y,z and keep the symbol; people list an asymmetric unit.
        return (("P 1", IDENTITY), *fitting)
    if not name:
        repairs.append("no symmetry is given: taken as P 1")
        return (("P 1", IDENTITY),)
    if not fitting:
        fault = "does not fit the cell's edges and angles" if named else "is not known"
        raise StructureError(f"no symmetry operations are listed, and the space group {name[:60]!r} {fault}")
    if name.isdecimal() and int(name) > 1:
        repairs.append(f"only the space group's number is given: taken on the axes of {fitting[0][0]}")
    return fitting


def _fitting(settings: Settings, lattice: Floats) -> Settings:
    """The cell chooses the axes, and where it allows several, the standard ones. The origin stays open."""
    fitting = [s for s in settings if s[1].fit(lattice, 1e-4)] or [s for s in settings if s[1].fit(lattice)]
    return tuple(s for s in fitting if s[0].partition(":")[0] == fitting[0][0].partition(":")[0])


def named_group(block: Block) -> tuple[str, Settings]:
    """The block's name for its space group, and the settings that it may mean."""
    hall, symbol, count = block.text(*_HALL), block.text(*_HERMANN_MAUGUIN), block.text(*_NUMBER)
    if settings := space_groups.from_hall(hall):
        return hall, settings
    code = block.text("_space_group_it_coordinate_system_code")[:1]
    suffix = f":{code}" if code and code in "12hr" and ":" not in symbol else ""
    if symbol:
        spellings = map(space_groups.from_hermann_mauguin, (symbol + suffix, symbol))
        return symbol, next(filter(None, spellings), ())
    settings = space_groups.from_number(int(count)) if count.isdecimal() and len(count) < 4 else ()
    return count or hall, tuple(s for s in settings if s[0].lower().endswith(suffix)) or settings


class _Trial(NamedTuple):
    misfit: float
    """How many of the block's own statements the result contradicts."""
    clearance: float
    name: str
    crystal: Crystal
    repairs: tuple[str, ...]


def in_best_setting(
    listing: Listing, settings: Settings, block: Block, formula: dict[str, float]
) -> tuple[Crystal, tuple[str, ...]]:
    """Try each setting, and keep the one that the formula, the multiplicities and the distances support."""
    trials, failures = [], []
    for name, operations in settings:
        try:
            crystal, repairs = assemble(replace(listing, operations=operations))
        except StructureError as failure:
            failures.append(failure)
        else:
            trials.append(
                _Trial(_misfit(crystal, repairs, block, formula), _clearance(crystal), name, crystal, repairs)
            )
    if not trials:
        raise failures[0]
    trials = [trial for trial in trials if trial.misfit == min(other.misfit for other in trials)]
    if trials[0].name == "P 1":
        return _whole_cell_or_unit(trials)
    best, *others = sorted(trials, key=lambda trial: -round(trial.clearance, 4))
    for other in others:
        first, second = _surroundings(best.crystal), _surroundings(other.crystal)
        same = len(first) == len(second) and np.allclose(first, second)
        if other.clearance > 0.9 * best.clearance and not same:
            raise StructureError(f"the space group may be {best.name!r} or {other.name!r}; say which")
    note = f"the space group's setting is not given: {best.name} fits the sites best"
    return best.crystal, (note, *best.repairs)


def _whole_cell_or_unit(trials: list[_Trial]) -> tuple[Crystal, tuple[str, ...]]:
    """Only x,y,z is listed under another group's symbol, and nothing contradicts the sites as they are."""
    crystal = trials[0].crystal
    sparse = volume(crystal.lattice) / crystal.occupancies.sum() > _SPARSE
    for trial in sorted(trials[1:], key=lambda trial: -trial.clearance):
        if len(trial.crystal) > len(crystal) and trial.clearance > 0.9 and (sparse or trial.clearance > 1.5):
            note = f"only x,y,z is listed: the operations of {trial.name} were applied"
            return trial.crystal, (note, *trial.repairs)
    return crystal, trials[0].repairs


def _misfit(crystal: Crystal, repairs: tuple[str, ...], block: Block, formula: dict[str, float]) -> float:
    found, stated = heavy_atoms(crystal), sum(stated_contents(formula, block).values())
    misfit = int(distance_from(formula, found) > 0.02)
    misfit += abs(sum(found.values()) - stated) > 0.05 * stated > 0
    counts = block.texts("_atom_site_symmetry_multiplicity", "_atom_site_site_symmetry_multiplicity")
    if counts and all(count.isdecimal() and len(count) < 5 for count in counts):
        places = zip(*(block.raw(f"_atom_site_fract_{axis}") for axis in "xyz"), counts, strict=False)
        misfit += sum(int(place[3]) for place in set(places)) != len(crystal)
    # On the wrong origin, atoms land beside special positions. That is weaker evidence than a statement.
    return misfit + 0.5 * any(MOVED in repair for repair in repairs)


def _surroundings(crystal: Crystal) -> Floats:
    """The distances from the first site to all, which two origins share only if they give one crystal."""
    return np.sort(squared_distances(crystal.lattice, crystal.positions[:1], crystal.positions)[0])


def _clearance(crystal: Crystal) -> float:
    """The shortest distance between two atoms that must both be there, hydrogen aside."""
    heavy = [element != "H" for element in crystal.elements]
    positions = crystal.positions[crystal.occupancies[:, heavy].sum(axis=1) > 0.55]
    lattice, matrix = compact_basis(crystal.lattice)
    if matrix is not None:
        positions = positions @ matrix
    first, second, distances = close_pairs(lattice, positions, positions, _CONTACT)
    return float(distances[first != second].min(initial=_CONTACT))
