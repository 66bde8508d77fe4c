"""What simulation and refinement programs write."""

import gzip
import json

import ase.db
import ase.io
import numpy as np
import openpyxl
import pytest
from ase import Atoms
from ase.calculators.emt import EMT
from ase.calculators.singlepoint import SinglePointCalculator
from pymatgen.core import Structure
from pymatgen.entries.computed_entries import ComputedStructureEntry

from crystalkin.crystal.errors import SourceError
from crystalkin.crystal.lattice import parameters, volume
from crystalkin.readers import ReadOptions, read_one
from tests.readers import program_samples as samples
from tests.readers.samples import (
    BRASS,
    DICTIONARY,
    OPTIMADE,
    POSCAR,
    ROCK_SALT,
    contents,
    entries,
    error,
    outcomes,
    space_group,
    write,
)  # fmt: skip

TRICLINIC = Atoms(
    "TiO2",
    scaled_positions=[[0.1, 0.05, 0.02], [0.4, 0.35, 0.1], [0.7, 0.6, 0.55]],
    cell=[[4, 0, 0], [0.7, 4.4, 0], [-0.5, 0.9, 5]],
    pbc=True,
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "format", "keywords"),
    [
        ("XDATCAR", "vasp-xdatcar", {}),
        ("a.res", "res", {}),
        ("scf.in", "espresso-in", {"pseudopotentials": {"Ti": "a", "O": "b"}}),
        ("a.pwi", "espresso-in", {"pseudopotentials": {"Ti": "a", "O": "b"}, "crystal_coordinates": True}),
        ("a.cell", "castep-cell", {}),
        ("geometry.in", "aims", {}),
        ("geometry.in.next_step", "aims", {"scaled": True}),
        ("data.rutile", "lammps-data", {"masses": True}),
        ("a.lmp", "lammps-data", {"masses": True, "atom_style": "charge"}),
    ],
)
def test_what_ase_writes_is_the_same_crystal_in_a_folder_and_packed(tmp_path, name, format, keywords):
    ase.io.write(tmp_path / name, TRICLINIC, format=format, **keywords)
    write(tmp_path, f"packed/{name}.gz", gzip.compress((tmp_path / name).read_bytes()))
    found = entries(tmp_path)
    assert [entry.error or entry.crystal.formula for entry in found] == ["TiO2"] * 2
    for crystal in (entry.crystal for entry in found):
        assert parameters(crystal.lattice) == pytest.approx(TRICLINIC.cell.cellpar(), abs=1e-4)
        assert crystal.positions == pytest.approx(TRICLINIC.get_scaled_positions(), abs=1e-4)


@pytest.mark.parametrize("name", samples.RUNS)
def test_a_run_gives_its_last_structure_and_its_energy(tmp_path, name):
    text, energy = samples.RUNS[name]
    (entry,) = entries(write(tmp_path, f"run7/{name}", text).parent.parent)
    assert (entry.error or entry.crystal.formula, entry.repairs) == ("CsCl", ())
    assert volume(entry.crystal.lattice) == pytest.approx(4.2**3, rel=1e-4)
    assert float(entry.properties["energy"]) == pytest.approx(energy, rel=1e-5)
    assert entry.id in (f"run7/{name}", name.partition(".")[0])


