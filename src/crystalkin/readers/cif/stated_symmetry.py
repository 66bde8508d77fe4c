"""Which operations a CIF block means, when it lists them and when it only names its group."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, parameters, squared_distances, volume
from crystalkin.crystal.neighbours import close_pairs
from crystalkin.crystal.structure import Crystal
from crystalkin.readers import space_groups
from crystalkin.readers.assembly import MOVED, Listing
from crystalkin.readers.cells import compact_basis
from crystalkin.readers.cif.atom_sites import multiplicities
from crystalkin.readers.cif.listed_operations import listed_operations
from crystalkin.readers.cif.occupancies import SITE_FACTORS, assemble_as_meant
from crystalkin.readers.cif.stated_formula import StatedFormula, contents_of, heavy
from crystalkin.readers.cif.syntax import Block
from crystalkin.readers.operations import IDENTITY, Operations
from crystalkin.readers.space_groups import Settings

_HALL = ("_space_group_name_hall", "_symmetry_space_group_name_hall")
_HERMANN_MAUGUIN = (
    "_space_group_name_h-m_alt",
    "_symmetry_space_group_name_h-m",
    "_space_group_name_h-m_full",
    "_space_group_name_h-m",
    "_space_group_name_h-m_ref",
)
_SUPERSPACE = ("_space_group_ssg_name", "_space_group_ssg_name_it")
_NUMBER = ("_space_group_it_number", "_symmetry_int_tables_number")
_SPARSE = 60.0
"""Å³ an atom. Few solids are this empty, so the sites are likely an asymmetric unit."""
_CLASH = 0.9
"""Å. No two atoms other than hydrogen are this close."""
_CONTACT = 3.0
"""Å. Settings are compared by their shortest distance up to this."""
LISTED = "as listed"


def settings_of(block: Block, lattice: Floats, repairs: list[str]) -> Settings:
    """Listed operations come first, then the Hall symbol, the Hermann-Mauguin symbol, and the number."""
    listed = listed_operations(block, repairs)
    name, named = named_group(block)
    if listed:
        return ((LISTED, listed), *_completions(listed, name, named, lattice))
    if not name:
        repairs.append("no symmetry is given: taken as P 1")
        return (("P 1", IDENTITY),)
    if not (fitting := _fitting(named, lattice)):
        fault = "does not fit the cell's edges and angles" if named else "is not known"
        raise StructureError(f"no symmetry operations are listed, and the space group {name[:60]!r} {fault}")
    if name.isdecimal() and int(name) > 1:
        repairs.append(f"only the space group's number is given: taken on the axes of {fitting[0][0]}")
    return fitting


def _completions(listed: Operations, name: str, named: Settings, lattice: Floats) -> Settings:
    """The larger groups that the symbol asks for, where the list lacks its centring or some other operation.

    Programs also write a whole cell with x,y,z and keep the symbol, so the sites have to decide.
    """
    if named and all(len(operations) <= len(listed) for _, operations in named):
        return ()
    larger = [
        (symbol, operations)
        for symbol, operations in _fitting(named, lattice)
        if len(operations) > len(listed) and _order_of_both(listed, operations) == len(operations)
    ]
    letter = name.lstrip("- ")[:1].upper()
    if not larger and len(listed) > 1 and letter in (*"ABCIFR",) and not listed.centred:
        centring = space_groups.centring(letter)  # The symbol may be of a setting that is in no table.
        a, b, _, alpha, beta, gamma = parameters(lattice)
        on_axes = letter != "R" or np.allclose([a / b, alpha / 90, beta / 90, gamma / 120], 1, atol=0.01)
        if (
            on_axes
            and (_fitting(named, lattice) or not named)
            and _order_of_both(listed, centring) == len(listed) * len(centring)
        ):
            larger.append((name[:60], listed.joined(centring)))
    return tuple(larger)


def _order_of_both(first: Operations, second: Operations) -> int:
    try:
        return len(first.joined(second))
    except StructureError:
        return 0


def _fitting(settings: Settings, lattice: Floats) -> Settings:
    """The cell chooses the axes, and where it allows several, the standard ones. The origin stays open."""
    fitting = [s for s in settings if s[1].fit(lattice, 1e-4)] or [s for s in settings if s[1].fit(lattice)]
    return tuple(s for s in fitting if s[0].partition(":")[0] == fitting[0][0].partition(":")[0])


def named_group(block: Block) -> tuple[str, Settings]:
    """The block's name for its space group, and the settings that it may mean."""
    hall, symbol, count = block.text(*_HALL), block.text(*_HERMANN_MAUGUIN), block.text(*_NUMBER)
    if settings := space_groups.from_hall(hall):
        return hall, settings
    symbol = symbol or block.text(*_SUPERSPACE).partition("(")[0]  # C2/m(a0g)0s is C2/m on average.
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
    operations: Operations
    crystal: Crystal
    repairs: tuple[str, ...]

    def outcome(self, *notes: str) -> tuple[Crystal, tuple[str, ...], Operations]:
        return self.crystal, (*notes, *self.repairs), self.operations


