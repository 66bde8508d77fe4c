"""Structures as dictionaries: pymatgen's, OPTIMADE's (as in LeMat-Bulk's columns), ASE's and JARVIS's."""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats
from crystalkin.readers import space_groups
from crystalkin.readers.assembly import Listing, Row, assemble, check_count, numbered
from crystalkin.readers.cells import as_lattice, as_vectors, fractional
from crystalkin.readers.columns import id_of, scalars
from crystalkin.readers.operations import IDENTITY, Operations, from_triplets
from crystalkin.readers.records import Entry
from crystalkin.readers.species import Species, from_symbol, hydrogen_ratio, parse_formula

OPTIMADE_GEOMETRY = ("lattice_vectors", "cartesian_site_positions", "species_at_sites")
OPTIMADE_FIELDS = (*OPTIMADE_GEOMETRY, "species", "assemblies", "dimension_types", "structure_features")
OPTIMADE_SPAN_FIELDS = (
    "fractional_site_positions",
    "site_coordinate_span",
    "space_group_symmetry_operations_xyz",
    "space_group_symbol_hall",
)
"""From version 1.3 the sites may be fractional, and only an asymmetric unit."""
OPTIMADE_POSITIONS = ("cartesian_site_positions", "fractional_site_positions")

_STRUCTURAL = {*OPTIMADE_FIELDS, *OPTIMADE_SPAN_FIELDS, "cartesian", "charge"}
_AS_JSON = str.maketrans("'()", '"[]')
_MISSING_COMMA = re.compile(r"(?<=[\d.')\]}])\s++(?=[-\d'(\[{])")
"""numpy prints an array without commas."""
_LITERAL_LENGTH = 2**20
"""Python's parser takes some hundred times its input in memory."""


def is_structure(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        ("sites" in value and ("lattice" in value or value.get("@class") == "Molecule"))
        or any(key in value for key in OPTIMADE_POSITIONS)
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
    entry = value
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
    return Entry(*assemble(listing), properties=id_of(_notes(value) | _notes(entry), None)[1])


def keys_of(entry: Mapping[str, Any]) -> dict[str, str]:
    """An entry's plain values, with those that pymatgen and ASE keep one level down."""
    nested = (entry.get(name) for name in ("properties", "data", "key_value_pairs"))
    values = {k: v for group in (*nested, entry) if isinstance(group, Mapping) for k, v in group.items()}
    return {key: text for key, text in scalars(values).items() if key[:1] != "@"}


def _notes(entry: Mapping[str, Any]) -> dict[str, str]:
    """Those that are not part of the structure itself."""
    return {k: v for k, v in keys_of(entry).items() if k not in _STRUCTURAL}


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
    points = _field(attributes.get("fractional_site_positions"))
    for key in OPTIMADE_GEOMETRY:
        if fields[key] is None and (key not in OPTIMADE_POSITIONS or points is None):
            raise StructureError(f"has no {key}")
    if fields["dimension_types"] is not None and list(map(int, fields["dimension_types"])) != [1, 1, 1]:
        raise StructureError(
            f"is not periodic in three dimensions: dimension_types is {fields['dimension_types']}"
        )
    lattice, names = as_lattice(fields["lattice_vectors"]), fields["species_at_sites"]
    check_count(len(names))
    if points is None:
        positions = fractional(lattice, fields["cartesian_site_positions"])
    else:
        positions = as_vectors(points, "atom positions")
    operations = _span_operations(attributes, lattice)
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
    return Listing(lattice, positions[indices], rows, operations, hydrogen_ratio=hydrogen_ratio(formula))


def _span_operations(attributes: Mapping[str, Any], lattice: Floats) -> Operations:
    """Those that turn the listed sites into a whole cell."""
    span, hall = (attributes.get(key) for key in ("site_coordinate_span", "space_group_symbol_hall"))
    if not isinstance(span, str) or span.strip() in ("", "unit_cell", "molecular_unit_cell"):
        return IDENTITY
    if not span.endswith(("asymmetric_unit", "fundamental_domain")):
        raise StructureError(f"its sites need not make up the crystal: site_coordinate_span is {span[:40]!r}")
    if triplets := _field(attributes.get("space_group_symmetry_operations_xyz")):
        operations = from_triplets(tuple(triplets))
    elif isinstance(hall, str) and (settings := space_groups.from_hall(hall)):
        operations = settings[0][1]
    else:
        raise StructureError(
            f"site_coordinate_span is {span}, but it has no space_group_symmetry_operations_xyz"
        )
    if not operations.fit(lattice):
        raise StructureError("the symmetry operations do not fit the cell's edges and angles")
    return operations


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
