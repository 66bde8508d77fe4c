"""Extended XYZ: frames of an atom count, a line of keys, and a line for each atom."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from crystalkin.crystal.errors import StructureError
from crystalkin.readers import limits
from crystalkin.readers.assembly import Listing, Row, assemble, check_count, numbered
from crystalkin.readers.cells import as_lattice, check_last_number, fractional
from crystalkin.readers.columns import id_of
from crystalkin.readers.records import Entry, ReadOptions, Record, refused
from crystalkin.readers.species import ase_shares, from_symbol

_PAIR = re.compile(
    r"""("[^"]*"|[^\s="]+)(?:\s*=\s*("(?:[^"\\]|\\.)*+"|'[^']*'|\{[^{}]*\}|\[(?:[^\[\]]|\[[^\[\]]*\])*+\]|\S*))?"""
)
_LAYOUT = ("lattice", "properties", "pbc", "occupancy")
_SYNONYMS = {
    "symbols": "species",
    "element": "species",
    "numbers": "z",
    "positions": "pos",
    "occ": "occupancy",
}


def find(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    lines = iter(lines)
    frame, lost = 0, False
    for line in lines:
        text = line.strip()
        if not (text.isdecimal() and len(text) < 12):
            if text and not lost:  # The next line that is only a number starts a frame again.
                lost = True
                frame += 1
                yield refused(f"{text[:40]!r} stands where an atom count should", f"frame {frame}")
            continue
        while text:
            frame += 1
            count, header = int(text), next(lines, "")
            atoms, text = _atom_lines(lines, count)
            keys = {k: v for k, v in _keys(header).items() if k.lower() not in _LAYOUT}
            identity, properties = id_of(keys, options.id_column)
            lost = count > limits.SITES
            yield Record(parse, f"{count}\n{header}{''.join(atoms)}", f"frame {frame}", identity, properties)
    if not frame:
        yield refused("is empty")


def _atom_lines(lines: Iterator[str], count: int) -> tuple[list[str], str]:
    """The frame's atoms, and the next frame's count if that came too soon."""
    atoms: list[str] = []
    size = 0
    for line in islice(filter(str.strip, lines), count if count <= limits.SITES else 0):
        if len(line) < 24 and (text := line.strip()).isdecimal() and len(text) < 12:
            return atoms, text
        size += len(line)
        if size > limits.STRUCTURE_BYTES:
            raise StructureError(f"a frame is longer than the limit of {limits.STRUCTURE_BYTES >> 20} MiB")
        atoms.append(line)
    return atoms, ""


def _keys(header: str) -> dict[str, str]:
    return {
        key.strip('"'): value[1:-1].replace('\\"', '"') if value[0] in "\"'" else value
        for key, value in _PAIR.findall(header[:1_000_000])
        if value
    }


def parse(text: str) -> Entry:
    first, header, *lines = text.rstrip("\n").split("\n") + [""] * (text.count("\n") < 2)
    count = int(first)
    check_count(count)
    if len(lines) < count:
        raise StructureError(f"is cut off: it has {len(lines)} of its {count} atoms")
    keys = {key.lower(): value for key, value in _keys(header).items()}
    if "lattice" not in keys:
        raise StructureError('has no cell: the second line of a frame needs Lattice="..."')
    numbers = re.findall(r"[^\s,\[\]{}]+", keys["lattice"])
    if len(numbers) != 9:
        raise StructureError(f"Lattice has {len(numbers)} numbers, not nine")
    lattice = as_lattice([numbers[:3], numbers[3:6], numbers[6:]])
    columns, width = _columns(keys.get("properties", "species:S:1:pos:R:3"))
    atoms = [line.split() for line in lines]
    for number, atom in enumerate(atoms, start=1):
        if len(atom) < width:
            raise StructureError(f"atom {number} is cut off: it has {len(atom)} of its {width} columns")
    start = columns["pos"]
    if not text[-1].isspace() and start + 3 == width:
        check_last_number([value for atom in atoms for value in atom[start:width]])
    positions = fractional(lattice, [atom[start : start + 3] for atom in atoms])
    rows = numbered([from_symbol(atom[columns["species"]]) for atom in atoms])
    if "occupancy" in columns or keys.get("occupancy", "").startswith("_JSON"):
        rows, sites = _with_occupancies(rows, atoms, columns, keys.get("occupancy", ""))
        positions = positions[sites]
    return Entry(*assemble(Listing(lattice, positions, rows)))


def _with_occupancies(
    rows: list[Row], atoms: list[list[str]], columns: dict[str, int], recorded: str
) -> tuple[list[Row], list[int]]:
    """They are a column or, as ASE writes them, a key with the shares of each kind of site."""
    shared, sites = [], []
    try:
        kinds = json.loads(recorded.removeprefix("_JSON")) if "occupancy" not in columns else {}
        for site, (row, atom) in enumerate(zip(rows, atoms, strict=True)):
            if "occupancy" in columns:
                shares = {row.species.element: float(atom[columns["occupancy"]])}
            else:
                kind = atom[columns["spacegroup_kinds" if "spacegroup_kinds" in columns else "tags"]]
                shares = ase_shares(kinds, kind, row.species.element)
            shared += [Row(row.name, from_symbol(element), float(share)) for element, share in shares.items()]
            sites += [site] * len(shares)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise StructureError(
            "the occupancies are not numbers, or do not say which site they are of"
        ) from None
    return shared, sites


def _columns(layout: str) -> tuple[dict[str, int], int]:
    """Where each property starts, and how many columns there are."""
    starts: dict[str, int] = {}
    width = 0
    for name, count in re.findall(r"(?:^|:)([^:]+):[A-Za-z]:([1-9]\d{0,3})", layout[:10_000]):
        starts.setdefault(_SYNONYMS.get(name.lower(), name.lower()), width)
        width += int(count)
    if "z" in starts:
        starts.setdefault("species", starts["z"])
    if "species" not in starts or starts.get("pos", width) + 3 > width:
        raise StructureError(f"Properties={layout[:80]} lacks species or pos")
    return starts, width
