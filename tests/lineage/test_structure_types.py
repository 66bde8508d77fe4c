import csv
import random
from dataclasses import replace

import numpy as np
import pytest

import crystalkin
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.classic_types import classic_name, prototype, prototype_table
from crystalkin.lineage.frameworks import framework_of, simplified, wyckoff_sequence, wyckoff_set
from crystalkin.lineage.type_catalogue import varied
from crystalkin.lineage.type_clusters import find_leaders
from crystalkin.lineage.type_names import Namesake, mineral_name, type_name
from crystalkin.lineage.type_relation import relate_types
from tests.crystals import (
    anatase,
    build,
    cubic,
    disguised,
    perovskite,
    quartz,
    rock_salt,
    rutile,
    shaken,
    spinel,
    trirutile,
)

NAFEO2 = build(166, (3.02, 3.02, 16.1, 90, 90, 120), ("Na", 0, 0, 0), ("Fe", 0, 0, 0.5), ("O", 0, 0, 0.235))
CUALO2 = build(166, (2.86, 2.86, 16.95, 90, 90, 120), ("Cu", 0, 0, 0), ("Al", 0, 0, 0.5), ("O", 0, 0, 0.11))
CDI2 = build(164, (4.24, 4.24, 6.84, 90, 90, 120), ("Cd", 0, 0, 0), ("I", 1 / 3, 2 / 3, 0.25))
BRUCITE = build(
    164,
    (3.15, 3.15, 4.77, 90, 90, 120),
    ("Mg", 0, 0, 0),
    ("O", 1 / 3, 2 / 3, 0.22),
    ("H", 1 / 3, 2 / 3, 0.42),
)


def related(a, b):
    found = relate_types(label_crystal(a), label_crystal(b))
    return found and (found.relation, found.mapping.index)


def framework(crystal):
    return framework_of(simplified(label_crystal(crystal)))


def test_volume_and_species_do_not_count():
    assert related(rock_salt("Li", "H", 4.08), rock_salt("Rb", "I", 7.34)) == ("isotype", 1)


def test_equal_orbits_are_not_enough():
    assert wyckoff_set(label_crystal(NAFEO2).label) == wyckoff_set(label_crystal(CUALO2).label)
    assert related(NAFEO2, CUALO2) is None


def test_mirror_images_have_one_type():
    left = quartz()
    right = replace(left, positions=-left.positions % 1, elements=("F", "Ge"))
    assert label_crystal(left).label.space_group != label_crystal(right).label.space_group
    assert related(left, right) == ("isotype", 1)


def test_protons_are_no_part_of_a_type_but_hydride_ions_are():
    assert related(BRUCITE, CDI2) == ("isotype", 1)
    assert classic_name(framework(rock_salt("Li", "H", 4.08))) == "rock salt"


def test_a_split_site_is_one_site():
    split = build(221, cubic(4.0), ({"Pb": 1 / 6}, 0.06, 0, 0), ("Zr", 0.5, 0.5, 0.5), ("O", 0.5, 0.5, 0))
    assert related(split, perovskite()) == ("isotype", 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_derivative_keeps_its_index_in_any_cell_and_either_order(seed):
    rng = np.random.default_rng(seed)
    child, parent = disguised(trirutile(), rng), disguised(rutile("Sn", 4.74, 3.19), rng)
    assert (related(child, parent), related(parent, child)) == (("aristotype", 3), ("derivative", 3))


def test_rutile_is_no_type_of_anatase():
    assert related(anatase(), rutile("Sn", 4.74, 3.19)) is None


def test_noise_does_not_make_a_derivative():
    noisy = shaken(spinel("Zn", "Ga"), np.random.default_rng(0), 0.012)
    assert label_crystal(noisy).label.space_group == 1
    assert crystalkin.compare(noisy, spinel()).relation == "isotype"


@pytest.mark.parametrize("seed", range(4))
def test_anions_meet_anions_although_the_sites_of_rock_salt_are_alike(seed):
    rng = np.random.default_rng(seed)
    found = crystalkin.compare(disguised(rock_salt("Mn", "Te", 6), rng), disguised(rock_salt("Zr", "C"), rng))
    assert found.substitution == {"Zr": ["Mn"], "C": ["Te"]}


def test_compare_explains_an_ordering_with_other_elements():
    found = crystalkin.compare(trirutile(), rutile("Sn", 4.74, 3.19))
    assert (found.related, found.relation, found.subgroup_index) == (True, "aristotype", 3)
    assert found.substitution == {"Sn": ["Cr", "Ta"], "O": ["O"]}
    assert [(step.kind, step.index) for step in found.chain] == [("i", 3)]
    assert "rutile type" in found.explanation and "2a (Sn) splits into" in found.explanation


def test_every_textbook_pair_with_other_elements_has_its_index(shared):
    folder = shared / "data/textbook"
    with (folder / "pairs.tsv").open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if "other elements" in row["topic"]]
    assert len(rows) == 11
    for row in rows:
        found = crystalkin.compare(folder / row["child"], folder / row["parent"])
        assert found.related and found.subgroup_index == int(row["subgroup_index"]), row


