"""Write many structures to one file, each in the cell in which it was read, with its id and its columns."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from crystalkin import SIGNATURE
from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.lattice import parameters
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.crystal.structure import Crystal
from crystalkin.readers import Entry
from crystalkin.schema.spreadsheet import as_text
from crystalkin.store.outputs import check_output, is_signed, writing

Entries = Callable[[], Iterable[Entry]]
"""It may be called more than once. Each entry has a crystal."""

_CELL_TAGS = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
_SITE_TAGS = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
_FRAME_KEYS = ("id", "written_by", "lattice", "properties", "pbc")


def check_structure_file(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise QueryError(f"cannot write {path}: the name must end in one of {', '.join(_WRITERS)}")
    check_output(path)


def write_structures(path: Path, entries: Entries) -> None:
    with writing(path, is_signed) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        _WRITERS[path.suffix.lower()](file, entries)


def _write_cif(file: TextIO, entries: Entries) -> None:
    """A block for each. Its name is the id, as far as CIF allows: no spaces, and no name twice."""
    taken: set[str] = set()
    for entry in entries():
        name = stem = _block_name(entry)
        if name.lower() in taken:
            name = f"{stem}_{len(taken) + 1}"
        taken.add(name.lower())
        file.write(_cif(entry, name) + "\n")


def _write_csv(file: TextIO, entries: Entries) -> None:
    names = dict.fromkeys(name for entry in entries() for name in entry.properties)
    columns = [name for name in names if name not in ("id", "cif")]
    table = csv.writer(file)
    table.writerow(["id", "cif", *map(as_text, columns)])
    for entry in entries():
        cells = [entry.id, _cif(entry, _block_name(entry)), *(entry.properties.get(n, "") for n in columns)]
        table.writerow(map(as_text, cells))


def _write_extxyz(file: TextIO, entries: Entries) -> None:
    for entry in entries():
        crystal = _crystal(entry)
        atoms, points = list(_atoms(crystal)), (crystal.positions @ crystal.lattice).tolist()
        full = all(share == 1 for _, _, share in atoms)
        keys = {
            "Lattice": " ".join(f"{x:.8f}" for x in crystal.lattice.ravel().tolist()),
            "Properties": "species:S:1:pos:R:3" + ("" if full else ":occupancy:R:1"),
            "pbc": "T T T",
            "id": entry.id,
            **{name: value for name, value in entry.properties.items() if name.lower() not in _FRAME_KEYS},
            "written_by": SIGNATURE,
        }
        file.write(f"{len(atoms)}\n{' '.join(f'{_quoted(k)}={_quoted(v)}' for k, v in keys.items())}\n")
        for site, element, share in atoms:
            numbers = points[site] if full else [*points[site], share]
            file.write(f"{element} {' '.join(f'{x:.8f}' for x in numbers)}\n")


def _quoted(text: str) -> str:
    if re.fullmatch(r"[\w.:+-]+", text):
        return text
    return '"' + " ".join(text.splitlines()).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _block_name(entry: Entry) -> str:
    return re.sub(r"[^!-~]", "_", entry.id)[:64] or "structure"


def _cif(entry: Entry, name: str) -> str:
    crystal = _crystal(entry)
    if crystal.unlocated_hydrogen:  # Only the full form has the formula that tells a reader of it.
        from crystalkin.labels.cif_writer import to_cif

        return to_cif(crystal, DEFAULT_SETTINGS, block=name)
    handedness = np.sign(np.linalg.det(crystal.lattice))  # The six parameters give a right-handed cell.
    points = (crystal.positions * handedness % 1).tolist()
    lines = [
        f"data_{name}",
        f"_audit_creation_method '{SIGNATURE}'",
        *(f"_cell_{tag} {x:.8f}" for tag, x in zip(_CELL_TAGS, parameters(crystal.lattice), strict=True)),
        "_space_group_name_H-M_alt 'P 1'",
        "loop_\n_space_group_symop_operation_xyz\nx,y,z\nloop_",
        *(f"_atom_site_{tag}" for tag in _SITE_TAGS),
    ]
    for number, (site, element, share) in enumerate(_atoms(crystal), start=1):
        lines.append(f"{element}{number} {element} {' '.join(f'{x:.8f}' for x in points[site])} {share:.8g}")
    return "\n".join(lines) + "\n"


def _crystal(entry: Entry) -> Crystal:
    assert entry.crystal is not None
    return entry.crystal


def _atoms(crystal: Crystal) -> Iterator[tuple[int, str, float]]:
    """Each site's number, with each of its elements and that one's occupancy."""
    for site, shares in enumerate(crystal.occupancies.tolist()):
        yield from ((site, e, share) for e, share in zip(crystal.elements, shares, strict=True) if share)


_WRITERS = {".cif": _write_cif, ".csv": _write_csv, ".extxyz": _write_extxyz, ".xyz": _write_extxyz}
