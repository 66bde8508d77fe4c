"""The named queries for curators, and parameters as users type them."""

from dataclasses import replace

import numpy as np
import pytest

from crystalkin.crystal.errors import QueryError
from tests.crystals import build, perovskite, quartz, rock_salt, rutile, shaken, supercell
from tests.graph.crystals import cif

TRIPLED = np.diag([1, 1, 3])
IN_PNNM = """data_rutile
_space_group_name_H-M_alt 'P n n m'
_cell_length_a 4.594
_cell_length_b 4.594
_cell_length_c 2.959
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Ti 0 0 0
O 0.305 0.305 0
"""


def test_missed_symmetry_finds_what_was_planted_and_nothing_else(empty):
    rng = np.random.default_rng(0)
    planted = {
        "refined-too-low": build(58, (4.60, 4.59, 2.96, 90, 90, 90), ("Ti", 0, 0, 0), ("O", 0.31, 0.30, 0)),
        "written-too-low": IN_PNNM,
        "noisy": shaken(quartz(), rng, 0.015),
        "tripled": supercell(rutile("Sn", 4.74, 3.19), TRIPLED),
        "tripled-and-noisy": shaken(supercell(perovskite("Sr", "Ti", 3.9), TRIPLED), rng, 0.015),
        "doubled": supercell(perovskite("K", "Ta"), np.diag([1, 1, 2])),
    }
    sound = {
        "in-p1": cif(rock_salt()),
        "centred": supercell(rutile("Ge", 4.4, 2.86), [[1, 1, 0], [-1, 1, 0], [0, 0, 1]]),
        "quartz": quartz(),
        "strained": build(139, (3.25, 3.25, 4.95, 90, 90, 90), ("In", 0, 0, 0)),
        "partly-ordered": build(
            221,
            (2.95,) * 3 + (90,) * 3,
            ({"Cu": 0.8, "Zn": 0.2}, 0, 0, 0),
            ({"Cu": 0.2, "Zn": 0.8}, 0.5, 0.5, 0.5),
        ),
    }
    empty.ingest(planted | sound, "mine", "experimental")
    empty.ingest({"other": planted["tripled"]}, "theirs", "computed")
    rows = empty.cypher("missed_symmetry", dataset="mine")
    assert sorted((row["id"], row["fits_group"], row["cell_multiple"]) for row in rows) == [
        ("doubled", 221, 2),
        ("noisy", 154, 1),
        ("refined-too-low", 136, 1),
        ("tripled", 136, 3),
        ("tripled-and-noisy", 221, 3),
        ("written-too-low", 136, 1),
    ]
    assert {row["space_group"] for row in rows if row["id"].endswith("too-low")} == {58}
    assert "other" in {row["id"] for row in empty.cypher("missed_symmetry")}
    assert "strained" in {row["id"] for row in empty.cypher("missed_symmetry", strain=0.1)}


def test_duplicates_are_one_phase_with_one_formula_in_one_dataset(empty):
    solution = [rock_salt({"Mg": x, "Ni": 1 - x}) for x in (0.3, 0.7)]
    hot = replace(rutile(), lattice=1.01 * rutile().lattice)
    entries = {"a": rutile(), "b": supercell(rutile(), TRIPLED), "c": hot, "d": solution[0], "e": solution[1]}
    entries |= {
        "noisy": shaken(rutile(), np.random.default_rng(0), 0.02),
        "low": quartz(),
        "high": quartz(False),
    }
    empty.ingest(entries, "mine", "experimental")
    empty.ingest({"f": rutile()}, "theirs", "experimental")
    for rows in (empty.cypher("duplicates", dataset="mine"), empty.cypher("duplicates")):
        assert [(row["id"], row["duplicate_of"]) for row in rows] == [("b", "a"), ("c", "a"), ("noisy", "a")]
    assert "no two entries" in empty.cypher("duplicates", dataset="theirs").reason
    with pytest.raises(QueryError, match="no dataset 'yours'"):
        empty.cypher("duplicates", dataset="yours")


def test_parameters_are_taken_as_users_write_them(kb):
    for name, key, stored, typed in [
        ("subfamilies", "system", "Mg-Ni-O", ["O-Ni-Mg", "mg ni o", "MgNiO2"]),
        ("polymorphs", "formula", "MgNiO2", ["NiMgO2", "Mg2Ni2O4", "mgnio2"]),
        ("descendants", "entry", "a_b_225_O_{Mg+Ni}", ["b_a_225_{Ni+Mg}_O", " mixed ", "made/mixed"]),
    ]:
        rows = kb.cypher(name, {key: stored})
        assert rows and all(kb.cypher(name, {key: text}) == rows for text in typed)


def test_no_rows_come_with_the_reason(kb):
    for name, parameters, reason in [
        ("ancestors", {"entry": "BaTiO3"}, "no stored id or label; did you mean cubic, polar?"),
        ("ancestors", {"entry": "a_225_Au"}, "no phase has the label a_225_Au"),
        ("ancestors", {"entry": "cubic"}, "descends from no phase"),
        ("subfamilies", {"system": "Si-O"}, "no structure has just the elements O-Si"),
        ("polymorphs", {"formula": "CrTaO4"}, "no structure has the formula TaCrO4"),
        ("polymorphs", {"formula": "quartz"}, "is no formula"),
    ]:
        rows = kb.cypher(name, parameters)
        assert rows == [] and reason in rows.reason
    with pytest.raises(QueryError, match="whole number"):
        kb.cypher("largest_families", limit=[1, "a"])
