"""Verdicts on the shared data, where the answer is known from elsewhere."""

import random

import moyopy
import numpy as np
import pytest

from crystalkin.labels.cif_writer import to_cif
from crystalkin.labels.standard import exact_search
from crystalkin.lineage.ancestors import parent_crystal
from crystalkin.readers import read_one
from tests import crystals
from tests.crystals import build, cubic, shaken
from tests.lineage.kin import SETTINGS, compare, forms, relation, screen, table


def pyrochlore(metal):
    sites = ("Pb", 0.5, 0.5, 0.5), ({metal: 0.5, "Sb": 0.5}, 0, 0, 0), ("O", 0.325, 0.125, 0.125)
    return build(227, cubic(10.6), *sites, ({"O": 0.5}, 0.375, 0.375, 0.375))


A_LAB = {
    "mp-1099253": crystals.rock_salt({"Mg": 0.75, "Ni": 0.25}),
    "mp-1222170": build(
        225,
        cubic(8.35),
        ("Mn", 0, 0, 0),
        ({"Mg": 0.5, "Ni": 0.5}, 0, 0.25, 0.25),
        ("O", 0.25, 0.25, 0.25),
        ("O", 0.23, 0, 0),
    ),
    "mp-1222033": crystals.spinel("Zn", {"Mn": 2 / 3, "Ni": 1 / 3}, 8.3),
    "mp-1215826": pyrochlore("Zr"),
    "mp-1219056": pyrochlore("Sn"),
    "mp-1224490": pyrochlore("Hf"),
}


@pytest.mark.parametrize("name", A_LAB)
def test_each_a_lab_target_is_an_ordering(shared, name):
    target = read_one(shared / f"data/paper/{name}.cif").crystal
    assert screen(target, parent=A_LAB[name])[0] == "ordering_of_known"


def test_cu2ges3_has_index_18(shared):
    parent = build(216, cubic(5.32), ("S", 0, 0, 0), ({"Cu": 2 / 3, "Ge": 1 / 3}, 0.25, 0.25, 0.25))
    evidence = compare(read_one(shared / "data/paper/mp-1072589.cif").crystal, parent)[0].evidence
    assert (evidence.subgroup_index, evidence.subgroup_kind) == (18, "general")


@pytest.mark.parametrize(
    ("query", "reference", "expected"),
    [
        (3933, 1734, None),  # Realgar and pararealgar share a label.
        (3565, 11832, None),  # So do ramsdellite and groutite without its hydrogen.
        (13941, 11832, "same"),
        (11832, 13941, "same"),
        (789, 10604, "ordered_relative"),
    ],
)
def test_named_minerals(entries, query, reference, expected):
    assert relation(entries[query], entries[reference]) == expected


def test_tini_is_no_ordering_of_a_titanium_rich_alloy(entries):
    assert screen(entries["mp-597"], alloy=entries[18294])[0] == "relative_of_known"


def test_planted_children_find_their_parents_and_no_others(shared, entries):
    rows = table(shared / "data/planted/answers.tsv")
    missed = [
        row["id"]
        for row in rows
        if relation(entries[row["id"]], entries[row["parent"]]) != "disordered_parent"
    ]
    assert missed == ["child-160"]  # That entry's cell has a fifth of the volume that CsCl needs.
    pairs = [
        (row["id"], other)
        for row in rows
        for other in row["not_parents"].split(",")
        if other and entries[other]
    ]
    assert [
        pair for pair in pairs if relation(entries[pair[0]], entries[pair[1]]) == "disordered_parent"
    ] == []


def test_pairs_are_related_or_not_either_way_round(shared, entries):
    wrong = []
    for row in table(shared / "data/pairs.tsv"):
        a, b = entries[row["a"]], entries[row["b"]]
        related = bool(relation(a, b))
        assert bool(relation(b, a)) == related, row
        wrong += [row["a"]] * (related != (row["related"] == "true"))
    assert wrong == ["mp-13276", "amcsd-0010454"]  # Their parents mix Li with P, and La and Al with O.


def test_noisy_copies_are_known(entries):
    rng, keys = np.random.default_rng(0), random.Random(0).sample(sorted(entries.records), 60)
    copies = {key: entries[key] for key in keys if entries[key]}
    assert [key for key, each in copies.items() if relation(shaken(each, rng, 0.02), each) != "same"] == []


def subgroups(rotations, translations):
    """Every translationengleiche subgroup's operations, from moyopy's tables."""
    classes = moyopy.enumerate_translationengleiche_subgroups(rotations, translations)
    return [
        (each.representative.translationengleiche_index, each.representative.operations) for each in classes
    ]


def test_indices_agree_with_moyopys_subgroup_tables(shared, entries):
    """By Hermann's theorem each step is a t step and then a k step. moyopy must list two that end
    in the child's group with the index that we report."""
    checked = 0
    for row in table(shared / "data/planted/answers.tsv"):
        relative, _ = compare(entries[row["id"]], entries[row["parent"]])
        mapping, evidence = relative.mapping, relative.evidence
        child = forms(entries[row["id"]])[0].label.space_group
        if relative.relation == "disordered_parent":
            listed = exact_search(mapping.parent.crystal).dataset.operations
            found = set()
            for t_index, middle in subgroups(listed.rotations, listed.translations):
                if evidence.subgroup_index % t_index == 0:
                    k_index = evidence.subgroup_index // t_index
                    if k_index == mapping.multiple:
                        found |= k_subgroup_types(middle, k_index, mapping.parent.lattice)
            assert child in found, row["id"]
            checked += 1
    assert checked > 240


def k_subgroup_types(operations, index, lattice):
    classes = moyopy.enumerate_klassengleiche_subgroups_by_index(
        operations.rotations, operations.translations, index
    )
    found = set()
    for subgroup in (each.representative for each in classes):
        basis = np.array(subgroup.transformation).T @ lattice
        found.add(
            moyopy.SpaceGroup(
                subgroup.operations.rotations, subgroup.operations.translations, basis=basis.tolist()
            ).number
        )
    return found


@pytest.mark.parametrize("number", [16201, 11033, 13464, 16041, 12290])
def test_an_ordering_of_a_split_site_phase_finds_it(entries, number):
    rng = np.random.default_rng(number)
    child = shaken(crystals.split_site_ordering(entries[number], rng), rng, 0.03)
    assert relation(child, entries[number]) == "disordered_parent"


def test_a_parent_with_filled_voids_is_written_with_its_label(shared):
    labelled = forms(read_one(shared / "data/paper/mp-1224490.cif").crystal)[0]
    filled = [parent.label for parent in labelled.parents if parent.method == "vacancy"]
    assert {"a_f_c_d_227_O_O_Pb_{Hf+Sb}", "f_c_d_a_227_O_Pb_{Hf+Sb}_{O+VAC}"} <= set(map(str, filled))
    for label in filled:
        written = read_one(to_cif(parent_crystal(labelled, label), SETTINGS)).crystal
        assert forms(written)[0].label == label
