import csv
import tarfile
from dataclasses import replace

import pytest

from crystalkin.readers import scan
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import EntrySelection, is_molecular
from crystalkin.readers.species import parse_formula
from tests.readers.samples import ROCK_SALT, cif

ISSUES = "loop_\n_cod_entry_issue.id\n_cod_entry_issue.severity\n_cod_entry_issue.description\n"


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        ("_cod_error_flag retracted", "retracted"),
        ("_[local]_cod_error_flag\n'errors'", "erroneous"),
        ("_cod_error_flag warnings", None),
        (ISSUES + "1 note 'error in the title'\n2 warning retraction", None),
        (ISSUES + "1 warning a\n2 error\n;\nb\n;", "erroneous"),
        (ISSUES + "1 error a\n2 retraction b\n_cod_duplicate_entry 1000001", "retracted"),
        (ISSUES + "1 errors 'not in the dictionary'", None),
        ("_cod_duplicate_entry 1000001", "duplicate"),
        ("loop_\n_cod_related_duplicate_entry.code\n1000001", "duplicate"),
        ("_cod_duplicate_entry ?", None),
        ("_COD_STRUCT_DETERMINATION_METHOD Theoretical", "theoretical"),
        ("_cod_structure.determination_method theoretical\n_journal_name_full 'stray ' quote", "theoretical"),
        ("_exptl.method 'THEORETICAL MODEL'", "theoretical"),
        ("_tcod_database_code 10000001", "theoretical"),
        (
            "_database_code_ICSD 1\n_exptl_special_details\n;\nStructure calculated\ntheoretically\n;",
            "theoretical",
        ),
        ("_database_code_ICSD 1\n_citation_title 'An experimental and theoretical study'", None),
        ("_cod_depositor_comments\n;\nRemoved:\n_cod_error_flag retracted\n;", None),
        ("# _cod_duplicate_entry 1000001", None),
    ],
)
def test_flags_are_items_and_not_words(items, reason):
    assert scan(cif("Cu1 0 0 0 1", extra=items)).only().reason == reason


def test_a_tables_columns_and_cifs_carry_flags(tmp_path):
    flagged = cif("Cu1 0 0 0 1", extra="_cod_error_flag retracted")
    rows = [("id", "method", "cif"), (1, "", ROCK_SALT), (2, "theoretical", ROCK_SALT), (3, "", flagged)]
    with (tmp_path / "table.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    records, selection = scan(tmp_path / "table.csv"), EntrySelection()
    assert [record.id for record in records.references(selection)] == ["1"]
    assert selection.excluded == {"theoretical": 1, "retracted": 1}
    assert len(list(records)) == 3  # As queries, all are read.


@pytest.mark.parametrize(
    ("columns", "of_icsd", "reason"),
    [
        ({"content type": "THERORETICAL_STRUCTURES"}, True, "theoretical"),
        ({"theoretical": "True"}, True, "theoretical"),
        ({"theoretical": "False", "content type": "EXPERIMENTAL_INORGANIC"}, True, None),
        ({"theoretical": "True"}, False, None),
    ],
)
def test_a_table_of_icsd_entries_may_name_their_set(columns, of_icsd, reason):
    record = scan(cif("Cu1 0 0 0 1", extra="_database_code_ICSD 1" * of_icsd)).only()
    assert replace(record, properties=columns).reason == reason


def test_cods_own_duplicates_are_passed_over(shared):
    path, selection = shared / "data/formats/cod.tar.gz", EntrySelection()
    with tarfile.open(path) as archive:
        texts = [archive.extractfile(member).read() for member in archive if member.isfile()]
    taken = list(scan(path).references(selection))
    assert selection.excluded == {"duplicate": sum(b"\n_cod_duplicate_entry" in text for text in texts)}
    assert len(taken) == 308 - 15


@pytest.mark.parametrize(
    "formula",
    ["C Si", "C60", "C H Na O3", "C2 H2 Ca O5", "C H5 N O3", "C6 H6 Fe K4 N6 O3", "C H Zr2", "C H6 I3 N Pb"],
)
def test_carbonates_oxalates_cyanides_and_carbides_are_inorganic(formula):
    assert not is_molecular(parse_formula(formula))


@pytest.mark.parametrize("formula", ["C6 D6", "C2 H5 N O2", "C H4 N2 O", "C10 H10 Fe", "C24 H12 O13 Zn4"])
def test_organic_and_metal_organic_formulas_are_molecular(formula):
    assert is_molecular(parse_formula(formula))


def test_coverage_knows_where_it_has_looked():
    coverage = Coverage(systems=frozenset({"Mg-Ni-O", "C-Ca-H-O"})) | Coverage(exact=frozenset({"Cl-Na"}))
    coverage = Coverage.from_json(coverage.to_json())
    assert all(map(coverage.includes, ["Mg-Ni-O", "Ni-O", "Mg", "C-Ca-H-O", "Cl-Na"]))
    assert not any(map(coverage.includes, ["Ca-Mg-O", "Mg-Ni-O-Zn", "Na", "C-H-O"]))
    assert coverage.includes("C-H-O", molecular=False)
    whole = coverage | Coverage("inorganic")
    assert whole.includes("Na") and whole.includes("C-Ca-H-O", molecular=True)
    assert not whole.includes("C-H-N", molecular=True)
    assert (coverage | Coverage("all")).to_json() is None