@pytest.mark.parametrize("name", samples.RUNS)
def test_a_run_that_did_not_finish_says_so(tmp_path, name):
    text = samples.RUNS[name][0]
    entry = read_one(write(tmp_path, name, text[: text.rindex("\n", 0, -1) + 1]))
    assert "did not finish" in entry.repairs[0]
    assert "cut off" in error(write(tmp_path, name, text[: len(text) // 5]))


HEADER = POSCAR.partition("Direct")[0]
FIRST, SECOND = "0 0 0\n0.5 0.5 0.5\n", "0 0 0\n0.5-0.5 0.6\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("XDATCAR", f"{HEADER}Direct configuration= 1\n{FIRST}Direct configuration= 2\n{SECOND}"),
        ("md.vasp", f"{HEADER}Direct configuration= 1\n{FIRST}{HEADER}Direct configuration= 2\n{SECOND}"),
        ("XDATCAR.old", f"{HEADER} \n{FIRST} \n{SECOND}\n"),
        ("gatheredPOSCARS", f"{POSCAR}{HEADER}Direct\n{SECOND}"),
    ],
)
def test_every_frame_of_a_vasp_file(tmp_path, name, text):
    found = entries(write(tmp_path, name, text))
    assert [entry.crystal.positions[1, 2] for entry in found] == pytest.approx([0.5, 0.6])
    first, second = outcomes(write(tmp_path, name, text[: text.rindex("0.5-")]))
    assert first == "CsCl" and "frame 2: is cut off" in second


def test_lattice_velocities_are_no_second_frame(tmp_path):
    text = POSCAR + "Lattice velocities and vectors\n1\n" + "0.1 0.0 0.0\n" * 6 + "\n" + "0.0 0.1 0.0\n" * 2
    assert outcomes(write(tmp_path, "CONTCAR", text)) == ["CsCl"]


def espresso(system, positions="ATOMIC_POSITIONS {crystal}\nPo1 0 0 0"):
    return f"&SYSTEM\n {system}, nat=1, ntyp=1\n/\n{positions}\n"


@pytest.mark.parametrize(
    ("ibrav", "group", "atoms"),
    [
        (1, 221, 1), (2, 225, 4), (3, 229, 2), (-3, 229, 2), (4, 191, 1), (5, 166, 1), (-5, 166, 1),
        (6, 123, 1), (7, 139, 2), (8, 47, 1), (9, 65, 2), (-9, 65, 2), (91, 65, 2), (10, 69, 4),
        (11, 71, 2), (12, 10, 1), (-12, 10, 1), (13, 12, 2), (-13, 12, 2), (14, 2, 1),
    ],
)  # fmt: skip
def test_every_bravais_lattice_of_pw_x(tmp_path, ibrav, group, atoms):
    cosines = "celldm(4)=0.3, celldm(5)=0.2, celldm(6)=0.1" if ibrav == 14 else "celldm(4)=0.1, celldm(5)=0.2"
    first, second = (
        read_one(write(tmp_path, "a.pwi", espresso(f"ibrav={ibrav}, {cell}"))).crystal
        for cell in (
            "A=5, B=6, C=7, cosAB=0.1, cosAC=0.2, cosBC=0.3",
            f"celldm(1)=9.44863, celldm(2)=1.2, celldm(3)=1.4, {cosines}",
        )
    )
    assert first.lattice == pytest.approx(second.lattice, abs=1e-5)
    assert space_group(first) == group
    box = 125 if group > 194 or group == 166 else 175 if group > 74 else 210
    assert volume(first.lattice) * atoms == pytest.approx(box, rel=0.14)


def test_pw_x_orients_a_rhombohedron_as_its_manual_says(tmp_path):
    def lattice(ibrav):
        return read_one(write(tmp_path, "a.pwi", espresso(f"ibrav={ibrav}, A=3, cosAB=0"))).crystal.lattice

    assert lattice(-5) == pytest.approx(np.array([[-1, 2, 2], [2, -1, 2], [2, 2, -1]]))
    assert lattice(5)[1] == pytest.approx([0, 6**0.5, 3**0.5])
    assert "sites of a space group" in error(write(tmp_path, "a.pwi", espresso("space_group=225, A=4")))


def test_shelx_symmetry_site_factors_and_free_variables(tmp_path):
    entry = read_one(write(tmp_path, "a.res", samples.SHELX))
    assert contents(entry.crystal) == {"Cu": 3, "Zn": 1, "O": 4}
    assert (space_group(entry.crystal), entry.stated_group, entry.repairs) == (15, 15, ())
    assert "no END" in error(write(tmp_path, "a.res", samples.SHELX.partition("O1")[0]))


def test_joined_airss_results_keep_their_enthalpies(tmp_path):
    found = entries(write(tmp_path, "all.res", samples.AIRSS + samples.AIRSS.replace("-12.5", "-1.1E+001")))
    assert [(e.id, e.crystal.formula, e.properties["enthalpy"]) for e in found] == [
        ("all#1", "CsCl", "-12.5"), ("all#2", "CsCl", "-1.1E+001"),
    ]  # fmt: skip


def test_fhi_aims_may_mix_cartesian_and_fractional_atoms(tmp_path):
    assert space_group(read_one(write(tmp_path, "geometry.in", samples.AIMS)).crystal) == 221


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", [samples.AIMS, samples.DATA, samples.DUMP, POSCAR.replace("Direct", "d")])
def test_content_tells_the_format_whatever_ends_the_lines(tmp_path, text, ending):
    assert outcomes(write(tmp_path, "final.1", "\ufeff" + text.replace("\n", ending)).parent) == ["CsCl"]
    assert outcomes(POSCAR.replace("\n", "\r\n")) == ["CsCl"]


def test_castep_units_and_mixed_atoms(tmp_path):
    crystal = read_one(write(tmp_path, "a.cell", samples.CASTEP_CELL)).crystal
    assert contents(crystal) == {"Cs": 0.75, "Rb": 0.25, "Cl": 1}
    assert (space_group(crystal), volume(crystal.lattice)) == (221, pytest.approx(4.2**3))


@pytest.mark.parametrize(
    ("columns", "caesium", "chlorine", "outcome"),
    [
        ("type element", "1 Cs", "2 Cl", "CsCl"),
        ("type mass", "1 132.905", "2 35.45", "CsCl"),
        ("typelabel", "Cs", "Cl", "CsCl"),
        ("type", "1", "2", "names no elements"),
        ("type element", "1 C", "2 C", "names no elements"),
        ("type mass", "1 1.0", "2 1.0", "no element has the mass"),
    ],
)
def test_lammps_types_are_never_taken_for_atomic_numbers(tmp_path, columns, caesium, chlorine, outcome):
    text = samples.DUMP.replace("type element", columns).replace("1 Cs", caesium).replace("2 Cl", chlorine)
    found = outcomes(write(tmp_path, "dump.md", text * 2))
    assert len(found) == 2 and all(outcome in each for each in found)


def test_a_tilted_lammps_box(tmp_path):
    crystal = read_one(write(tmp_path, "a.lammpstrj", samples.DUMP)).crystal
    assert crystal.lattice == pytest.approx(np.array([[4, 0, 0], [1, 4, 0], [0, 0, 4]]))
    assert crystal.positions[1] - crystal.positions[0] == pytest.approx([0.5] * 3)


def test_the_masses_of_a_lammps_data_file_name_its_elements(tmp_path):
    def outcome(old, new):
        return outcomes(write(tmp_path, "a.data", samples.DATA.replace(old, new)))[0]

    assert outcome("132.9", "12.011 # Cs") == "CCl"
    assert outcome("132.9", "1.0 # Cs") == outcome("132.9", "132.91") == "CsCl"
    assert "names no elements" in outcome("Masses\n\n1 132.9\n2 35.45\n", "")
    assert "cut off" in outcome("2 2 2 2 2\n", "")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_sheet_of_a_workbook(tmp_path):
    rows = [["My samples"], [], ["ID", "cif", "gap"], [7, ROCK_SALT.replace("\n", "_x000D_\n"), 5.5], [8]]
    long = BRASS + "#" * (32_767 - len(BRASS))
    path = workbook(tmp_path / "a.xlsx", notes=[["none"]], salts=rows, more=[["cif"], [BRASS], [long]])
    salt, empty, brass, cut = entries(path)
    assert (salt.id, salt.crystal.formula, salt.properties) == ("7", "NaCl", {"gap": "5.5"})
    assert "a.xlsx, sheet salts, row 2: has no structure" in empty.error
    assert brass.crystal.formula == "ZnCu" and "cut off at the 32,767" in cut.error
    assert len(entries(path, ReadOptions("cif"))) == 4
    with pytest.raises(SourceError, match="no sheet with a column of structures"):
        entries(workbook(tmp_path / "b.xlsx", notes=[["none"]]))


def test_an_unknown_file_is_told_what_is_read(tmp_path):
    for content in ("some notes\n", b"\x89PNG\0\0" * 99, "<html></html>", ROCK_SALT.encode("utf-16")):
        with pytest.raises(SourceError, match=r"These are read: CIF, .*LAMMPS.*Excel") as failure:
            entries(write(tmp_path, "a.out", content))
        assert "LeMat" not in str(failure.value) and "UTF-16" not in str(failure.value)


def computed(name, energy):
    return {"@class": "ComputedStructureEntry", "entry_id": name, "energy": energy, "structure": DICTIONARY}


MATERIAL = {"material_id": "mp-1", "energy_above_hull": 0.1}
ONE, TWO = {"GGA": computed("mp-1-GGA", -1)}, {"R2SCAN": computed(None, -2)}


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: [x], lambda x: {"data": [x], "meta": {}}])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"entries": ONE}, [("mp-1", "-1")]),
        ({"entries": ONE | TWO}, [("mp-1-GGA", "-1"), ("mp-1-R2SCAN", "-2")]),
        ({"entries": ONE, "structure": DICTIONARY}, [("mp-1", None)]),
        (
            {"input": {"structure": DICTIONARY}, "output": {"structure": DICTIONARY, "energy": -3}},
            [("mp-1", "-3")],
        ),
    ],
)
def test_nested_documents_of_the_materials_project(tmp_path, wrap, fields, expected):
    found = entries(write(tmp_path, "a.json", json.dumps(wrap(MATERIAL | fields))))
    assert [(entry.id, entry.properties.get("energy")) for entry in found] == expected
    assert {(e.crystal.formula, e.properties["energy_above_hull"]) for e in found} == {("CsCl", "0.1")}


