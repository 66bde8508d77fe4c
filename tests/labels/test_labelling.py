import re
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels import masked_symmetry
from crystalkin.labels.labelling import label_crystal
from crystalkin.labels.symmetry import own_symmetry
from crystalkin.readers import read_one
from tests import crystals
from tests.crystals import alloy, build, cubic, disguised, ordering, shaken, supercell

ZINC_BLENDE = build(216, cubic(5.4), ({"Cu": 0.5, "Ga": 0.5}, 0, 0, 0), ("S", 0.25, 0.25, 0.25))


def parents(crystal, rule="geometry"):
    return {str(parent.label): parent for parent in label_crystal(crystal, rule=rule).parents}


@pytest.mark.parametrize(
    ("name", "label"), [("mp-1072589", "a_b_c2_44_Ge_S_{Cu,S}"), ("mp-15252", "a6_9_{2Cu,3S,Ge}")]
)
def test_both_cu2ges3_polymorphs_have_the_zinc_blende_parent(shared, name, label):
    crystal = read_one(shared / f"data/paper/{name}.cif").crystal
    assert str(label_crystal(crystal).label) == label
    assert parents(crystal, "paper")["a_c_216_S_{Cu+Ge}"].paper


def test_the_papers_worked_example(shared):
    found = parents(read_one(shared / "data/paper/mp-1072589.cif").crystal, "paper")
    assert {label: parent.subgroup_index for label, parent in found.items()} == {
        "a_c_216_S_{Cu+Ge}": 18,
        "a_227_{Cu+Ge+S}": 36,
        "a_c2_b_44_Ge_{2(Cu+S)}_{Cu+S}": 1,
        "c2_a_b_44_{Cu,Ge+S}_{Ge+S}_{Ge+S}": 1,
    }


def test_trirutile_descends_from_rutile():
    parent = parents(crystals.trirutile())["f_a_136_O_{Cr+Ta}"]
    assert (parent.method, parent.mask, parent.paper, parent.subgroup_index) == ("mask", "Cr+Ta", True, 3)


def test_a_disordered_structure_has_one_mask():
    mixed = crystals.spinel({"Mg": 0.7, "Al": 0.3}, {"Al": 0.85, "Mg": 0.15})
    assert [parent.mask for parent in parents(mixed, "paper").values()] == ["Al+Mg"]


def test_a_renormalised_parent_serves_the_paper_rule_alone():
    found = parents(crystals.rock_salt({"Fe": 0.92}))
    assert [label for label, parent in found.items() if parent.paper] == ["a_b_225_Fe_O"]
    assert found["a_b_225_Fe_O"].paper and not found["a_b_225_Fe_O"].ancestor


def test_ordered_vacancies_are_filled():
    murdochite = build(
        225, cubic(8.38), ("Mn", 0, 0, 0), ("Mg", 0, 0.25, 0.25), ("O", 0.25, 0.25, 0.25), ("O", 0.23, 0, 0)
    )
    found = parents(murdochite)
    assert found["a_b_225_O_{Mg+Mn}"].method == "vacancy" and found["a_b_225_O_{Mg+Mn}"].paper
    assert found["a_b_225_O_{Mg+Mn+VAC}"].subgroup_index == 8


@pytest.mark.parametrize(
    "crystal", [crystals.rock_salt(), crystals.spinel(), crystals.perovskite(), alloy(2, [1, 1, 2])]
)
def test_full_structures_have_no_vacancies(crystal):
    assert not any(parent.method == "vacancy" for parent in parents(crystal).values())


def test_the_empty_mask_gives_a_displacive_parent():
    tetragonal = build(
        99,
        (3.99, 3.99, 4.04, 90, 90, 90),
        ("Ba", 0, 0, 0),
        ("Ti", 0.5, 0.5, 0.52),
        ("O", 0.5, 0.5, -0.02),
        ("O", 0.5, 0, 0.49),
    )
    cubic_label = str(label_crystal(crystals.perovskite()).label)
    assert parents(tetragonal)[cubic_label].method == "displacive"
    assert cubic_label not in parents(tetragonal, "paper")


