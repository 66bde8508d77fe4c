"""The `_atom_site` loop: which species are where."""

import re
from functools import lru_cache

import numpy as np

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats
from crystalkin.readers import limits
from crystalkin.readers.assembly import NO_SITE, Row
from crystalkin.readers.cells import as_lattice, fractional
from crystalkin.readers.cif.syntax import Block, number
from crystalkin.readers.orbits import snap_rounded
from crystalkin.readers.space_groups import Settings
from crystalkin.readers.species import (
    LIGHT,
    Species,
    from_label,
    from_symbol,
    from_type,
    names_group,
    names_several,
)

_UNKNOWN = ("?", ".")
_PLAIN = {symbol: ((from_symbol(symbol), 1.0),) for symbol in SYMBOLS[:103] if symbol not in ("N", "O")}
"""Type symbols to which the label has nothing to add. That of an O or N may imply hydrogen."""
_MULTIPLICITY = re.compile(r"\.?(\d{1,4})[a-zA-Z]?")
_NO_ATOM = re.compile(r"(?i)(?:vac?|vacancy|dum|dummy)\d*|Q\d+")
"""Vacancies, markers, and the difference peaks that SHELX leaves behind."""


def listed_sites(
    block: Block, lattice: Floats, formula: dict[str, float], settings: Settings, repairs: list[str]
) -> tuple[list[Row], Floats, bool]:
    """The rows, their fractional positions, and whether hydrogen is listed without a position."""
    kind = "fract" if "_atom_site_fract_x" in block else "cartn"
    axes = [block.column(f"_atom_site_{kind}_{axis}") for axis in "xyz"]
    count = len(axes[0])
    if not count or all(value == "?" for axis in axes for value in axis):
        raise StructureError("has a cell but no atom sites; it may be cut off")
    if count > 10 * limits.SITES:
        raise StructureError(f"lists {count:,} sites; the limit is {limits.SITES:,}")
    types, labels, occupancies, attached, flags = (
        block.texts(f"_atom_site_{name}") or [""] * count
        for name in ("type_symbol", "label", "occupancy", "attached_hydrogens", "calc_flag")
    )
    if any(len(column) != count for column in (*axes, types, labels, occupancies, attached, flags)):
        raise StructureError("the _atom_site columns are incomplete, or not in one loop")
    known = frozenset(formula) or _declared_elements(block, types)
    capitals = not any(label[1:2].islower() and label[:3].lower() != "wat" for label in labels)
    mixed_case = any(symbol[1:2].islower() and symbol[:3].lower() != "wat" for symbol in types)

    widths = _crenel_widths(block)
    counts = multiplicities(block) if any("." in axis for axis in axes) else []

    rows, positions, unplaced_hydrogen = [], [], False
    for index, point in enumerate(zip(*axes, strict=True)):
        name = labels[index] or f"{types[index]}{index + 1}"
        shares = _PLAIN.get(types[index]) or _species(
            types[index][:200], labels[index][:40], known, capitals, mixed_case
        )
        occupancy = number(occupancies[index], f"the occupancy of {name}") if occupancies[index] else 1.0
        occupancy *= widths.get(name, 1.0)
        hydrogen = bool(shares) and shares[0][0].element == "H"
        light = bool(shares) and all(species.element in LIGHT for species, _ in shares)
        if "." in point and kind == "fract":
            stated = counts[index] if index < len(counts) else 0
            point = _with_zeros(point, stated, light, lattice, settings)
        if flags[index].lower() == "dum" or (light and point[0] in _UNKNOWN):
            unplaced_hydrogen |= hydrogen
            cause = NO_SITE if shares and not hydrogen else "it is a dummy site, with no position"
            repairs.append(f"{name} left out: {cause}")
        elif shares:
            try:
                position = (float(point[0]), float(point[1]), float(point[2]))
            except ValueError:
                x, y, z = (number(value, f"a coordinate of {name}") for value in point)
                position = (x, y, z)
            unplaced_hydrogen |= attached[index].strip("0.") != ""
            for species, share in shares:
                rows.append(Row(name, species, occupancy * share))
                positions.append(position)
        elif occupancy == 0 or _NO_ATOM.fullmatch(types[index] or name):
            repairs.append(f"{name} left out: it is not an atom")
        else:
            raise StructureError(f"site {name} names no element; give it one in _atom_site_type_symbol")
    coordinates = np.array(positions).reshape(-1, 3)
    return (
        rows,
        coordinates if kind == "fract" else _fractional(block, lattice, coordinates),
        unplaced_hydrogen,
    )


