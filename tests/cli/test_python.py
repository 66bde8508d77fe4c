import subprocess
import sys

import pytest

import crystalkin

RUTILE_PARENT = "f_a_136_O_{Cr+Ta}"


@pytest.mark.filterwarnings("ignore::UserWarning:pymatgen")
def test_every_form_of_a_structure_gets_one_label(examples):
    import ase.io
    from pymatgen.core import Structure

    path = examples / "TaCr2O6.cif"
    forms = [path, str(path), path.read_text(), Structure.from_file(path), ase.io.read(path)]
    assert {crystalkin.label(form).label for form in forms} == {"e_f_j_a_136_Cr_O_O_Ta"}
    assert list(crystalkin.label_many(forms).to_dataframe().formula) == ["TaCr2O6"] * 5


def test_one_bad_structure_raises_and_in_a_batch_is_a_row(mixed):
    with pytest.raises(crystalkin.StructureError, match=r"b\.cif"):
        crystalkin.label(mixed / "b.cif")
    with pytest.raises(crystalkin.SourceError, match="several"):
        crystalkin.label(mixed)
    assert [row.error is None for row in crystalkin.label_many(mixed, jobs=1)] == [True, False]


def test_an_unknown_rule_is_refused(examples):
    with pytest.raises(crystalkin.QueryError, match="geometry or paper"):
        crystalkin.label(examples / "rutile.cif", rule="papers")


@pytest.mark.parametrize("rule", ["geometry", "paper"])
def test_an_ordering_and_its_parent(examples, references, rule):
    child, parent = examples / "TaCr2O6.cif", references / "CrTaO4.cif"
    row = crystalkin.compare(child, parent, rule=rule)
    assert (row.relation, row.via, row.verified) == ("disordered_parent", RUTILE_PARENT, rule == "geometry")
    assert crystalkin.compare(parent, child, rule=rule).related
    other = crystalkin.compare(child, examples / "MgB4.cif", rule=rule)
    assert (other.related, other.relation) == (False, None)


def test_a_parents_cif_reads_back_as_that_parent(examples):
    cif = crystalkin.parent_cif(examples / "TaCr2O6.cif", "a_f_136_{Cr+Ta}_O")
    assert crystalkin.label(cif).label == RUTILE_PARENT
    assert crystalkin.parent_cif(examples / "TaCr2O6.cif") == cif  # It is the predicted one.
    with pytest.raises(crystalkin.QueryError, match=r"f_a_136_O_\{Cr\+Ta\}"):
        crystalkin.parent_cif(examples / "TaCr2O6.cif", "a_b_225_O_{Cr+Ta}")
    with pytest.raises(crystalkin.LabelError):
        crystalkin.parent_cif(examples / "TaCr2O6.cif", "rutile")


def test_names_load_on_first_use():
    assert all(getattr(crystalkin, name) for name in crystalkin.__all__)
    check = "import sys, crystalkin; print('numpy' in sys.modules, hasattr(crystalkin, 'lable'))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "False False\n"


def test_a_script_from_standard_input_is_quiet(examples, tmp_path):
    script = f"""
import crystalkin
with crystalkin.open("refs.db") as kb:
    kb.ingest({str(examples)!r}, dataset="made", kind="experimental")
    print({{row.verdict for row in kb.match({str(examples)!r})}})
"""
    run = subprocess.run([sys.executable], input=script, capture_output=True, text=True, cwd=tmp_path)
    assert (run.stdout, run.stderr) == ("{'known'}\n", "")