def in_best_setting(
    listing: Listing, settings: Settings, block: Block, formula: StatedFormula
) -> tuple[Crystal, tuple[str, ...], Operations]:
    """Try each setting, and keep the one that the formula, the multiplicities and the distances support."""
    if len(settings) == 1:
        return *assemble_as_meant(replace(listing, operations=settings[0][1]), formula), settings[0][1]
    trials, failures = [], []
    for name, operations in settings:
        try:
            crystal, repairs = assemble_as_meant(replace(listing, operations=operations), formula)
        except StructureError as failure:
            failures.append(failure)
        else:
            misfit = _misfit(crystal, repairs, block, formula)
            trials.append(_Trial(misfit, _clearance(crystal), name, operations, crystal, repairs))
    if not trials:
        raise failures[0]
    if trials[0].name == LISTED:
        # A larger group that adds no atom, or puts one where there is no room, is not what the list lacks.
        atoms = len(trials[0].crystal)
        trials[1:] = [t for t in trials[1:] if len(t.crystal) > atoms and t.clearance > _CLASH]
    trials = [trial for trial in trials if trial.misfit == min(other.misfit for other in trials)]
    if trials[0].name == LISTED:
        listed = trials[0]
        trials = [trial for trial in trials[1:] if _fills_gaps(trial, listed, formula)]
        if not trials:
            return listed.outcome()
    best, *others = sorted(trials, key=lambda trial: -round(trial.clearance, 4))
    if settings[0][0] == LISTED:
        count = len(settings[0][1])
        lack = "only x,y,z is listed" if count == 1 else f"only {count} operations are listed"
        return best.outcome(f"{lack}: the operations of {best.name} were applied")
    for other in others:
        first, second = _surroundings(best.crystal), _surroundings(other.crystal)
        same = len(first) == len(second) and np.allclose(first, second)
        if other.clearance > 0.9 * best.clearance and not same:
            raise StructureError(f"the space group may be {best.name!r} or {other.name!r}; say which")
    return best.outcome(f"the space group's setting is not given: {best.name} fits the sites best")


def _fills_gaps(larger: _Trial, listed: _Trial, formula: StatedFormula) -> bool:
    """Where the block's statements do not decide, the symbol is believed if the cell has room for it."""
    if formula.distance(larger.crystal) > formula.distance(listed.crystal) + 0.001:
        return False
    sparse = volume(listed.crystal.lattice) / listed.crystal.occupancies.sum() > _SPARSE
    no_closer = len(listed.operations) > 1 and larger.clearance > 0.99 * listed.clearance
    return sparse or no_closer or larger.clearance > 1.5


def _misfit(crystal: Crystal, repairs: tuple[str, ...], block: Block, formula: StatedFormula) -> float:
    found, stated = sum(heavy(contents_of(crystal)).values()), sum(heavy(formula.contents).values())
    misfit = int(formula.distance(crystal) > 0.02)
    misfit += abs(found - stated) > 0.05 * stated > 0
    if (counts := multiplicities(block)) and all(counts):
        places = zip(*(block.raw(f"_atom_site_fract_{axis}") for axis in "xyz"), counts, strict=False)
        misfit += sum(place[3] for place in set(places)) != len(crystal)
    # On the wrong origin, atoms land beside special positions. That is weaker evidence than a statement.
    return misfit + sum(any(words in repair for repair in repairs) / 2 for words in (MOVED, SITE_FACTORS))


def _surroundings(crystal: Crystal) -> Floats:
    """The distances from the first site to all, which two origins share only if they give one crystal."""
    return np.sort(squared_distances(crystal.lattice, crystal.positions[:1], crystal.positions)[0])


def _clearance(crystal: Crystal) -> float:
    """The shortest distance between two atoms that must both be there, hydrogen aside."""
    columns = [element != "H" for element in crystal.elements]
    positions = crystal.positions[crystal.occupancies[:, columns].sum(axis=1) > 0.55]
    lattice, matrix = compact_basis(crystal.lattice)
    if matrix is not None:
        positions = positions @ matrix
    first, second, distances = close_pairs(lattice, positions, positions, _CONTACT)
    return float(distances[first != second].min(initial=_CONTACT))