def test_optimade_sites_may_be_fractional_and_an_asymmetric_unit(tmp_path):
    cell = {key: OPTIMADE[key] for key in ("lattice_vectors", "species_at_sites")}
    cell["fractional_site_positions"] = [[0, 0, 0], [0.5, 0, 0]]
    cell["space_group_symmetry_operations_xyz"] = ["x,y,z", "y,z,x", "z,x,y"]
    unit = {**cell, "site_coordinate_span": "asymmetric_unit"}
    assert contents(cell) == contents({**cell, "site_coordinate_span": "unit_cell"}) == {"Cs": 1, "Cl": 1}
    assert contents(unit) == {"Cs": 1, "Cl": 3}
    resource = {"type": "structures", "id": "a", "attributes": unit}
    table = ",".join(unit) + "\n" + ",".join(f'"{value}"' for value in unit.values())
    for name, text in (("a.json", json.dumps(unit)), ("a.jsonl", json.dumps(resource)), ("a.csv", table)):
        assert contents(write(tmp_path, name, text)) == {"Cs": 1, "Cl": 3}
    assert "molecular_entities" in error({**cell, "site_coordinate_span": "molecular_entities"})
    assert "has no space_group_symm" in error({**unit, "space_group_symmetry_operations_xyz": None})


@pytest.mark.parametrize("name", [None, "a.extxyz", "a.traj", "a.db", "a.json"])
def test_the_energy_and_other_keys_of_ase_atoms_are_properties(tmp_path, name):
    atoms = TRICLINIC.copy()
    atoms.info["e_hull"] = np.array(0.25)
    atoms.calc = SinglePointCalculator(atoms, energy=-9.5)
    if name in ("a.db", "a.json"):
        ase.db.connect(tmp_path / name).write(atoms, e_hull=0.25)
    elif name:
        atoms.info["e_hull"] = 0.25
        atoms.write(tmp_path / name)
    properties = read_one(tmp_path / name if name else atoms).properties
    assert (properties["energy"], properties["e_hull"]) == ("-9.5", "0.25")


def test_a_shared_calculator_gives_no_energy_to_other_atoms():
    first, second = (Atoms("Cu", cell=[edge] * 3, pbc=True) for edge in (2.5, 2.6))
    first.calc = second.calc = EMT()
    energy = second.get_potential_energy()
    assert [entry.properties.get("energy") for entry in entries([first, second])] == [None, str(energy)]


def test_the_energy_of_a_pymatgen_entry_is_a_property(tmp_path):
    structure = Structure.from_str(POSCAR, "poscar")
    structure.properties["gap"] = 5
    entry = ComputedStructureEntry(structure, -6.5, entry_id="a", data={"e_hull": 0.1})
    text = 'entry\n"' + json.dumps(entry.as_dict()).replace('"', '""') + '"\n'
    for source in (entry, entry.as_dict(), write(tmp_path, "a.csv", text)):
        assert read_one(source).properties.items() >= {"energy": "-6.5", "e_hull": "0.1", "gap": "5"}.items()