def test_each_prototype_has_its_group_and_its_own_name():
    for group, rows in prototype_table().items():
        for name, cell, sites in rows:
            labelled = label_crystal(prototype(group, cell, sites))
            assert (labelled.label.space_group, classic_name(framework_of(labelled))) == (group, name)


def test_wyckoff_letters_do_not_depend_on_species():
    assert wyckoff_sequence(label_crystal(perovskite("Ba", "Ti")).label) == "1a 1b 3c"
    assert wyckoff_sequence(label_crystal(perovskite("Sr", "Mn")).label) == "1a 1b 3c"


def test_a_type_is_named_by_its_minerals_or_its_simplest_experimental_member():
    def name(*entries):
        return type_name(
            framework(quartz()), [Namesake(str(n), *each, "A-X") for n, each in enumerate(entries)]
        )

    computed, made = (None, "BeF2", True, False), ("Germanium dioxide", "GeO2", True, True)
    assert name(computed, made) == "GeO2"
    assert name(computed, made, ("Quartz", "SiO2", True, True)) == "quartz"
    assert name(("Rutile", "TiO2", True, True)) == "rutile (P3_221)"
    assert [mineral_name(each) for each in ("Monazite-(Ce)", "BaTiO3", "IMA2010-039")] == [
        "monazite",
        None,
        None,
    ]


@pytest.mark.parametrize("seed", range(6))
def test_earlier_leaders_save_work_and_change_nothing(seed):
    rng = random.Random(seed)
    cells = {
        f"{ratio:.2f}": framework(
            build(123, (3, 3, 3 * ratio, 90, 90, 90), ("Cu", 0, 0, 0), ("Au", 0.5, 0.5, 0.5))
        )
        for ratio in np.geomspace(0.7, 2.1, 14)
    }
    order = rng.sample(list(cells), len(cells))

    def leaders(keys, earlier):
        found = dict(find_leaders([key for key in order if key in keys], cells.__getitem__, earlier))
        return {key: each.leader for key, each in found.items()}

    before, after = rng.sample(order, 9), rng.sample(order, 9)
    assert len(set(leaders(after, {}).values())) > 1
    assert leaders(after, leaders(before, {})) == leaders(after, {})


def test_a_new_member_is_mapped_onto_the_leaders_alone():
    cell, asked = framework(rock_salt()), []
    members = [f"old{n}" for n in range(1000)]
    dict(
        find_leaders([*members, "new"], lambda key: asked.append(key) or cell, dict.fromkeys(members, "old0"))
    )
    assert sorted(asked) == ["new", "old0"]


def test_a_catalogue_keeps_rare_elements():
    systems = {f"{a}{b}": f"{a}-{b}" for a in ("Mg", "Ca", "Sr") for b in ("O", "S", "Se")} | {"UN": "N-U"}
    chosen = varied(systems, 6)
    assert len(chosen) == 6
    assert {element for key in chosen for element in systems[key].split("-")} == {
        "Mg",
        "Ca",
        "Sr",
        "O",
        "S",
        "Se",
        "N",
        "U",
    }
