"""CIFs as particular databases and refinement programs write them."""

import pytest

from crystalkin.readers import read_one
from tests.readers.samples import ROCK_SALT, cif, contents, entries, error, operations, write

TYPED = "label type_symbol fract_x fract_y fract_z"
RUTILE = {"group": "P 42/m n m", "cell": "4.594 4.594 2.959 90 90 90"}


def stating(formula, units=None):
    return f"_chemical_formula_sum '{formula}'\n" + (f"_cell_formula_units_Z {units}\n" if units else "")


@pytest.mark.parametrize(
    ("symbol", "expected", "unlocated"),
    [
        *((symbol, {"N": 1}, True) for symbol in ("NH3", "ND3", "NH2-", "'(NH3)'", "NH<sub>3</sub>")),
        *((symbol, {"O": 1}, True) for symbol in ("OH2", "OD2", "OH3+")),
        ("BH4", {"B": 1}, True),
        ("CH3", {"C": 1}, True),
        ("SH", {"S": 1}, True),
        ("ND3+", {"Nd": 1}, False),
        ("'0.62(3)Nb + 0.38(3)Ta'", {"Nb": 0.62, "Ta": 0.38}, False),
        ("'0.6(1)OH + 0.4(1)F'", {"O": 0.6, "F": 0.4}, True),
        ("'0.75NH4 + 0.25K'", {"N": 0.75, "K": 0.25}, True),
        ("'0.5Fe3+ + 0.5Cr3+'", {"Fe": 0.5, "Cr": 0.5}, False),
    ],
)
def test_groups_and_shares_as_type_symbols(symbol, expected, unlocated):
    text = cif(f"X1 {symbol} 0 0 0 | Cs1 Cs .5 .5 .5", columns=TYPED)
    assert contents(text) == {**expected, "Cs": 1}
    assert read_one(text).crystal.unlocated_hydrogen is unlocated


@pytest.mark.parametrize("symbol", ["CN", "NO3", "CO3", "PO4", "CO", "SCN", "SO4"])
def test_a_group_of_heavy_atoms_is_not_read_as_an_element(symbol):
    assert f"is the group {symbol}" in error(cif(f"X1 {symbol} 0 0 0 | Cs1 Cs .5 .5 .5", columns=TYPED))


def test_symbols_in_capitals_stay_elements():
    assert contents(cif("A CO 0 0 0 | B SN .5 .5 .5", columns=TYPED)) == {"Co": 1, "Sn": 1}
    mixed = cif("A CO 0 0 0 | B Sn .5 .5 .5", columns=TYPED, extra=stating("Co Sn"))
    assert contents(mixed) == {"Co": 1, "Sn": 1}


def datasheet(number, standardised, published):
    def block(kind, sites):
        return cif(sites, "Im-3m", "3.3 3.3 3.3 90 90 90", name=f"sm_isp_SD{number}-{kind}")

    blocks = zip(
        ("standardized_unitcell", "published_cell", "niggli_reduced_cell"),
        (standardised, published, EMPTY),
        strict=True,
    )
    return "data_sm_global\n_chemical_name_mineral 'niobium'\n" + "".join(block(*pair) for pair in blocks)


EMPTY, NIOBIUM = "? ? ? ? ?", "Nb 0 0 0 1"


def test_a_springer_datasheet_is_one_structure(tmp_path):
    text = datasheet(1, NIOBIUM, NIOBIUM) + datasheet(2, EMPTY, "Ta 0 0 0 1") + datasheet(3, EMPTY, EMPTY)
    first, second, third = entries(write(tmp_path, "sd.cif", text))
    assert (first.crystal.formula, first.name, second.crystal.formula) == ("Nb", "niobium", "Ta")
    assert "has a cell but no atom sites" in third.error
    assert read_one(write(tmp_path, "sd.cif", datasheet(1, NIOBIUM, NIOBIUM))).id == "sd"


def test_a_global_block_gives_its_paper_to_the_structures():
    assert read_one("data_global\n_journal_paper_doi 10.1107/x\n" + ROCK_SALT).doi == "10.1107/x"


