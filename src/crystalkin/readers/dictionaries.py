"""Structures as dictionaries: pymatgen's, OPTIMADE's (as in LeMat-Bulk's columns), ASE's and JARVIS's."""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.readers.assembly import Listing, Row, assemble, check_count, numbered
from crystalkin.readers.cells import as_lattice, as_vectors, fractional
from crystalkin.readers.records import Entry
from crystalkin.readers.species import Species, from_symbol, hydrogen_ratio, parse_formula

OPTIMADE_GEOMETRY = ("lattice_vectors", "cartesian_site_positions", "species_at_sites")
OPTIMADE_FIELDS = (*OPTIMADE_GEOMETRY, "species", "assemblies", "dimension_types", "structure_features")

_AS_JSON = str.maketrans("'()", '"[]')
_MISSING_COMMA = re.compile(r"(?<=[\d.')\]}])\s++(?=[-\d'(\[{])")
"""numpy prints an array without commas."""
_LITERAL_LENGTH = 2**20
"""Python's parser takes some hundred times its input in memory."""


def is_structure(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        ("sites" in value and ("lattice" in value or value.get("@class") == "Molecule"))
        or "cartesian_site_positions" in value
        or "lattice_mat" in value
        or ("numbers" in value and "positions" in value)
    )


def decode(text: str) -> Any:
    """JSON, or a Python literal, as pandas writes a dictionary into a CSV. Nothing is evaluated."""
    try:
        if '"' in text:
            return json.loads(text)
        quick = (
            text.translate(_AS_JSON).replace("True", "true").replace("False", "false").replace("None", "null")
        )
        return json.loads(quick)
    except (ValueError, RecursionError):
        pass
    try:
        plain = re.sub(
            r"(?:np\.\w{1,12}|array)\(|(,\s*dtype=\w+)", lambda m: "" if m[1] else "(", text[:_LITERAL_LENGTH]
        )
        plain = _MISSING_COMMA.sub(",", plain)
        return ast.literal_eval(re.sub(r"\b(nan|inf)\b", r"'\1'", plain).strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise StructureError("the structure is cut off, or is neither JSON nor a Python dictionary") from None


def parse(value: Any) -> Entry:
    if isinstance(value, str):
        value = decode(value)
    if isinstance(value, Mapping) and not is_structure(value):
        value = value.get("structure", value.get("attributes"))
    if not is_structure(value):
        raise StructureError("is not a pymatgen or OPTIMADE structure")
    try:
        readers = {"sites": _pymatgen, "lattice_mat": _jarvis, "numbers": _ase}
        listing = next((read for key, read in readers.items() if key in value), _optimade)(value)
    except KeyError as failure:
        raise StructureError(f"the structure has no {failure}") from None
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as failure:
        raise StructureError(f"the structure has a field of the wrong kind ({failure})") from None
    return Entry(*assemble(listing))


def _pymatgen(structure: Mapping[str, Any]) -> Listing:
    cell = structure["lattice"]
    lattice = as_lattice(cell["matrix"])
    sites = structure["sites"]
    check_count(len(sites))
    key = "abc" if all("abc" in site for site in sites) else "xyz"
    rows, points = [], []
    for number, site in enumerate(sites, start=1):
        for share in site["species"]:
            species = from_symbol(share["element"])
            if attached := (site.get("properties") or {}).get("implicit_hydrogens"):
                species = species._replace(hydrogens=float(attached))
            rows.append(Row(f"{species.element}{number}", species, float(share.get("occu", 1))))
            points.append(site[key])
    return Listing(
        lattice, as_vectors(points, "atom positions") if key == "abc" else fractional(lattice, points), rows
    )


def _jarvis(atoms: Mapping[str, Any]) -> Listing:
    lattice, points = as_lattice(atoms["lattice_mat"]), atoms["coords"]
    positions = fractional(lattice, points) if atoms["cartesian"] else as_vectors(points, "atom positions")
    return Listing(lattice, positions, numbered([from_symbol(symbol) for symbol in atoms["elements"]]))


def _ase(row: Mapping[str, Any]) -> Listing:
    """A row of an ASE database in JSON."""

    def array(value: Any) -> Any:
        if isinstance(value, Mapping) and "array" in value:
            value = value["array"]
        return (
            np.reshape(value["__ndarray__"][2], value["__ndarray__"][0])
            if isinstance(value, Mapping)
            else value
        )

    lattice = as_lattice(array(row["cell"]))
    rows = numbered([from_symbol(str(number)) for number in array(row["numbers"])])
    return Listing(lattice, fractional(lattice, array(row["positions"])), rows)


def _optimade(attributes: Mapping[str, Any]) -> Listing:
    fields = {key: _field(attributes.get(key)) for key in OPTIMADE_FIELDS}
    for key in OPTIMADE_GEOMETRY:
        if fields[key] is None:
            raise StructureError(f"has no {key}")
    if fields["dimension_types"] is not None and list(map(int, fields["dimension_types"])) != [1, 1, 1]:
        raise StructureError(
            f"is not periodic in three dimensions: dimension_types is {fields['dimension_types']}"
        )
    lattice, names = as_lattice(fields["lattice_vectors"]), fields["species_at_sites"]
    check_count(len(names))
    positions = fractional(lattice, fields["cartesian_site_positions"])
    if len(names) != len(positions):
        raise StructureError(f"has {len(positions)} positions for {len(names)} species_at_sites")
    kinds = {species["name"]: species for species in fields["species"] or ()}
    presence = _presence(fields["assemblies"])
    rows, indices = [], []
    for index, name in enumerate(names):
        for species, share in _shares(kinds[name]) if name in kinds else [(from_symbol(name), 1.0)]:
            rows.append(Row(f"{species.element}{index + 1}", species, share * presence.get(index, 1.0)))
            indices.append(index)
    implicit = "implicit_atoms" in (fields["structure_features"] or ())
    formula = parse_formula(attributes.get("chemical_formula_reduced") or "") if implicit else {}
    return Listing(lattice, positions[indices], rows, hydrogen_ratio=hydrogen_ratio(formula))


def _field(value: Any) -> Any:
    """In a CSV each list is text, and in a data frame it is an array."""
    if isinstance(value, str):
        return decode(value) if value.strip() else None
    if isinstance(value, float):  # pandas has NaN for a missing value.
        return None
    return list(value) if isinstance(value, np.ndarray) else value


def _shares(species: Mapping[str, Any]) -> list[tuple[Species, float]]:
    attached = dict(
        zip(_field(species.get("attached")) or (), _field(species.get("nattached")) or (), strict=True)
    )
    return [
        (from_symbol(symbol)._replace(hydrogens=float(attached.get("H", 0))), float(share))
        for symbol, share in zip(species["chemical_symbols"], species["concentration"], strict=True)
        if symbol != "vacancy"
    ]


def _presence(assemblies: Any) -> dict[int, float]:
    """An assembly gives groups of sites, of which one is present at a time, with their probabilities."""
    return {
        site: float(probability)
        for assembly in ([assemblies] if isinstance(assemblies, Mapping) else assemblies or ())
        for group, probability in zip(
            assembly["sites_in_groups"], assembly["group_probabilities"], strict=True
        )
        for site in group
    }
