import pytest

from crystalkin.readers import read_one
from tests.readers.samples import BRASS, ROCK_SALT, cif, contents, entries, error, outcomes, write

TYPED = "label type_symbol fract_x fract_y fract_z"


@pytest.mark.parametrize(
    ("symbol", "element"),
    [("Fe3+", "Fe"), ("Fe+3", "Fe"), ("FE", "Fe"), ("O2-", "O"), ("Fe2.5+", "Fe"), ("D1+", "H"), ("T", "H"),
     ("Sival", "Si"), ("'Na'", "Na"), ("OH-", "O"), ("Wat", "O"), ("NH4+", "N"), ("Ow", "O"), ("?", "Co")],
)  # fmt: skip
def test_the_type_symbol_names_the_element(symbol, element):
    assert contents(cif(f"Co1 {symbol} 0 0 0", columns=TYPED)) == {element: 1}


@pytest.mark.parametrize(
    ("label", "element"),
    [
        ("Fe1", "Fe"),
        ("FeM1", "Fe"),
        ("Fe(2)", "Fe"),
        ("AlT1", "Al"),
        ("CO1", "C"),
        ("Oa", "O"),
        ("O-H1", "O"),
        ("Wat2", "O"),
        ("W1", "W"),
        ("OW1", "O"),
        ("Ho1", "Ho"),
        ("HO1", "H"),
        ("Fl1", "F"),
        ("D2", "H"),
        ("C1'", "C"),
    ],
)
def test_a_label_names_the_element_without_a_type_symbol(label, element):
    assert contents(cif(f"{label} 0 0 0 1 | Cs1 0.5 0.5 0.5 1")) == {element: 1, "Cs": 1}


def test_labels_all_in_capitals_are_two_letter_symbols():
    assert contents(cif("CA1 0 0 0 1 | SI1 0.5 0.5 0.5 1 | O1 0.5 0.5 0 1")) == {"Ca": 1, "Si": 1, "O": 1}


def test_the_formula_settles_a_label():
    sites = "CO1 0 0 0 1 | Os1 0.5 0.5 0.5 1"
    assert contents(cif(sites, extra="_chemical_formula_sum 'Co O'")) == {"Co": 1, "O": 1}
    assert contents(cif(sites, extra="_chemical_formula_sum 'C Os'")) == {"C": 1, "Os": 1}


@pytest.mark.parametrize("label", ["M1", "T1", "X", "Fe/Ni1", "7"])
def test_a_site_without_one_element_is_refused_by_name(label):
    assert f"site {label} " in error(cif(f"{label} 0 0 0 1"))


@pytest.mark.parametrize("symbol", ["'0.7Fe + 0.3Cr'", "0.7Fe+0.3Cr", "Fe0.7Cr0.3"])
def test_shares_inside_a_type_symbol(symbol):
    assert contents(cif(f"M {symbol} 0 0 0 0.5", columns=TYPED + " occupancy")) == {"Fe": 0.35, "Cr": 0.15}


def test_a_mixture_without_shares_is_refused():
    assert "without shares" in error(cif("M1 FeNi 0 0 0", columns=TYPED))


@pytest.mark.parametrize(
    "x", ["0.25(3)", ".25", "+0.25", "2.5E-1", "2.5D-1", "2.5e-1(3)", "1/4", "'0.25'", "0,25", "−0.75"]
)
def test_spellings_of_a_number(x):
    assert read_one(cif(f"Fe1 {x} 0 0 ?")).crystal.positions.tolist() == [[0.25, 0, 0]]


def test_tags_in_any_case_and_with_dots():
    text = (
        ROCK_SALT.replace("_cell_", "_CELL.").replace("_atom_site_", "_atom_site.").replace("loop_", "LOOP_")
    )
    assert contents(text) == {"Na": 4, "Cl": 4}


def test_one_site_needs_no_loop():
    text = cif("", columns="").replace("loop_", "")
    text += "_atom_site_label Po1\n_atom_site_fract_x 0\n_atom_site_fract_y 0\n_atom_site_fract_z 0\n"
    assert contents(text) == {"Po": 1}


def test_cartesian_coordinates_with_and_without_a_matrix():
    columns = "label Cartn_x Cartn_y Cartn_z"
    assert read_one(cif("Fe1 1 2 3", columns=columns)).crystal.positions.round(9).tolist() == [
        [0.25, 0.5, 0.75]
    ]
    cyclic = "\n".join(
        f"_atom_sites_fract_tran_matrix_{i}{j} {0.25 * (j == i % 3 + 1)}"
        for i in (1, 2, 3)
        for j in (1, 2, 3)
    )
    assert read_one(cif("Fe1 1 2 3", columns=columns, extra=cyclic)).crystal.positions.tolist() == [
        [0.5, 0.75, 0.25]
    ]


def test_missing_angles_default_to_right_angles():
    entry = read_one(cif("Po1 0 0 0 1", cell="3 4 5"))
    assert entry.crystal.lattice.round(9).tolist() == [[3, 0, 0], [0, 4, 0], [0, 0, 5]]
    assert len(entry.repairs) == 3


def test_what_is_not_an_atom_is_left_out_and_reported():
    rows = "Fe1 0 0 0 d | Q1 0.1 0.1 0.1 d | Cg1 0.2 0.2 0.2 dum | Vac1 0.5 0 0 d | dummy 0 0.5 0 d"
    entry = read_one(cif(rows, columns="label fract_x fract_y fract_z calc_flag"))
    assert (entry.crystal.formula, len(entry.repairs)) == ("Fe", 4)