def test_two_groups_mix_at_once():
    parent = crystals.perovskite({"Ba": 0.5, "Sr": 0.5}, {"Ti": 0.5, "Zr": 0.5})
    child = ordering(supercell(parent, np.diag([2, 2, 1])), np.random.default_rng(1))
    found = parents(child)[str(label_crystal(parent).label)]
    assert sorted(found.mask.split(",")) == ["Ba+Sr", "Ti+Zr"] and not found.paper


def test_an_element_may_sit_on_a_mixed_and_a_pure_site():
    inverse = crystals.spinel("Fe", {"Fe": 0.5, "Ni": 0.5})
    assert str(label_crystal(inverse).label) in parents(ordering(inverse, np.random.default_rng(0)))


def test_many_elements_need_few_searches(monkeypatch):
    calls, search = [], masked_symmetry.search
    monkeypatch.setattr(masked_symmetry, "search", lambda *arguments: calls.append(1) or search(*arguments))
    found = parents(alloy(10, [1, 2, 5]))
    assert sum(parent.paper for parent in found.values()) == 2**10 - 11
    assert "a_225_{Al+Co+Cr+Cu+Fe+Mn+Mo+Ni+Ti+V}" in found
    assert len(calls) < 2**10 / 8


def test_too_many_elements_are_refused():
    with pytest.raises(StructureError, match="limit of 14"):
        label_crystal(alloy(15, [1, 3, 5]))


@given(
    st.sampled_from(
        [crystals.trirutile(), crystals.quartz(), crystals.anatase(), ZINC_BLENDE, alloy(3, [1, 1, 3])]
    ),
    st.sampled_from([0, 0.05]),
    st.integers(0, 2**32),
)
def test_labels_do_not_depend_on_cell_origin_supercell_or_order(crystal, noise, seed):
    rng = np.random.default_rng(seed)
    crystal = shaken(crystal, rng, noise)
    other = disguised(crystal, rng)
    assert label_crystal(other).label == label_crystal(crystal).label
    assert parents(other).keys() == parents(crystal).keys()
    assert other.formula == crystal.formula


def test_a_crystal_survives_storage():
    restored = Crystal.from_bytes(ZINC_BLENDE.to_bytes())
    assert restored.elements == ZINC_BLENDE.elements
    for name in ("lattice", "positions", "occupancies"):
        assert np.array_equal(getattr(restored, name), getattr(ZINC_BLENDE, name))


def test_every_spglib_cell_gets_its_space_group(shared):
    wrong, count, tight = [], 0, Settings(symmetry_tolerance=1e-5, angle_tolerance=1e-3)
    with tarfile.open(shared / "data/formats/spglib.tar.gz") as archive:
        for member in archive:
            if member.isfile() and "POSCAR" in member.name:
                rows = [line.split() for line in archive.extractfile(member).read().decode().splitlines()]
                start = 5 if rows[5][0].isdigit() else 6
                counts = [int(n) for n in rows[start]]
                if rows[0] == ["H"] * len(counts):  # One file gives each of its equivalent atoms a count.
                    counts = [sum(counts)]
                positions = np.array(
                    [row[:3] for row in rows[start + 2 : start + 2 + sum(counts)]], dtype=float
                )
                lattice = np.array([row[:3] for row in rows[2:5]], dtype=float) * float(rows[1][0])
                occupancies = np.repeat(np.eye(len(counts)), counts, axis=0)
                crystal = Crystal(lattice, positions, tuple(sorted(SYMBOLS[: len(counts)])), occupancies)
                found = (own_symmetry(crystal, each)[1].number for each in (Settings(), tight))
                count += 1
                if int(re.search(r"\d+", member.name)[0]) not in found:
                    wrong.append(member.name)
    assert (count, wrong) == (775, [])
