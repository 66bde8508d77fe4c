"""VASP's vasprun.xml.

ASE's reader keeps every step in memory, with its bands, and gives the initial structure of a file that has
been trimmed of its steps. This one streams, and keeps the last structure.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO
from xml.etree.ElementTree import Element, ParseError, iterparse

from ase.units import GPa

from crystalkin.crystal.errors import StructureError
from crystalkin.readers import dictionaries, limits
from crystalkin.readers.programs.through_ase import unfinished
from crystalkin.readers.records import ReadOptions, Record

_KEPT = ("atominfo", "structure", "energy")
_TRUNCATED = {"X": "Xe", "r": "Zr"}
"""Some versions of VASP drop a letter of these."""


@dataclass
class _Run:
    elements: list[str] | None = None
    structure: Element | None = None
    ended: bool = False
    free_energy: float | None = None
    smearing: float = 0.0
    """The energy at zero smearing less the free energy, from the last electronic step."""
    pressure: float = 0.0
    """In kbar. The energy of a step includes pV."""

    def energy(self) -> float | None:
        if self.free_energy is None or self.structure is None:
            return None
        work = self.pressure * (_value(self.structure, "volume", "crystal/") or 0) * GPa / 10
        return self.free_energy + self.smearing - work

    def take(self, element: Element, parent: str) -> None:
        if element.tag == "atominfo":
            names = (row.findtext("c", "").strip() for row in element.iterfind("array[@name='atoms']/set/rc"))
            self.elements = [_TRUNCATED.get(name, name) for name in names]
        elif element.tag == "structure":
            if element.get("name") != "primitive_cell":
                self.ended = element.get("name") == "finalpos"
                self.structure = element
        else:
            free, zero = (_value(element, name) for name in ("e_fr_energy", "e_0_energy"))
            if parent != "scstep":
                self.free_energy = free
            elif (
                free is not None and zero is not None
            ):  # VASP 5 writes a wrong e_0_energy for the whole step.
                self.smearing = zero - free


def find(text: IO[str], options: ReadOptions) -> Iterator[Record]:
    run = _Run()
    path: list[Element] = []
    held = 0
    try:
        for event, element in iterparse(text, ("start", "end")):
            if event == "start":
                path.append(element)
                held += 1
                if len(path) > 100 or held > 10 * limits.SITES:
                    raise StructureError(f"is nested too deeply, or has over {limits.SITES:,} sites")
                continue
            path.pop()
            if path and not any(outer.tag in _KEPT for outer in path):
                if element.tag in _KEPT and path[-1].tag != "primitive_cell":
                    run.take(element, path[-1].tag)
                elif element.get("name") == "PSTRESS":
                    run.pressure = _value(path[-1], "PSTRESS") or 0
                path[-1].remove(element)
                held = 0
        run.ended = True
    except ParseError:
        if run.structure is not None and run.structure.get("name") == "initialpos":
            run.structure = None
    if run.structure is None or not run.elements:
        raise StructureError("is cut off before its first step, or is not a vasprun.xml")
    content = {
        "lattice_mat": _vectors(run.structure, "crystal/varray[@name='basis']"),
        "coords": _vectors(run.structure, "varray[@name='positions']"),
        "elements": run.elements,
        "cartesian": False,
    }
    properties = {} if (energy := run.energy()) is None else {"energy": f"{energy:.8f}"}
    record = Record(dictionaries.parse, content, properties=properties)
    yield record if run.ended else unfinished(record)


def _vectors(structure: Element, path: str) -> list[list[str]]:
    return [(vector.text or "").split() for vector in structure.iterfind(f"{path}/v")]


def _value(element: Element, name: str, under: str = "") -> float | None:
    with suppress(ValueError):  # Fortran writes stars for a number that overflows.
        return float(element.findtext(f"{under}i[@name='{name}']", ""))
    return None
