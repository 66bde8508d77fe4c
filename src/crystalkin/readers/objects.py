"""Structures that the caller already holds. They are known by their shape, so nothing is imported."""

from dataclasses import replace
from typing import Any

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.structure import Crystal
from crystalkin.readers import dictionaries
from crystalkin.readers.assembly import Listing, Row, assemble, numbered
from crystalkin.readers.cells import as_lattice, as_vectors
from crystalkin.readers.columns import id_of, scalars
from crystalkin.readers.records import Entry, ReadOptions, Record, refused
from crystalkin.readers.species import are_type_numbers, ase_shares, from_symbol


def is_structure(value: Any) -> bool:
    return (
        dictionaries.is_structure(value)
        or isinstance(value, Crystal)
        or _is_stored(value)
        or _is_atoms(value)
        or _is_pymatgen(value)
        or _is_spglib_cell(value)
    )


def find(value: Any, options: ReadOptions) -> Record | None:
    """A Crystal, a pymatgen structure or entry, ASE atoms, spglib's tuple, or a dictionary. Else None."""
    if _is_stored(value):
        return value.to_record()
    if isinstance(value, Crystal):
        arrays = [np.asarray(array).tolist() for array in (value.lattice, value.positions, value.occupancies)]
        return Record(
            _parse_crystal,
            [*arrays, list(value.elements), bool(value.unlocated_hydrogen), value.hydrogen_inferred],
        )
    if _is_atoms(value):
        return from_atoms(value, value.info, options)
    if _is_pymatgen(value):
        return _from_pymatgen(value, options)
    if _is_spglib_cell(value):
        return Record(_parse_spglib_cell, [_as_lists(part) for part in value[:3]])
    return Record(dictionaries.parse, value) if dictionaries.is_structure(value) else None


def _is_stored(value: Any) -> bool:
    """An entry of a knowledge base."""
    return hasattr(type(value), "to_record")


def _is_atoms(value: Any) -> bool:
    return hasattr(type(value), "get_chemical_symbols")


def _is_pymatgen(value: Any) -> bool:
    is_theirs = any(kind.__module__.startswith("pymatgen") for kind in type(value).__mro__)
    return is_theirs and hasattr(getattr(value, "structure", value), "sites")


def _is_spglib_cell(value: Any) -> bool:
    """`(lattice, positions, numbers)`, perhaps with magnetic moments after them."""
    if not isinstance(value, tuple | list) or len(value) not in (3, 4):
        return False
    try:
        return np.shape(value[0]) == (3, 3) and np.asarray(value[0]).dtype.kind in "iuf"
    except (ValueError, TypeError, RuntimeError):
        return False


def _as_lists(array: Any) -> Any:
    return array.tolist() if hasattr(array, "tolist") else array


def _from_pymatgen(value: Any, options: ReadOptions) -> Record:
    structure = getattr(value, "structure", value)
    if not hasattr(structure, "lattice"):
        return refused("is a molecule, with no cell")
    sites = [
        {
            "abc": site.frac_coords.tolist(),
            "species": [
                {"element": kind.symbol, "occu": float(share)} for kind, share in site.species.items()
            ],
            "properties": {"implicit_hydrogens": site.properties.get("implicit_hydrogens")},
        }
        for site in structure
    ]
    keys = {"entry_id": getattr(value, "entry_id", None), **getattr(structure, "properties", {})}
    if value is not structure:  # As in an entry's dictionary, the energy is without its correction.
        results = {
            "energy": getattr(value, "uncorrected_energy", None),
            "correction": getattr(value, "correction", None),
        }
        keys = {**getattr(value, "data", {}), **results, **keys}
    content = {"lattice": {"matrix": structure.lattice.matrix.tolist()}, "sites": sites}
    return Record(dictionaries.parse, content, "", *id_of(scalars(keys), options.id_column))


def from_atoms(atoms: Any, keys: dict[str, Any], options: ReadOptions, part: str = "") -> Record:
    """ASE keeps a disordered site as its main element, with the shares in `info["occupancy"]`."""
    if not atoms.cell.array.any():
        return refused("is a molecule, with no cell", part)
    shares = {str(kind): share for kind, share in (atoms.info.get("occupancy") or {}).items()}
    kinds = atoms.arrays.get("spacegroup_kinds", atoms.get_tags()).tolist()
    sites = [
        {
            "xyz": point,
            "species": [{"element": e, "occu": x} for e, x in ase_shares(shares, kind, symbol).items()],
        }
        for point, kind, symbol in zip(
            atoms.positions.tolist(), kinds, atoms.get_chemical_symbols(), strict=True
        )
    ]
    content = {"lattice": {"matrix": atoms.cell.array.tolist()}, "sites": sites}
    keys = {**_results(atoms), **keys}
    return Record(dictionaries.parse, content, part, *id_of(scalars(keys), options.id_column))


def _results(atoms: Any) -> dict[str, Any]:
    """What the calculator already has for these very atoms. One calculator often serves a whole batch."""
    calculator = atoms.calc
    if getattr(calculator, "atoms", None) is None or calculator.check_state(atoms):
        return {}
    return {key: value for key, value in calculator.results.items() if np.ndim(value) == 0}


def _parse_crystal(content: list[Any]) -> Entry:
    cell, points, table, elements, unlocated, inferred = content
    positions, occupancies = as_vectors(points, "atom positions"), np.array(table, dtype=float)
    if occupancies.shape != (len(positions), len(elements)):
        raise StructureError("the occupancies need one row a site and one column an element")
    sites, columns = np.nonzero(occupancies)
    rows = [
        Row(f"{elements[column]}{site + 1}", from_symbol(elements[column]), table[site][column])
        for site, column in zip(sites.tolist(), columns.tolist(), strict=True)
    ]
    crystal, repairs = assemble(Listing(as_lattice(cell), positions[sites], rows))
    return Entry(replace(crystal, unlocated_hydrogen=unlocated, hydrogen_inferred=inferred), repairs)


def _parse_spglib_cell(content: list[Any]) -> Entry:
    cell, points, numbers = content
    if not isinstance(numbers, list | tuple):
        raise StructureError("the third part of (lattice, positions, numbers) must be a list")
    names = [str(number).removesuffix(".0") for number in numbers]
    if are_type_numbers(names):
        raise StructureError("its numbers count kinds of atom; give atomic numbers or element symbols")
    rows = numbered([from_symbol(name) for name in names])
    return Entry(*assemble(Listing(as_lattice(cell), as_vectors(points, "atom positions"), rows)))
