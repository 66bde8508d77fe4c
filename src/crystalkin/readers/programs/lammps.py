"""LAMMPS's data files and text dumps, with lengths in Å. ASE reads them, once the elements are settled.

LAMMPS knows only numbered types of atom, which ASE would take for H, He and Li.
"""

import io
import re
from collections.abc import Iterable, Iterator

import numpy as np
from ase.data import atomic_masses, atomic_numbers, chemical_symbols

from crystalkin.crystal.errors import StructureError
from crystalkin.readers.assembly import check_count
from crystalkin.readers.programs.through_ase import entry_of, last_frame, reading
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.species import from_symbol, is_symbol
from crystalkin.readers.streams import sections, whole

_MASS_TOLERANCE = 0.06
"""u. Masses are given to a decimal or more. The nearest two, of argon and calcium, differ by 0.13."""
_STYLES = {5: "atomic", 6: "charge", 7: "full"}
"""By the number of columns without image flags. `molecular` also has six, and says so or has bonds."""


def find_dump(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    frames = sections(lines, lambda line: line.startswith("ITEM: TIMESTEP"))
    for count, text in enumerate((text for text in frames if text.startswith("ITEM: TIMESTEP")), start=1):
        step = re.match(r".*\n\s*(\d{1,20})", text)
        yield Record(parse_dump, text, f"frame {count}", properties={"timestep": step[1]} if step else {})


def parse_dump(text: str) -> Entry:
    head, _, body = text.partition("ITEM: ATOMS")
    columns, *atoms = [line.split() for line in body.split("ITEM:")[0].split("\n") if line.strip()] or [[]]
    stated = re.search(r"NUMBER OF ATOMS\s+(\d{1,12})", head)
    check_count(count := int(stated[1]) if stated else 0)
    if not count or len(atoms) != count or any(len(atom) != len(columns) for atom in atoms):
        raise StructureError(f"is cut off, or does not have the {count} whole rows of atoms that it states")
    table = dict(zip(columns, zip(*atoms, strict=True), strict=True))
    elements = _elements_in(table)
    # ASE is given the elements' own symbols, and no id to sort the atoms by.
    table = {name: cells for name, cells in table.items() if re.fullmatch(r"[xyz]s?u?", name)}
    rows = "".join(" ".join(row) + "\n" for row in zip(elements, *table.values(), strict=True))
    frame = io.StringIO(f"{head}ITEM: ATOMS element {' '.join(table)}\n{rows}")
    return entry_of(last_frame(frame, "lammps-dump-text", "a LAMMPS dump"))


def _elements_in(table: dict[str, tuple[str, ...]]) -> list[str]:
    names = table.get("element")
    if names and set(names) == {"C"} and len(set(table.get("type", ()))) > 1:
        names = None  # LAMMPS calls every type C until it is told otherwise.
    for labels in (table.get("typelabel"), table.get("type")):
        if not names and labels and labels[0][0].isalpha():
            names = labels
    if names:
        return [from_symbol(name).element for name in names]
    if "mass" in table:
        by_mass = {mass: _element_of(mass, "") for mass in set(table["mass"])}
        return [by_mass[mass] for mass in table["mass"]]
    raise StructureError("names no elements: dump `element`, set with `dump_modify element`, or `mass`")


def find_data(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    yield Record(parse_data, whole(lines))


def parse_data(text: str) -> Entry:
    stated = re.search(r"(?m)^[ \t]*(\d{1,12})[ \t]+atoms\b", text)
    check_count(count := int(stated[1]) if stated else 0)
    atoms = [line.partition("#")[0].split() for line in _section(text, "Atoms")]
    if not count or len(atoms) != count or len(set(map(len, atoms))) > 1:
        raise StructureError(f"is cut off, or does not have the {count} whole rows of atoms that it states")
    named = re.search(r"(?m)^[ \t]*Atoms[ \t]*#[ \t]*(\w+)", text)
    style = named[1] if named else _STYLES.get(len(atoms[0]) - 3 * (len(atoms[0]) > 7))
    if not named and style == "charge" and _section(text, "Bonds"):
        style = "molecular"
    with reading("a LAMMPS data file"):
        types = _types(text)
    keywords = {"Z_of_type": types, "atom_style": style, "read_image_flags": False}
    return entry_of(last_frame(io.StringIO(text), "lammps-data", "a LAMMPS data file", **keywords))


def _types(text: str) -> dict[int, int]:
    """Each type's atomic number, from its mass and the label or comment beside it."""
    labels = dict(line.split()[:2] for line in _section(text, "Atom Type Labels"))
    numbers = {label: number for number, label in labels.items()}
    elements = {number: from_symbol(label).element for number, label in labels.items() if is_symbol(label)}
    for line in _section(text, "Masses"):
        (kind, mass, *_), comment = line.partition("#")[0].split(), line.partition("#")[2].strip()
        kind = numbers.get(kind, kind)
        elements[kind] = _element_of(mass, labels.get(kind) or comment)
    if not elements:
        raise StructureError("names no elements: add a Masses section")
    return {int(kind): atomic_numbers[element] for kind, element in elements.items()}


def _section(text: str, name: str) -> list[str]:
    match = re.search(rf"(?m)^[ \t]*{name}[ \t]*(?:#.*)?\n\s*+((?:[ \t]*[^\s].*\n?)*+)", text)
    lines = match[1].splitlines() if match else []
    return [line for line in lines if not line.lstrip().startswith("#")]


def _element_of(mass: str, name: str) -> str:
    """The mass decides, since `CA` or `Os` may be a force field's name for a carbon or an oxygen."""
    try:
        misfits = np.abs(atomic_masses[1:104] - float(mass))
    except ValueError:
        raise StructureError(f"the mass {mass[:40]!r} is not a number") from None
    nearest = chemical_symbols[1 + int(misfits.argmin())]
    placeholder = float(mass) == 1
    if misfits.min() < _MASS_TOLERANCE and not placeholder:
        agrees = is_symbol(name) and misfits[atomic_numbers[from_symbol(name).element] - 1] < 0.6
        return from_symbol(name).element if agrees else nearest
    if is_symbol(name):
        return from_symbol(name).element
    if abs(float(mass) - 2.014) < _MASS_TOLERANCE:
        return "H"
    raise StructureError(f"no element has the mass {mass}; name it in a comment after the mass")
