import csv
import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import squared_distances
from crystalkin.crystal.settings import DEFAULT_SETTINGS, Settings
from crystalkin.ingest.record_labels import label_record
from crystalkin.labels import labelled, masked_symmetry, symmetry
from crystalkin.labels.groups import without_hand
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.readers import read_one, scan
from tests import crystals
from tests.crystals import alloy, build, cubic, disguised, ordering, shaken, supercell

BCC = build(229, cubic(2.87), ("Fe", 0, 0, 0))
SILICON = build(227, cubic(5.43), ("Si", 0.125, 0.125, 0.125))
MIXED_WURTZITE = build(
    186, (3.2, 3.2, 5.2, 90, 90, 120), ({"Zn": 0.5, "Ge": 0.5}, 1 / 3, 2 / 3, 0), ("N", 1 / 3, 2 / 3, 0.378)
)
GDFEO3 = build(
    62,
    (5.611, 7.669, 5.349, 90, 90, 90),
    ("Gd", 0.0563, 0.25, 0.9844),
    ("Fe", 0, 0, 0.5),
    ("O", 0.4672, 0.25, 0.1005),
    ("O", 0.3016, 0.0506, 0.6957),
)
MNP = build(62, (5.258, 3.172, 5.918, 90, 90, 90), ("Mn", 0.005, 0.25, 0.197), ("P", 0.188, 0.25, 0.569))
BADDELEYITE = build(
    14,
    (5.15, 5.21, 5.32, 90, 99.2, 90),
    ("Zr", 0.275, 0.040, 0.208),
    ("O", 0.070, 0.332, 0.345),
    ("O", 0.450, 0.757, 0.479),
)
WOLFRAMITE = build(
    13,
    (4.693, 5.721, 4.928, 90, 90.6, 90),
    ("Zn", 0.5, 0.683, 0.25),
    ("W", 0, 0.182, 0.25),
    ("O", 0.217, 0.894, 0.436),
    ("O", 0.256, 0.375, 0.400),
)
CHILDREN = [GDFEO3, MNP, BADDELEYITE, crystals.quartz(), crystals.trirutile(), alloy(3, [1, 1, 3])]


def ancestors(crystal):
    return [parent for parent in label_crystal(crystal).parents if parent.ancestor]


def steps(crystal):
    return {(without_hand(parent.label.space_group), parent.subgroup_index) for parent in ancestors(crystal)}


def without_first_atom(crystal):
    return replace(crystal, positions=crystal.positions[1:], occupancies=crystal.occupancies[1:])


@pytest.mark.parametrize(
    ("child", "group", "index"),
    [(GDFEO3, 221, 24), (MNP, 194, 6), (BADDELEYITE, 225, 48), (crystals.quartz(), 180, 2)],
)
def test_large_displacements_lead_to_the_aristotype(child, group, index):
    found = {(without_hand(p.label.space_group), p.subgroup_index): p for p in ancestors(child) if not p.mask}
    assert found[group, index].method == "displacive"


def test_the_shift_is_the_largest_displacement():
    polar = build(
        99, cubic(4.0), ("Ba", 0, 0, 0), ("Ti", 0.5, 0.5, 0.55), ("O", 0.5, 0.5, 0), ("O", 0.5, 0, 0.5)
    )
    (parent,) = (each for each in ancestors(polar) if each.method == "displacive")
    assert parent.shift == pytest.approx(0.2 * 4 / 5)  # The five atoms keep their centre.


def test_an_ordering_of_wurtzite_descends_from_wurtzite_and_not_from_a_flat_layer():
    child = ordering(supercell(MIXED_WURTZITE, np.diag([2, 2, 1])), np.random.default_rng(2))
    with_pure_nitrogen = {p.label.space_group for p in ancestors(child) if p.mask == "Ge+Zn"}
    assert 186 in with_pure_nitrogen and 194 not in with_pure_nitrogen


def test_reconstructions_are_no_descents():
    stretched = build(139, (2.84, 2.84, 2.93, 90, 90, 90), ("Fe", 0, 0, 0))
    assert steps(BCC) == set()
    assert steps(replace(stretched, lattice=stretched.lattice * (1, 1, 1.05))) == {(229, 3)}
    assert 225 not in {group for group, _ in steps(WOLFRAMITE)}


def test_a_higher_group_does_not_hide_a_parent_that_is_no_subgroup_of_it():
    """This Mg2Ga lies on the Burgers path, between the hcp and the bcc alloy."""
    child = build(63, (9.6, 5.1, 5.0, 90, 90, 90), ("Ga", 0, 0.19, 0.25), ("Mg", 1 / 3, 0.19, 0.25))
    assert {(194, 9), (229, 36)} <= steps(child)


@pytest.mark.parametrize("repeats", [2, 4])
def test_a_shaken_cell_with_a_vacancy_descends_from_its_host(repeats):
    cell = without_first_atom(supercell(SILICON, np.diag([repeats] * 3)))
    child = label_crystal(shaken(cell, np.random.default_rng(0), 0.08))
    (host,) = (parent for parent in child.parents if parent.ancestor and parent.label.space_group == 227)
    assert host.method == "vacancy"
    assert child.idealised(host).occupancies.ravel() == pytest.approx([1 - 1 / (8 * repeats**3)] * 2)


