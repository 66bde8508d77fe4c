"""The input of Quantum ESPRESSO's pw.x. ASE reads its namelists and cards, but no `ibrav` other than 0."""

import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from ase.io import espresso
from ase.units import Bohr

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, from_parameters
from crystalkin.readers.assembly import Listing, assemble, check_count, numbered
from crystalkin.readers.cells import as_lattice, fractional
from crystalkin.readers.programs.through_ase import reading
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.species import from_symbol
from crystalkin.readers.streams import whole

_CENTRINGS = {
    2: ((-1, 0, 1), (0, 1, 1), (-1, 1, 0)),
    3: ((1, 1, 1), (-1, 1, 1), (-1, -1, 1)),
    -3: ((-1, 1, 1), (1, -1, 1), (1, 1, -1)),
    7: ((1, -1, 1), (1, 1, 1), (-1, -1, 1)),
    9: ((1, 1, 0), (-1, 1, 0), (0, 0, 2)),
    -9: ((1, -1, 0), (1, 1, 0), (0, 0, 2)),
    91: ((2, 0, 0), (0, 1, -1), (0, 1, 1)),
    10: ((1, 0, 1), (1, 1, 0), (0, 1, 1)),
    11: ((1, 1, 1), (-1, 1, 1), (-1, -1, 1)),
    13: ((1, 0, -1), (0, 2, 0), (1, 0, 1)),
    -13: ((1, 1, 0), (-1, 1, 0), (0, 0, 2)),
}
"""The primitive vectors in halves of the conventional ones, from INPUT_PW as of version 6.5."""
_CARD = re.compile(r"(?i)\s*(?:atomic_positions|cell_parameters)")


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    yield Record(parse, whole(lines))


def parse(text: str) -> Entry:
    with reading("pw.x input"):
        namelists, lines = espresso.read_fortran_namelist(io.StringIO(text))
        system = namelists["system"]
        if system.get("space_group"):
            raise StructureError(
                "gives only the sites of a space group; give pw.x's output, which has them all"
            )
        check_count(system["nat"])
        cards = [line.upper() if _CARD.match(line) else line for line in map(_without_comment, lines)]
        alat = system.get("a") or system.get("celldm(1)", 0) * Bohr or None
        if system["ibrav"]:
            lattice = as_lattice(_bravais_lattice(system, alat))
        else:
            vectors = espresso.get_cell_parameters(cards, alat)[0]
            lattice = as_lattice([] if vectors is None else vectors)
        sites = espresso.get_atomic_positions(
            cards, system["nat"], lattice, alat or np.linalg.norm(lattice[0])
        )
        if not sites:
            raise StructureError("has no ATOMIC_POSITIONS")
        rows = numbered([from_symbol(espresso.label_to_symbol(label)) for label, *_ in sites])
    return Entry(*assemble(Listing(lattice, fractional(lattice, [site[1] for site in sites]), rows)))


def _without_comment(line: str) -> str:
    return re.split("[!#]", line)[0]


def _bravais_lattice(system: Mapping[str, Any], a: float | None) -> Floats:
    """In pw.x's own orientation, since the positions may be Cartesian."""
    ibrav = system["ibrav"]
    if not a or not (1 <= ibrav <= 14 or ibrav in (-3, -5, -9, -12, -13, 91)):
        raise StructureError(f"ibrav = {ibrav} is not known, or has neither celldm(1) nor A")
    if "a" in system:
        b, c = system.get("b", 0), system.get("c", 0)
        bc, ac, ab = (system.get(f"cos{pair}", 0) for pair in ("bc", "ac", "ab"))
    else:
        b, c = (a * system.get(f"celldm({index})", 0) for index in (2, 3))
        bc, ac, ab = (system.get(f"celldm({index})", 0) for index in (4, 5, 6 if ibrav == 14 else 4))
    if abs(ibrav) == 5:
        return a * _rhombohedral(ab, along_z=ibrav == 5)
    edges = (a, a if abs(ibrav) < 8 else b, a if abs(ibrav) < 4 else c)
    cosines = (
        bc if ibrav == 14 else 0,
        ac if ibrav in (-12, -13, 14) else 0,
        ab if ibrav in (12, 13, 14) else -0.5 if ibrav == 4 else 0,
    )
    conventional = from_parameters(*edges, *(math.degrees(math.acos(cosine)) for cosine in cosines))
    return np.array(_CENTRINGS[ibrav]) @ conventional / 2 if ibrav in _CENTRINGS else conventional


def _rhombohedral(cosine: float, along_z: bool) -> Floats:
    """Unit vectors around a threefold axis, which is z or else [111]."""
    x, y, z = math.sqrt((1 - cosine) / 2), math.sqrt((1 - cosine) / 6), math.sqrt((1 + 2 * cosine) / 3)
    if along_z:
        return np.array([[x, -y, z], [0, 2 * y, z], [-x, -y, z]])
    return (z + math.sqrt(2) * y * (1 - 3 * np.eye(3))) / math.sqrt(3)