def test_a_dot_is_zero_only_where_the_site_bears_it_out():
    counted = "label symmetry_multiplicity fract_x fract_y fract_z"
    assert contents(cif("Li1 1 . . . | H1 3 .5 . .", "Pm-3m", columns=counted)) == {"Li": 1, "H": 3}
    assert contents(cif("Zn1 . . . 1 | F1 .5 . . 1", "Pm-3m")) == {"Zn": 1, "F": 3}
    assert "a coordinate of F1" in error(cif("F1 6 .5 . .", "Pm-3m", columns=counted))
    assert "a coordinate of F1" in error(cif("F1 .5 .2 . 1"))


TWOFOLD = ("x,y,z", "-x,y,1/2-z", "-x,-y,-z", "x,-y,1/2+z")
TENORITE = {"sites": "Cu1 .25 .25 0 1 | O1 0 .418 .25 1", "cell": "4.684 3.423 5.129 90 99.54 90"}


@pytest.mark.parametrize("formula", ["", stating("Cu O"), stating("Cu O", 4)])
@pytest.mark.parametrize("listed", [TWOFOLD, TWOFOLD[:2], ("x,y,z", "x+1/2,y+1/2,z")])
def test_the_symbol_supplies_the_operations_that_the_list_lacks(formula, listed):
    text = cif(**TENORITE, group="C 1 2/c 1", extra=formula + operations(*listed))
    assert contents(text) == {"Cu": 4, "O": 4}
    assert "operations of C 1 2/c 1 were applied" in read_one(text).repairs[0]
    assert read_one(text).stated_group == 15


def test_centring_is_added_under_a_symbol_that_is_in_no_table():
    text = cif("Cu1 .25 .25 0 1", "F 2/m x", TENORITE["cell"], extra=operations("x,y,z", "-x,-y,-z"))
    assert contents(text) == {"Cu": 4}


def test_the_list_is_kept_where_a_larger_group_would_stray_from_the_formula():
    sites, listed = "Cu1 0 0 0 1 | O1 .1 .2 .3 .02", operations("x,y,z", "-x,-y,-z")
    assert contents(cif(sites, "P 2/m", "9 9 9", extra=stating("Cu O0.04") + listed)) == {"Cu": 1, "O": 0.04}


def test_the_list_is_kept_where_the_formula_or_the_distances_support_it():
    halved = cif(**TENORITE, group="C 1 2/c 1", extra=stating("Cu O", 2) + operations("x,y,z", "-x,-y,-z"))
    assert contents(halved) == {"Cu": 2, "O": 2}
    crowded = cif("Cs1 0 0 0 1 | Cl1 .5 .5 .5 1", "I m -3 m", extra=operations("x,y,z", "-x,-y,-z"))
    assert (contents(crowded), read_one(crowded).stated_group) == ({"Cs": 1, "Cl": 1}, 2)


SUPERSPACE = "loop_\n_space_group_symop_ssg_operation_algebraic\nx1,x2,x3,x4\n-x1,x2,-x3,1/2-x4\n"
SUPERSPACE += "-x1,-x2,-x3,-x4\n1/2+x1,1/2+x2,x3,x4\nx1,x2,x3,x4+1/2"
CALAVERITE = ("Au1 0 0 0 1 | Te1 .689 0 .289 1", None, "7.19 4.407 5.07 90 90.04 90")


@pytest.mark.parametrize(
    "extra",
    [
        SUPERSPACE,
        f"{operations('x,y,z')}\n{SUPERSPACE}",
        "_cell_modulation_dimension 1\n_space_group_ssg_name 'C2/m(\\a0\\g)0s'",
    ],
)
def test_a_modulated_crystal_is_read_as_its_average(extra):
    text = cif(*CALAVERITE, extra=extra)
    assert contents(text) == {"Au": 2, "Te": 4}
    assert read_one(text).repairs == ("modulation ignored: this is the average structure",)


def test_a_crenel_function_gives_an_atom_its_share_of_the_cells():
    crenel = (
        "loop_\n_atom_site_occ_special_func_atom_site_label\n_atom_site_occ_special_func_crenel_w\nAu1 0.5"
    )
    assert contents(cif(*CALAVERITE, extra=f"{SUPERSPACE}\n{crenel}")) == {"Au": 1, "Te": 4}


def test_a_composite_crystal_is_refused():
    assert "composite" in error(cif(*CALAVERITE, extra=f"{SUPERSPACE}\nloop_\n_cell_subsystem_code\n1\n2"))