def _crenel_widths(block: Block) -> dict[str, float]:
    """In a modulated crystal, a crenel or sawtooth function puts an atom in that share of the cells."""
    widths: dict[str, float] = {}
    for kind, function in (("occ", "crenel"), ("displace", "sawtooth")):
        tag = f"_atom_site_{kind}_special_func_"
        columns = block.texts(f"{tag}atom_site_label"), block.texts(f"{tag}{function}_w")
        widths |= {
            name: number(width, f"the width of {name}")
            for name, width in zip(*columns, strict=False)
            if width
        }
    return widths


def multiplicities(block: Block) -> list[int]:
    """Each row's, from a column of its own or from a Wyckoff symbol such as `.8h`, and else 0."""
    tags = ("symmetry_multiplicity", "site_symmetry_multiplicity", "wyckoff_symbol")
    cells = block.texts(*(f"_atom_site_{tag}" for tag in tags))
    return [int(match[1]) if (match := _MULTIPLICITY.fullmatch(cell)) else 0 for cell in cells]


def _with_zeros(
    point: tuple[str, ...], multiplicity: int, light: bool, lattice: Floats, settings: Settings
) -> tuple[str, ...]:
    """ICSD writes `.` for a coordinate of 0. Since it may also mean "unknown", the site has to bear that out.

    Either the position has the stated multiplicity, or its symmetry leaves those coordinates no freedom.
    """
    zeroed = tuple("0" if value == "." else value for value in point)
    if "?" in point or (light and not multiplicity and set(point) == {"."}):
        return point
    position = np.array([[number(value, "a coordinate") for value in zeroed]])
    for _, operations in settings if np.abs(position).max() < 1e6 else ():
        snapped = snap_rounded(lattice, position, operations)
        offsets = operations.apply(snapped)[0] - snapped
        site_symmetry = operations.rotations[np.abs(offsets - np.rint(offsets)).max(axis=1) < 1e-6]
        free = np.abs(site_symmetry.mean(axis=0)).sum(axis=1) > 1e-9  # The mean projects onto the free moves.
        fixed = not any(is_free and value == "." for is_free, value in zip(free, point, strict=True))
        if len(operations) == multiplicity * len(site_symmetry) if multiplicity else fixed:
            return zeroed
    return point


def _declared_elements(block: Block, types: list[str]) -> frozenset[str]:
    """Where they are spelled as elements are, or all in capitals."""
    symbols = {*block.texts("_atom_type_symbol"), *types}
    if any(symbol[1:2].islower() for symbol in symbols):
        symbols = {symbol for symbol in symbols if not symbol[1:2].isupper()}
    return frozenset(
        species.element for symbol in symbols for species, _ in from_type(symbol, "", frozenset())
    )


@lru_cache(maxsize=16384)
def _species(
    symbol: str, label: str, known: frozenset[str], capitals: bool, mixed_case: bool
) -> tuple[tuple[Species, float], ...]:
    """The type symbol decides. Only without one does the label."""
    if names_several(symbol or label, joined=bool(symbol)):
        raise StructureError(
            f"site {label} is a mixture, {symbol or label}, without shares; give each element a row"
        )
    if mixed_case and names_group(symbol, known):
        raise StructureError(f"site {label} is the group {symbol}; give each of its atoms a row")
    if symbol and (shares := from_type(symbol, label, known)):
        return shares
    species = None if _NO_ATOM.fullmatch(symbol or label) else from_label(symbol or label, known, capitals)
    return ((species, 1.0),) if species else ()


def _fractional(block: Block, lattice: Floats, cartesian: Floats) -> Floats:
    """Without a matrix of its own, a block has a along x and b in the xy plane."""
    for name, inverse in (
        ("fract_tran", False),
        ("fract_transf", False),
        ("cartn_tran", True),
        ("cartn_transf", True),
    ):
        tag = f"_atom_sites_{name}_"
        if f"{tag}matrix_11" in block:
            matrix = as_lattice(
                [[number(block.text(f"{tag}matrix_{i}{j}"), tag) for j in "123"] for i in "123"]
            ).T
            shift = [number(block.text(f"{tag}vector_{i}") or "0", tag) for i in "123"]
            return fractional(matrix, cartesian - shift) if inverse else cartesian @ matrix + shift
    return fractional(lattice, cartesian)
