"""CASTEP's .cell files.

ASE's reader looks for an installed CASTEP and runs it, and takes no notice of mixed atoms.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, from_parameters
from crystalkin.readers.assembly import Listing, Row, assemble, check_count
from crystalkin.readers.cells import as_lattice, as_vectors, fractional
from crystalkin.readers.cif.syntax import number
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.species import from_symbol
from crystalkin.readers.streams import whole

_BOHR = 0.529177210903
_UNITS = {"ang": 1.0, "bohr": _BOHR, "a0": _BOHR, "nm": 10.0, "pm": 0.01, "cm": 1e8, "m": 1e10}
_MIXTURE = re.compile(r"(?i)mixture\s*[=:]?\s*\(\s*\d+[\s,]+([^\s)]+)")

Blocks = dict[str, list[list[str]]]


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    yield Record(parse, whole(lines))


def parse(text: str) -> Entry:
    blocks = _blocks(text)
    lattice = _lattice(blocks)
    kind = "positions_frac" if "positions_frac" in blocks else "positions_abs"
    if kind not in blocks:
        raise StructureError("has no whole POSITIONS_FRAC or POSITIONS_ABS block")
    scale, atoms = _with_unit(blocks[kind])
    check_count(len(atoms))
    rows = []
    for count, (symbol, *fields) in enumerate(atoms, start=1):
        species, weight = from_symbol(symbol), _MIXTURE.search(" ".join(fields))
        rows.append(Row(f"{species.element}{count}", species, number(weight[1], "a weight") if weight else 1))
    points = _numbers([atom[1:4] for atom in atoms], "atom positions")
    positions = points if kind == "positions_frac" else fractional(lattice, points * scale)
    return Entry(*assemble(Listing(lattice, positions, rows)))


def _blocks(text: str) -> Blocks:
    """The rows between each `%BLOCK name` and its `%ENDBLOCK`."""
    blocks: Blocks = {}
    name, rows = "", list[list[str]]()
    for line in text.split("\n"):
        fields = re.split("[!#;]", line)[0].split()
        if fields and fields[0].lower() == "%block":
            name, rows = "".join(fields[1:2]).lower(), []
        elif fields and fields[0].lower() == "%endblock":
            blocks[name], rows = rows, []
        elif fields:
            rows.append(fields)
    return blocks


def _lattice(blocks: Blocks) -> Floats:
    if "lattice_cart" in blocks:
        scale, rows = _with_unit(blocks["lattice_cart"])
        return as_lattice(_numbers(rows, "cell vectors") * scale)
    scale, rows = _with_unit(blocks.get("lattice_abc", []))
    if len(rows) != 2:
        raise StructureError("has no whole LATTICE_CART or LATTICE_ABC block")
    edges, angles = _numbers(rows, "cell's edges and angles")
    if not ((edges > 0) & (angles > 0) & (angles < 180)).all():
        raise StructureError("the cell has no volume")
    return as_lattice(from_parameters(*(edges * scale), *angles))


def _with_unit(rows: list[list[str]]) -> tuple[float, list[list[str]]]:
    if not rows or len(rows[0]) > 1:
        return 1.0, rows
    if (unit := rows[0][0].lower()) not in _UNITS:
        raise StructureError(f"{unit[:40]!r} is not a unit of length")
    return _UNITS[unit], rows[1:]


def _numbers(rows: list[list[str]], what: str) -> Floats:
    vectors = as_vectors([[number(field, f"one of the {what}") for field in row] for row in rows], what)
    if not np.abs(vectors).max() < 1e6:
        raise StructureError(f"one of the {what} is not finite, or absurdly large")
    return vectors