@pytest.mark.parametrize(
    "listing",
    [
        "loop_\n{new}\n{old}\nx,y,z x,y,z\n-x,-y,-z -x,-y,-z",
        "_note not quoted\nloop_\n{new}\n{old}\nx,y,z   x,y,z\n-x,-y,-z   -x,-y,-z",
        "loop_\n{new}\nx,y,z\nloop_\n{old}\nx,y,z\n-x,-y,-z",
        "loop_\n{new}\n{old}\nx,y,z\n-x,-y,-z",
    ],
)
def test_operations_under_both_names(listing):
    extra = listing.format(new="_space_group_symop_operation_xyz", old="_symmetry_equiv_pos_as_xyz")
    assert contents(cif("Fe1 .2 .2 .2 1", None, extra=extra)) == {"Fe": 2}


@pytest.mark.parametrize(
    ("titanium", "oxygen", "formula"),
    [
        (0.125, 0.25, stating("Ti O2", 2)),
        (0.125, 0.25, stating("Ti O2")),
        (0.125, 0.25, ""),
        (0.5, 1, stating("Ti O2", 2)),
        (0.5, 1, stating("Ti O2")),
        (1, 2, stating("Ti O2", 2)),
        (2, 4, stating("Ti O2")),
    ],
)
def test_site_factors_are_not_vacancies(titanium, oxygen, formula):
    text = cif(f"Ti1 0 0 0 {titanium} | O1 .305 .305 0 {oxygen}", **RUTILE, extra=formula)
    assert contents(text) == {"Ti": 2, "O": 4}
    assert "site factors" in read_one(text).repairs[0]


def test_site_factors_keep_true_vacancies_and_mixing():
    sites = "Ti1 0 0 0 .1 | Nb1 0 0 0 .025 | O1 .305 .305 0 .225"
    text = cif(sites, **RUTILE, extra=stating("Ti0.8 Nb0.2 O1.8", 2))
    assert contents(text) == {"Ti": 1.6, "Nb": 0.4, "O": 3.6}
    salt = cif("Na1 0 0 0 .0208 | Cl1 .5 .5 .5 .0208", "Fm-3m", "5.64 5.64 5.64", extra=stating("Na Cl", 4))
    assert contents(salt) == {"Na": 4, "Cl": 4}


@pytest.mark.parametrize("formula", ["", stating("Ti0.5 O2", 2), stating("Ti O4"), stating("Ti O4", 7)])
def test_vacancies_that_the_formula_does_not_contradict_stay(formula):
    assert contents(cif("Ti1 0 0 0 .5 | O1 .305 .305 0 1", **RUTILE, extra=formula)) == {"Ti": 1, "O": 4}


def test_a_cell_that_is_not_the_formula_times_z_is_reported():
    def repairs(*formula):
        return read_one(cif("Ti1 0 0 0 1 | O1 .305 .305 0 1", **RUTILE, extra=stating(*formula))).repairs

    assert (
        repairs("Ti O2", 2) == repairs("Ti2 O4", "2\n_chemical_formula_structural TiO2") == ()
    )  # As pymatgen.
    assert "a cell of Ti2O4, but _chemical_formula_sum times Z is Ti4O8" in repairs("Ti O2", 4)[0]
    assert "times Z is Ti2O3.8" in repairs("Ti O1.9", 2)[0]
    assert "the sites hold 0 of the formula's 2 atoms" in repairs("Ti O2 H", 2)[0]


@pytest.mark.parametrize("row", ["", "| Li1 ? ? ? 1", "| Li1 . . . 1"])
def test_lithium_that_was_not_located_is_reported_and_not_refused(row):
    entry = read_one(cif(f"Ti1 0 0 0 1 | O1 .305 .305 0 1 {row}", **RUTILE, extra=stating("Li Ti O2", 2)))
    assert (entry.crystal.formula, entry.crystal.unlocated_hydrogen) == ("TiO2", False)
    assert "Li left out: its position is not known" in entry.repairs


def test_a_file_that_shows_its_end_is_not_called_cut_off():
    text = cif("Ti1 0 0 0 1", **RUTILE, extra=stating("Ti O2", 2))
    assert "cut off" in error(text)
    assert "formula ignored" in read_one(text + "#End of data\n").repairs[0]
