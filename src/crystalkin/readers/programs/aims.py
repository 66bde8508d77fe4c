"""FHI-aims's geometry.in. ASE's reader refuses a file with both Cartesian and fractional atoms."""

from collections.abc import Iterable, Iterator

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.readers.assembly import Listing, assemble, check_count, numbered
from crystalkin.readers.cells import as_lattice, as_vectors, fractional
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.species import from_symbol
from crystalkin.readers.streams import whole


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    yield Record(parse, whole(lines))


def parse(text: str) -> Entry:
    lines = [fields for line in text.split("\n") if (fields := line.partition("#")[0].split())]
    lattice = as_lattice([fields[1:4] for fields in lines if fields[0] == "lattice_vector"])
    atoms = [fields for fields in lines if fields[0] in ("atom", "atom_frac")]
    check_count(len(atoms))
    for count, atom in enumerate(atoms, start=1):
        if len(atom) < 5:
            raise StructureError(f"atom {count} is cut off: it needs three coordinates and a species")
    points = as_vectors([atom[1:4] for atom in atoms], "atom positions")
    positions = np.where([[atom[0] == "atom"] for atom in atoms], fractional(lattice, points), points)
    return Entry(*assemble(Listing(lattice, positions, numbered([from_symbol(atom[4]) for atom in atoms]))))