def test_vacancies_may_order_within_one_cell():
    """Removing one of the three N of Cr3AlN3 keeps the lattice, and loses the three-fold axes."""
    full = build(221, cubic(4.1), ("Al", 0, 0, 0), ("Cr", 0, 0.5, 0.5), ("N", 0.5, 0, 0))
    kept = np.arange(len(full)) != np.flatnonzero(full.occupancies[:, 2])[0]
    child = replace(full, positions=full.positions[kept], occupancies=full.occupancies[kept])
    assert any("{N+VAC}" in p.label.text and p.subgroup_index == 3 for p in ancestors(child))


def test_a_large_shaken_ordering_is_folded_to_its_parent():
    parent, rng = (
        crystals.perovskite({"Ba": 0.5, "Sr": 0.5}, {"Ti": 0.5, "Zr": 0.5}),
        np.random.default_rng(0),
    )
    child = shaken(ordering(supercell(parent, np.diag([4, 4, 3])), rng), rng, 0.05)
    assert label_crystal(parent).label in {each.label for each in ancestors(child)}


def test_folding_a_large_cell_first_keeps_the_papers_parents():
    child = alloy(3, [3, 4, 5])
    folded, whole = (label_crystal(child, Settings(large_cell=n), "paper").parents for n in (200, 1000))
    assert folded == whole and len(folded) == 4


@given(st.sampled_from(CHILDREN), st.integers(0, 2**32))
def test_ancestors_do_not_depend_on_the_cell_given(child, seed):
    assert ancestors(disguised(child, np.random.default_rng(seed))) == ancestors(child)


@pytest.mark.parametrize("child", [*CHILDREN, without_first_atom(supercell(SILICON, np.diag([2, 2, 1])))])
def test_a_stored_parent_has_its_label_and_holds_the_child_where_it_says(child, monkeypatch):
    fresh = label_crystal(child)
    stored = Labelled.from_bytes(fresh.data, DEFAULT_SETTINGS)
    with monkeypatch.context() as patch:
        patch.delattr(symmetry, "moyopy")  # So a search for a parent's cell would find nothing.
        cells = {parent: stored.idealised(parent) for parent in stored.parents if parent.ancestor}
    assert stored.parents == fresh.parents and stored.signatures == fresh.signatures and cells
    for parent, cell in cells.items():
        assert label_crystal(cell).label == parent.label
        matrix, origin = stored.placement(parent)
        squares = squared_distances(cell.lattice, stored.crystal.positions @ matrix + origin, cell.positions)
        assert squares.min(axis=1).max() ** 0.5 == pytest.approx(parent.shift, abs=1e-3)
        atoms = cell.occupancies.sum(axis=0) * abs(np.linalg.det(matrix))
        assert atoms == pytest.approx(stored.crystal.occupancies.sum(axis=0))


def test_parents_are_searched_for_on_first_use_only(monkeypatch):
    calls, find = [], labelled.find_parents
    monkeypatch.setattr(labelled, "find_parents", lambda *given: calls.append(1) or find(*given))
    first = label_crystal(GDFEO3)
    second = pickle.loads(pickle.dumps(first))
    assert (second.label, second.system, len(second.cell), calls) == (first.label, "Fe-Gd-O", 20, [])
    assert second.parents == first.parents and len(calls) == 2
    assert pickle.loads(pickle.dumps(first)).parents == first.parents and len(calls) == 2


def test_a_failed_search_is_tried_at_a_tighter_tolerance(monkeypatch):
    search = masked_symmetry.search
    expected = label_crystal(crystals.trirutile(), rule="paper").parents
    monkeypatch.setattr(masked_symmetry, "search", lambda *a: search(*a) if a[-1].distance < 0.4 else None)
    found = label_crystal(crystals.trirutile(), rule="paper").parents
    assert len(found) == len(expected) and "f_a_136_O_{Cr+Ta}" in {parent.label.text for parent in found}


def test_a_search_that_always_fails_is_the_entrys_error(monkeypatch):
    monkeypatch.setattr(masked_symmetry, "search", lambda *_: None)
    with pytest.raises(StructureError, match="search for parents failed"):
        _ = label_crystal(GDFEO3).signatures
    (record,) = scan("MgO\n4.2\n1 0 0\n0 1 0\n0 0 1\nMg O\n1 1\nDirect\n0 0 0\n0.5 0.5 0.5\n")
    entry, result = label_record(record, DEFAULT_SETTINGS, "geometry")
    assert result is None and "search for parents failed" in entry.error
    assert label_record(record, DEFAULT_SETTINGS, "geometry", parents=False)[1].label.space_group == 221


def rows(folder):
    with next(folder.glob("*.tsv")).open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_textbook_children_list_their_parents(shared):
    folder, missed = shared / "data/textbook", set()
    for row in rows(folder):
        if row["subgroup_index"] and (child := read_one(folder / row["child"]).crystal).ordered:
            group = label_crystal(read_one(folder / row["parent"]).crystal).label.space_group
            if (without_hand(group), int(row["subgroup_index"])) not in steps(child):
                missed.add((row["child"], group))
    # Two have too many vacant sites, one stretches Cu-O by a third, and one is nearly as far as fluorite.
    assert missed == {
        ("NbO.cif", 225),
        ("LLZO_tet.cif", 230),
        ("CaCu3Ti4O12.cif", 221),
        ("ZrO2_mono.cif", 137),
    }


def test_disputed_compounds_list_the_group_of_the_disordered_phase(shared):
    folder = shared / "data/literature"
    claims = [
        row for row in rows(folder) if row["claim"].startswith("disordered") and row["known_space_group"]
    ]
    assert len(claims) == 28
    for row in claims:
        groups = {parent.label.space_group for parent in ancestors(read_one(folder / row["file"]).crystal)}
        assert int(row["known_space_group"]) in groups, row["file"]
