import gemmi
import numpy as np
import pytest
import spglib

from crystalkin.readers import read_one, space_groups
from tests.readers.samples import cif, contents, error, operations, space_group

CUBE = "8.083 8.083 8.083 90 90 90"
SPINEL = {
    1: "Mg 0 0 0 1|Al .625 .625 .625 1|O .3874 .3874 .3874 1",
    2: "Mg .125 .125 .125 1|Al .5 .5 .5 1|O .2624 .2624 .2624 1",
}


def as_set(rotations, translations):
    steps = np.rint(np.asarray(translations) * 24).astype(int) % 24
    return {
        (*np.asarray(r, int).ravel().tolist(), *t.tolist()) for r, t in zip(rotations, steps, strict=True)
    }


def test_every_setting_in_spglibs_table_is_found_by_its_hall_and_full_symbols():
    for hall in range(1, 531):
        kind = spglib.get_spacegroup_type(hall)
        expected = as_set(*spglib.get_symmetry_from_database(hall).values())
        for settings in (
            space_groups.from_hall(kind.hall_symbol),
            space_groups.from_hermann_mauguin(kind.international_full),
        ):
            assert expected in [as_set(s.rotations, s.translations) for _, s in settings], kind


@pytest.mark.parametrize(
    ("symbol", "number"),
    [
        ("Fm3m", 225),
        ("F M -3 M", 225),
        ("P4_2/mnm", 136),
        ("P2(1)/c", 14),
        ("P 21/n", 14),
        ("Pbnm", 62),
        ("Cmce", 64),
        ("Cmca", 64),
        ("Aem2", 39),
        ("R -3 m H", 166),
        ("R-3mR", 166),
        ("R -3 c :H", 167),
        ("I41/amd:2", 141),
        ("P n m a (No. 62)", 62),
        ("Ia3d", 230),
        ("P 3 2 1", 150),
        ("P 32", 145),
        ("P2₁2₁2₁", 19),
        ("C -1", 2),
        ("F d -3 m (origin choice 2)", 227),
        ("Fd3mS", 227),
        ("P 4/n m m Z", 129),
    ],
)
def test_spellings_of_a_symbol(symbol, number):
    assert {gemmi.SpaceGroup(name).number for name, _ in space_groups.from_hermann_mauguin(symbol)} == {
        number
    }


@pytest.mark.parametrize("origin", [1, 2])
@pytest.mark.parametrize("extra", ["", "_chemical_formula_sum 'Mg Al2 O4'"])
def test_an_unstated_origin_is_worked_out_and_reported(origin, extra):
    text = cif(SPINEL[origin], "F d -3 m", CUBE, extra=extra)
    assert contents(text) == {"Mg": 8, "Al": 16, "O": 32}
    assert f"F d -3 m:{origin}" in read_one(text).repairs[0]


@pytest.mark.parametrize("x", [0, 0.125])
def test_diamond_on_either_origin(x):
    assert contents(cif(f"Si {x} {x} {x} 1", "Fd-3m", "5.43 5.43 5.43 90 90 90")) == {"Si": 8}


def test_an_origin_that_nothing_settles_is_refused():
    text = cif("Si 0.06 0.15 0.37 1", "P 4/n m m", "30 30 30 90 90 90")
    assert "'P 4/n m m:1' or 'P 4/n m m:2'" in error(text)


def test_the_cell_chooses_the_unique_axis():
    for cell in ("5 6 7 90 104 90", "5 6 7 90 90 104", "5 6 7 90 90.2 90", "5 6 7 90 90 90.2"):
        assert space_group(read_one(cif("S .1 .2 .3 1|Fe .4 .1 .2 1", "P 21/m", cell)).crystal) == 11


def test_the_number_alone_and_the_coordinate_system_code():
    extra = "_space_group_IT_number 227\n_space_group_IT_coordinate_system_code 2"
    assert contents(cif("Si 0 0 0 1", None, CUBE, extra=extra)) == {"Si": 16}


def test_listed_operations_outrank_the_symbol():
    assert contents(cif("Fe .2 .2 .2 1", "F m -3 m", extra=operations("x,y,z", "-x,-y,-z"))) == {"Fe": 2}


@pytest.mark.parametrize(
    "triplet", ["-X, 1/2+Y, -Z", "-x,y+0.5,-z", "1-x,+y-1/2,-z", "-1*x,.5+y,-z", "-x,y+1/2,-z,-1"]
)
def test_spellings_of_an_operation(triplet):
    crystal = read_one(cif("Fe .1 .2 .3 1", None, extra=operations("x,y,z", triplet))).crystal
    assert crystal.positions.round(9).tolist() == [[0.1, 0.2, 0.3], [0.9, 0.7, 0.7]]


def test_generators_are_completed_to_their_group():
    entry = read_one(cif("Se .22 0 .3333 1", None, "4.4 4.4 5 90 90 120", extra=operations("-y,x-y,z+0.333")))
    assert len(entry.crystal) == 3
    assert "operations added" in entry.repairs[0]


def test_only_the_identity_under_another_groups_symbol():
    cell, identity = "5.64 5.64 5.64 90 90 90", operations("x,y,z")
    assert contents(cif("Na 0 0 0 1|Cl .5 .5 .5 1", "Fm-3m", cell, extra=identity)) == {"Na": 4, "Cl": 4}
    shifted = "Cu .1 .1 .1 1|Cu .6 .6 .1 1|Cu .6 .1 .6 1|Cu .1 .6 .6 1"
    assert contents(cif(shifted, "Fm-3m", "3.6 3.6 3.6 90 90 90", extra=identity)) == {"Cu": 4}
    assert contents(cif("Cu 0 0 0 1", "Fm-3m", "2.55 2.55 2.55 60 60 60", extra=identity)) == {"Cu": 1}


def test_a_mistyped_gamma_is_corrected_only_when_symbol_and_operations_agree():
    extra = "_chemical_formula_sum Po\n" + operations("x,y,z", "-y,x-y,z", "y-x,-x,z")
    assert "from 90 to 120" in read_one(cif("Po 0 0 0 1", "P 3", "3 3 5 90 90 90", extra=extra)).repairs[0]
    assert "do not fit" in error(cif("Po 0 0 0 1", "P 4", "3 3 5 90 90 90", extra=extra))


@pytest.mark.parametrize(
    ("group", "extra", "cause"),
    [
        ("P 9", "", "'P 9' is not known"),
        ("P 63/m m c", "", "does not fit"),
        (None, operations("x,x,z"), "x,x,z"),
        (None, operations("x,y"), "not a symmetry operation"),
        (None, operations("x+y,y,z"), "do not form a space group"),
    ],
)
def test_impossible_symmetry_is_refused(group, extra, cause):
    assert cause in error(cif("Po 0 0 0 1", group, extra=extra))
