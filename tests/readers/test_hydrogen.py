from dataclasses import replace

import pytest

from crystalkin.readers import scan
from crystalkin.readers.hydrogen import unmarked_hydrogen

CITED = "_journal_name_full 'A journal'\n_journal_year 1935"
STRUCTURES = {
    "FeOOH": ("P n m a", "9.96 3.02 4.61 90 90 90", "Fe .854 .25 .049,O .199 .25 .706,O .053 .25 .199"),
    "Mg(OH)2": ("P -3 m 1", "3.147 3.147 4.769 90 90 120", "Mg 0 0 0,O .33333 .66667 .22"),
    "NH4Cl": ("P m -3 m", "3.876 3.876 3.876 90 90 90", "N 0 0 0,Cl .5 .5 .5"),
    "MnO2": ("P 42/m n m", "4.398 4.398 2.873 90 90 90", "Mn 0 0 0,O .305 .305 0"),
    "MgO2": ("P a -3", "4.844 4.844 4.844 90 90 90", "Mg 0 0 0,O .411 .411 .411"),
    "KO2": ("I 4/m m m", "4.03 4.03 6.70 90 90 90", "K 0 0 0,O 0 0 .405"),
    "SrFeO3": ("P m -3 m", "3.851 3.851 3.851 90 90 90", "Sr .5 .5 .5,Fe 0 0 0,O .5 0 0"),
    "CrN": ("F m -3 m", "4.15 4.15 4.15 90 90 90", "Cr 0 0 0,N .5 .5 .5"),
}


@pytest.fixture
def read(tmp_path):
    def read(compound, header="", occupied_sites=None):
        group, cell, sites = STRUCTURES[compound]
        tags = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
        lines = ["data_x", header, f"_symmetry_space_group_name_H-M '{group}'"]
        lines += [f"_cell_{tag} {value}" for tag, value in zip(tags, cell.split(), strict=True)]
        lines += ["loop_", *(f"_atom_site_{tag}" for tag in ("label", "fract_x", "fract_y", "fract_z"))]
        if occupied_sites:
            lines, sites = [*lines, "_atom_site_occupancy"], occupied_sites
        (tmp_path / "x.cif").write_text("\n".join([*lines, *sites.split(","), ""]))
        (record,) = scan(tmp_path / "x.cif")
        return record.read()

    return read


@pytest.mark.parametrize("compound", ["FeOOH", "Mg(OH)2", "NH4Cl"])
def test_a_measured_entry_that_lacks_charge_holds_hydrogen(read, compound):
    entry = read(compound, CITED)
    assert "H" in entry.crystal.chemical_system.split("-")
    assert "hydrogen that it does not list" in entry.repairs[-1]
    assert unmarked_hydrogen(entry.crystal, entry.name, entry.citation, {}) is None


@pytest.mark.parametrize("compound", ["FeOOH", "Mg(OH)2", "NH4Cl"])
def test_the_same_atoms_from_a_program_are_what_they_say(read, compound):
    crystal = read(compound).crystal
    assert not crystal.unlocated_hydrogen
    assert unmarked_hydrogen(crystal, "sample 7", None, {"seed": "7"}) is None
    assert unmarked_hydrogen(crystal, "perovskite", None, {}) is None
    assert unmarked_hydrogen(crystal, "goethite-type", None, {}) is None
    assert unmarked_hydrogen(crystal, "Brucite", "A journal", {"energy_per_atom": "-5"}) is None
    assert unmarked_hydrogen(crystal, None, "New oxides from first principles. A journal", {}) is None


@pytest.mark.parametrize("compound", ["MnO2", "MgO2", "KO2", "SrFeO3", "CrN"])
def test_peroxides_nitrides_and_high_charges_hold_none(read, compound):
    assert not read(compound, CITED).crystal.unlocated_hydrogen


def test_a_published_calculation_is_what_it_says(read):
    assert not read(
        "Mg(OH)2", f"{CITED}\n_cod_struct_determination_method theoretical"
    ).crystal.unlocated_hydrogen


@pytest.mark.parametrize(("share", "hydrous"), [(0.02, False), (0.3, True)])
def test_a_trace_of_hydrogen_leaves_the_host_in_its_own_system(read, share, hydrous):
    assert (
        bool(read("MnO2", f"_chemical_formula_sum 'Mn O2 H{2 * share}'").crystal.unlocated_hydrogen)
        == hydrous
    )
    sites = f"Mn 0 0 0 1,O .305 .305 0 {1 - share},OH .305 .305 0 {share}"
    assert bool(read("MnO2", occupied_sites=sites).crystal.unlocated_hydrogen) == hydrous


def test_a_name_or_a_formula_tells_where_the_bonds_cannot(read):
    crystal = read("MnO2").crystal
    assert unmarked_hydrogen(crystal, "Manganite", None, {}) == "it is named Manganite"
    assert unmarked_hydrogen(crystal, None, None, {"formula": "MnO(OH)"}) == "its formula is MnO(OH)"
    assert unmarked_hydrogen(crystal, "Pyrolusite", None, {"formula": "MnO2"}) is None
    lanthanum_manganite = replace(read("SrFeO3").crystal, elements=("Mn", "O", "La"))
    assert unmarked_hydrogen(lanthanum_manganite, "manganite", None, {}) is None


def test_every_hydroxide_of_amcsd_is_filed_with_hydrogen_and_no_dioxide_is(shared):
    hydrous = {"Goethite", "Lepidocrocite", "Brucite", "Manganite", "Gibbsite", "Diaspore", "Lizardite-1T"}
    dry = {"Pyrolusite", "Ramsdellite", "Tenorite", "Magnetite", "Crocoite", "Wustite"}
    found = {
        (record.properties["name"], "H" in record.read().crystal.chemical_system.split("-"))
        for record in scan(shared / "data/amcsd.csv.gz")
        if record.properties.get("name") in hydrous | dry
    }
    assert found == {(name, name in hydrous) for name in hydrous | dry}
