"""Entries taken out, stored ids in place of files, and the lines to look for."""

import numpy as np
import pytest

import crystalkin
from tests.crystals import quartz, rock_salt
from tests.views.sample_entries import HERCYNITES

PARENT = "f_a_136_O_{Cr+Ta}"


def test_get_writes_the_entrys_own_cif_with_its_citation(cli, tmp_path):
    with crystalkin.open(tmp_path / "a.db", jobs=1) as kb:
        kb.ingest(HERCYNITES, "made", "experimental")
        formulas = {id: kb.get(id).row.formula for id in HERCYNITES}
    assert len(set(formulas.values())) == 2
    for id, formula in formulas.items():
        cli("get", id, "--db", tmp_path / "a.db", "--output", tmp_path / "entry.cif")
        text = (tmp_path / "entry.cif").read_text()
        assert crystalkin.label(text).formula == formula
        assert all(part in text for part in ("Hercynite", "Journal of Tests", "10.1000/spinel"))
    assert "did you mean test-0000789" in cli("get", "test 789", "--db", tmp_path / "a.db", status=1).err


def test_a_stored_structure_converts_and_comes_back_the_same(tmp_path):
    with crystalkin.open(tmp_path / "a.db", jobs=1) as kb:
        kb.ingest(
            HERCYNITES | {"wustite": rock_salt({"Fe": 0.9}), "quartz": quartz()}, "made", "experimental"
        )
        for id in ("test-0000789", "wustite", "quartz"):
            stored = kb.get(id)
            forms = [stored, stored.to_cif(), stored.to_pymatgen(), stored.to_ase()]
            found = [(row.formula, row.label, row.verdict) for row in kb.match([id, *forms])]
            assert found == [(stored.row.formula, stored.row.label, "known")] * 5
        stored = kb.get("test-0000789")
        assert stored.to_ase().info["name"] == stored.to_pymatgen().properties["name"] == "Hercynite"

        kb.ingest({"quartz": rock_salt(), "wustite": rock_salt({"Fe": 0.9})}, "other", "computed")
        with pytest.raises(crystalkin.QueryError, match="give one of made/quartz, other/quartz"):
            kb.get("quartz")
        assert kb.get("other/quartz").row.formula == kb.get("quartz", dataset="other").row.formula == "MgO"
    assert crystalkin.get("wustite", db=tmp_path / "a.db").row.dataset == "made"


def test_a_stored_id_serves_wherever_a_file_does(cli, db, examples):
    child, shared = examples / "TaCr2O6.cif", ("--db", db, "--format", "json")
    (row,) = cli("compare", child, "CrTaO4", *shared).rows
    assert (row["id"], row["relation"]) == ("CrTaO4", "disordered_parent")
    assert row["chain"] == [{"space_group": 136, "symbol": "P4_2/mnm", "kind": "i", "index": 3}]
    assert [row["id"] for row in cli("label", "rutile", child, *shared).rows] == ["rutile", "TaCr2O6"]
    assert cli("match", "rutile", *shared).rows[0]["verdict"] == "known"
    assert crystalkin.label(cli("parent", "Cu2GeS3-Cc", "--db", db).out).label == "a_c_216_S_{Cu+Ge}"
    assert crystalkin.compare("Cu2GeS3-Cc", "Cu2GeS3-Imm2", db=db).related
    refusal = cli("compare", child, "TiO2", "--db", db, status=1).err
    assert "TiO2: no such file or folder, and no stored id; did you mean rutile?" in refusal


def test_compare_prints_the_chain_and_each_orbits_displacement(cli, examples, tmp_path):
    parent = tmp_path / "parent.cif"
    cli("parent", examples / "Cu2GeS3-Imm2.cif", "--output", parent)
    row = crystalkin.compare(examples / "Cu2GeS3-Imm2.cif", parent)
    assert [(step.kind, step.index) for step in row.chain] == [("t", 3), ("t", 2), ("i", 3)]
    shifts = [part.shift for split in row.splitting for part in split.parts]
    assert max(shifts) == pytest.approx(row.shift, abs=1e-3) and len(set(shifts)) > 2
    text = cli("compare", examples / "Cu2GeS3-Imm2.cif", parent).out
    assert "↓ t3   I-4m2 (119)" in text and f"{row.shift:.2f} Å  4" in text


def test_the_default_parent_is_the_known_one_and_else_the_predicted(cli, db, examples, tmp_path):
    child = examples / "TaCr2O6.cif"
    (known,) = cli("diffraction", child, "--db", db, "--format", "json").rows
    assert known["parent"] == {"id": "CrTaO4", "formula": "TaCrO4", "label": PARENT, "predicted": False}
    assert set(known["reflections"][0]) == {"hkl", "d", "two_theta", "child", "parent", "superlattice"}
    guessed = crystalkin.diffraction(child, db=tmp_path / "absent.db")
    assert (guessed.parent.label, guessed.parent.predicted) == (PARENT, True)
    assert guessed.strongest_superlattice.model_dump() == known["strongest_superlattice"]
    assert not list(tmp_path.iterdir())
    alone = crystalkin.diffraction(rock_salt(), radiation="neutron", db=tmp_path / "absent.db")
    assert alone.parent is None and [line.hkl for line in alone.reflections[:2]] == [[1, 1, 1], [2, 0, 0]]


def test_a_measured_pattern_is_judged_and_drawn(cli, examples, tmp_path):
    child, angles = examples / "TaCr2O6.cif", np.arange(10, 70, 0.02)
    lines = crystalkin.diffraction(child, PARENT, wavelength="Co").reflections
    counts = 50 + sum(30 * line.child * np.exp(-(((angles - line.two_theta) / 0.1) ** 2)) for line in lines)
    np.savetxt(tmp_path / "scan.xy", np.column_stack([angles, counts]))
    options = "--wavelength", "Co", "--measured", tmp_path / "scan.xy", "--figure", tmp_path / "lines.pdf"
    text = cli("diffraction", child, PARENT, *options).out
    assert "scan.xy has the superlattice lines" in text and "X-rays of 1.789 Å" in text
    assert (tmp_path / "lines.pdf").read_bytes().startswith(b"%PDF")