@pytest.mark.parametrize(
    ("text", "unlocated"),
    [
        (cif("Mn1 0 0 0 1 | O1 0.5 0 0 1"), False),
        (cif("Mn1 0 0 0 1 | OH1 0.5 0 0 1"), True),
        (cif("Mn1 0 0 0 1 | O1 0.5 0 0 1", extra="_chemical_formula_sum 'Mn (O D)'"), True),
        (cif("Mn1 0 0 0 1 | OH1 0.5 0 0 1 | H1 0.5 0.24 0 1"), False),
        (cif("Mn1 0 0 0 1 | OH1 0.5 0 0 1 | H1 0.5 0.24 0 1 | Wat 0 0.5 0.5 1"), True),
        (cif("Mn1 0 0 0 1 | O1 0.5 0 0 1 | H1 ? ? ? 1"), True),
        (cif("Mn1 0 0 0 0 | O1 0.5 0 0 2", columns="label fract_x fract_y fract_z attached_hydrogens"), True),
        (cif("W1 0 0 0 1 | OW1 0.5 0 0 1", extra="_chemical_formula_sum 'W O'"), False),
        (cif("Cl1 0 0 0 1 | N1 0.5 0.5 0.5 1 | H1 0.5 0.5 0.5 4"), True),
        (cif("Ti1 0 0 0 1 | O1 0.5 0 0 0.8 | H1 0.5 0 0 0.2"), False),
    ],
)
def test_unlocated_hydrogen(text, unlocated):
    assert read_one(text).crystal.unlocated_hydrogen is unlocated


@pytest.mark.parametrize(
    "fault",
    [
        "_publ_author_name 'O'Neill, H. St. C.' x",
        "_chemical_name_mineral Rock salt",
        "_journal_year",
        "_note Å",
        "loop_\n_geom_a\n_geom_b\n1 2 3",
        "_cell_length_a 5.64",
        "loop_\n_symmetry_equiv_pos_as_xyz",
    ],
)
def test_a_fault_in_another_item_does_not_cost_the_structure(fault):
    assert contents(ROCK_SALT.replace("\nloop_", f"\n{fault}\nloop_")) == {"Na": 4, "Cl": 4}


def test_bare_values_keep_their_accents():
    extra = "_chemical_name_mineral Wüstite\nloop_\n_publ_author_name\nMüller\n'Å B'\n_journal_year 1999"
    entry = read_one(cif("Fe1 0 0 0 1 | O1é .5 .5 .5 1", extra=extra))
    assert (entry.name, entry.citation, entry.crystal.formula) == ("Wüstite", "Müller; Å B (1999)", "FeO")


def test_missing_quotes_and_a_missing_block_name():
    assert contents(ROCK_SALT.replace("'", "").removeprefix("data_NaCl\n")) == {"Na": 4, "Cl": 4}
    unquoted = (
        "loop_\n_symmetry_equiv_pos_site_id\n_symmetry_equiv_pos_as_xyz\n1 x, y, z\n2 -x, -y, -z\n3 x, y, z"
    )
    assert contents(cif("Fe1 0.2 0.2 0.2 1", None, extra=unquoted)) == {"Fe": 2}


def test_two_structures_in_one_block_are_refused():
    assert "given twice" in error(ROCK_SALT + BRASS.removeprefix("data_CuZn"))


def test_a_bad_block_spoils_no_other(tmp_path):
    for bad in (BRASS[:-8] + "\n", BRASS.replace("\n_cell", "\n_note\n;never closed\n_cell", 1)):
        first, second, third = outcomes(write(tmp_path, "three.cif", ROCK_SALT + bad + ROCK_SALT))
        assert first == third == "NaCl"
        assert "three.cif, block CuZn" in second


def test_a_block_quoted_in_a_text_field_is_text():
    assert outcomes(ROCK_SALT + f"_iucr_refine_fcf_details\n;\n{BRASS};\n") == ["NaCl"]


def test_a_file_cut_off_anywhere_in_its_sites_is_refused_or_whole():
    rows = "Sr 0.000000 0.000000 0.000000|Ti 0.500000 0.500000 0.500000|O 0.500000 0.500000 0.000000"
    rows += "|O 0.000000 0.500000 0.500000|O 0.500000 0.000000 0.512345"
    extra = "_chemical_formula_sum 'Sr Ti O3'\n_cell_formula_units_Z 1"
    text = cif(rows, columns="label fract_x fract_y fract_z", extra=extra)
    for end in range(text.index("loop_"), len(text)):
        (entry,) = entries(text[:end])
        assert entry.error or (len(entry.crystal), round(entry.crystal.positions[-1, 2], 3)) == (5, 0.512)


def test_the_database_code_is_the_id_and_the_paper_is_cited(tmp_path):
    extra = "_cod_database_code 9008678\nloop_\n_publ_author_name\n'Wyckoff, R. W. G.'\n_journal_year 1963\n"
    extra += "_journal_name_full 'Crystal Structures'\n_journal_volume 1\n_journal_page_first 85"
    entry = read_one(write(tmp_path, "salt.cif", cif("Po1 0 0 0 1", extra=extra)))
    assert (entry.id, entry.citation) == ("9008678", "Wyckoff, R. W. G. (1963). Crystal Structures 1, 85")
    assert (
        read_one(write(tmp_path, "salt.cif", cif("Po1 0 0 0 1", extra="_database_code_ICSD ?"))).id == "salt"
    )
