from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import crystals
from tests.crystals import build, cubic, disguised, ordering, rock_salt, shaken, supercell
from tests.lineage.kin import compare, relation, screen

CRTAO4 = crystals.rutile({"Cr": 0.5, "Ta": 0.5}, 4.64, 3.02)
SPLIT_PEROVSKITE = build(
    221, cubic(4.0), ("Ba", 0, 0, 0), ({"Ti": 0.125}, 0.46, 0.46, 0.46), ("O", 0.5, 0.5, 0)
)
DISORDERED = [
    CRTAO4,
    rock_salt({"Mg": 0.5, "Ni": 0.5}),
    rock_salt({"Fe": 0.75}),
    crystals.perovskite({"Ba": 0.5, "Sr": 0.5}, {"Ti": 0.5, "Zr": 0.5}),
    crystals.spinel("Fe", {"Fe": 0.5, "Ni": 0.5}),
]


def barium_titanate(shift):
    sites = ("Ba", 0, 0, 0), ("Ti", 0.5, 0.5, 0.5 + shift / 4), ("O", 0.5, 0.5, 0), ("O", 0.5, 0, 0.5)
    return build(99, cubic(4.0), *sites)


def test_trirutile_is_a_k_subgroup_of_index_3():
    answer, found = screen(crystals.trirutile(), parent=CRTAO4)
    evidence = found["parent"].evidence
    assert (answer, found["parent"].relation) == ("ordering_of_known", "disordered_parent")
    assert (evidence.subgroup_index, evidence.subgroup_kind, evidence.transformation.text) == (
        3,
        "k",
        "a,b,3c; 0,0,0",
    )
    assert found["parent"].composition_distance == pytest.approx(1 / 18, abs=1e-5)
    metal = next(split for split in evidence.splitting if split.species == "Cr+Ta")
    assert {(part.wyckoff, part.species) for part in metal.parts} == {("2a", "Ta"), ("4e", "Cr")}


@settings(max_examples=25)
@given(st.sampled_from(DISORDERED), st.integers(0, 2**32))
def test_any_relaxed_ordering_finds_its_parent(parent, seed):
    rng = np.random.default_rng(seed)
    child = ordering(supercell(parent, np.diag([1, 1, 2])), rng)
    child = shaken(replace(child, lattice=child.lattice * rng.uniform(0.97, 1.04, 3)), rng, 0.05)
    relative, explanation = compare(disguised(child, rng), disguised(parent, rng))
    assert relative.relation == "disordered_parent" and relative.evidence.shift < 0.3
    assert "is an ordering of" in explanation
    assert relation(parent, child) == "ordered_relative"


def test_an_ordering_of_a_split_site_finds_it():
    off_centre = build(
        160, (5.657, 5.657, 6.928, 90, 90, 120), ("Ba", 0, 0, 0), ("Ti", 0, 0, 0.54), ("O", 0.5, 0, 0)
    )
    relative, _ = compare(off_centre, SPLIT_PEROVSKITE)
    assert (relative.relation, relative.evidence.subgroup_index) == ("disordered_parent", 8)


def test_a_full_site_may_not_be_left_empty():
    assert relation(rock_salt({"Fe": 0.8}), rock_salt("Fe")) == "ordered_relative"
    assert compare(rock_salt({"Fe": 0.8}), rock_salt("Fe"))[0].descent == "reference_from_query"


def test_a_reference_with_a_larger_cell_is_kin_but_no_parent():
    mixed = {"Fe": 0.6, "Al": 0.4}, {"Fe": 0.4, "Al": 0.6}
    reference = build(
        225,
        cubic(5.8),
        (mixed[0], 0, 0, 0),
        (mixed[1], 0.5, 0.5, 0.5),
        ({"Fe": 0.9, "Al": 0.1}, 0.25, 0.25, 0.25),
    )
    assert (
        relation(build(221, cubic(2.9), ("Fe", 0, 0, 0), ("Al", 0.5, 0.5, 0.5)), reference)
        == "disordered_relative"
    )


def test_rutile_is_no_relative_of_anatase():
    assert screen(crystals.rutile(), anatase=crystals.anatase()) == ("new_family", {})
    assert "not related within the limits" in compare(crystals.rutile(), crystals.anatase())[1]


def test_other_elements_are_unexplored():
    assert screen(crystals.rutile(), salt=rock_salt()) == ("unexplored", {})


def test_low_and_high_quartz_are_two_related_phases():
    low, high = crystals.quartz(), crystals.quartz(low=False)
    relative, explanation = compare(low, high)
    assert (relative.relation, relative.evidence.subgroup_index, relative.evidence.subgroup_kind) == (
        "ordered_relative",
        2,
        "t",
    )
    assert relative.polymorph and "displacive" in explanation
    assert relation(high, low) == "ordered_relative"
    assert relation(shaken(high, np.random.default_rng(0), 0.02), low) == "ordered_relative"


def test_mirror_images_are_one_phase():
    low = crystals.quartz()
    assert relation(replace(low, positions=-low.positions % 1), low) == "same"


@given(st.sampled_from([*DISORDERED, crystals.quartz(), crystals.anatase()]), st.integers(0, 2**32))
@settings(max_examples=20)
def test_a_noisy_copy_is_known(crystal, seed):
    rng = np.random.default_rng(seed)
    copy = shaken(disguised(crystal, rng), rng, 0.02)
    assert screen(copy, original=crystal)[0] == "known"
    assert compare(crystal, copy)[0] is not None


def test_the_nearest_phase_is_the_same():
    _, found = screen(barium_titanate(0.09), cubic=crystals.perovskite(), polar=barium_titanate(0.1))
    assert {key: each.relation for key, each in found.items()} == {
        "polar": "same",
        "cubic": "ordered_relative",
    }


def test_a_strained_cell_is_another_phase():
    stretched = build(139, (3.0, 3.0, 3.25, 90, 90, 90), ("Fe", 0, 0, 0))
    assert relation(stretched, build(229, cubic(3.05), ("Fe", 0, 0, 0))) == "ordered_relative"


def test_sameness_needs_equal_occupancies():
    half = rock_salt({"Mg": 0.5, "Ni": 0.5})
    _, found = screen(half, near=rock_salt({"Mg": 0.54, "Ni": 0.46}), far=rock_salt({"Mg": 0.7, "Ni": 0.3}))
    assert [(key, each.relation) for key, each in found.items()] == [
        ("near", "same"),
        ("far", "disordered_relative"),
    ]


def test_a_distant_composition_keeps_the_link_but_not_the_verdict():
    child = ordering(rock_salt({"Mg": 0.75, "Ni": 0.25}), np.random.default_rng(0))
    far, near = rock_salt({"Mg": 0.1, "Ni": 0.9}), rock_salt({"Mg": 0.6, "Ni": 0.4})
    answer, found = screen(child, far=far)
    assert (answer, found["far"].relation) == ("relative_of_known", "disordered_parent")
    answer, found = screen(child, far=far, near=near)
    assert (answer, list(found)) == ("ordering_of_known", ["near", "far"])


def test_traces_do_not_hide_their_host():
    doped = rock_salt({"Mg": 0.99, "Fe": 0.01})
    for query, reference in ((rock_salt(), doped), (doped, rock_salt())):
        answer, found = screen(query, reference=reference)
        assert (answer, found["reference"].ignored_elements) == ("known", ("Fe",))


def test_a_disordered_query_finds_children_and_a_more_disordered_parent():
    inverse = crystals.spinel("Fe", {"Fe": 0.5, "Ni": 0.5})
    random = crystals.spinel({"Fe": 2 / 3, "Ni": 1 / 3}, {"Fe": 2 / 3, "Ni": 1 / 3})
    _, found = screen(inverse, child=ordering(inverse, np.random.default_rng(0)), random=random)
    assert {key: each.relation for key, each in found.items()} == {
        "random": "disordered_parent",
        "child": "ordered_relative",
    }


def test_two_orderings_are_siblings_through_a_parent_that_nobody_made():
    layers = build(
        123,
        (2.98, 2.98, 4.2, 90, 90, 90),
        ("Mg", 0, 0, 0),
        ("Ni", 0.5, 0.5, 0.5),
        ("O", 0, 0, 0.5),
        ("O", 0.5, 0.5, 0),
    )
    corner = ordering(rock_salt({"Mg": 0.75, "Ni": 0.25}), np.random.default_rng(0))
    relative, _ = compare(layers, corner)
    assert (relative.relation, str(relative.via), relative.descent) == (
        "ordered_relative",
        "a_b_225_O_{Mg+Ni}",
        "shared_parent",
    )
    assert not relative.polymorph


def test_a_thinly_spread_ion_is_no_trace():
    conductor = build(229, cubic(4.9), ("S", 0, 0, 0), ({"Ag": 1 / 24}, 0.08, 0.27, 0.47))
    assert screen(build(229, cubic(4.9), ("S", 0, 0, 0)), conductor=conductor)[0] == "unexplored"


@pytest.mark.parametrize("seed", range(5))
def test_a_noisy_copy_of_a_finely_split_site_is_known(seed):
    fine = build(221, cubic(4.0), ("Ba", 0, 0, 0), ({"Ti": 0.125}, 0.493, 0.493, 0.493), ("O", 0.5, 0.5, 0))
    assert relation(shaken(fine, np.random.default_rng(seed), 0.02), fine) == "same"


def test_a_vacancy_ordering_descends_from_the_full_structure():
    full, deficient = rock_salt("Ni"), ordering(rock_salt({"Ni": 0.75}), np.random.default_rng(0))
    found, explanation = compare(deficient, full)
    assert (found.relation, found.descent) == ("ordered_relative", "query_from_reference")
    assert (found.evidence.subgroup_index, found.occupancy_distance) == (4, 0.25)
    assert "with vacancies" in explanation


def superlattice(layers, strain):
    """MgO and NiO in two slabs along c."""
    cell = supercell(rock_salt({"Mg": 0.5, "Ni": 0.5}), np.diag([1, 1, layers]))
    lower = cell.positions[:, 2] % 1 < 0.499
    occupancies = cell.occupancies * np.where(lower[:, None], [2, 0, 1], [0, 2, 1])
    return replace(cell, lattice=cell.lattice * [1, 1, 1 + strain], occupancies=occupancies)


@pytest.mark.parametrize("layers", [5, 40])
def test_the_strain_limit_does_not_shrink_in_a_long_cell(layers):
    answer, found = screen(superlattice(layers, 0.06), solution=rock_salt({"Mg": 0.5, "Ni": 0.5}))
    assert answer == "ordering_of_known" and found["solution"].mapping.multiple == 2 * layers


@pytest.mark.parametrize("repeats", [2, 5])
def test_one_vacancy_or_dopant_leaves_the_host_at_any_size(repeats):
    cell = supercell(rock_salt(), np.eye(3, dtype=int) * repeats)
    site = int(cell.occupancies[:, 0].argmax())
    kept = np.arange(len(cell)) != site
    vacancy = replace(cell, positions=cell.positions[kept], occupancies=cell.occupancies[kept])
    occupancies = np.insert(cell.occupancies * kept[:, None], 1, ~kept, axis=1)
    doped = replace(cell, elements=("Mg", "Ni", "O"), occupancies=occupancies)
    assert relation(vacancy, rock_salt()) == relation(rock_salt(), vacancy) == "same"
    assert compare(doped, rock_salt())[0].ignored_elements == ("Ni",)


def test_noise_is_the_same_both_ways():
    noisy = shaken(crystals.rutile(), np.random.default_rng(0), 0.02)
    assert relation(noisy, crystals.rutile()) == relation(crystals.rutile(), noisy) == "same"


def test_an_inverse_spinel_is_no_ordering_of_a_normal_one():
    inverse = ordering(crystals.spinel("Al", {"Al": 0.5, "Mg": 0.5}), np.random.default_rng(0))
    normal = crystals.spinel({"Mg": 0.998, "Al": 0.002}, {"Al": 0.999, "Mg": 0.001})
    answer, found = screen(inverse, normal=normal)
    assert answer == "relative_of_known" and found["normal"].occupancy_distance == pytest.approx(0.998)


def test_a_composition_between_two_entries_is_near():
    child = ordering(rock_salt({"Mg": 0.5, "Ni": 0.5}), np.random.default_rng(0))
    poor, rich, poorer = (rock_salt({"Mg": 1 - x, "Ni": x}) for x in (0.2, 0.9, 0.1))
    assert screen(child, a=poor, b=rich)[0] == "ordering_of_known"
    assert screen(child, a=poor, b=poorer)[0] == "relative_of_known"


def test_a_parent_that_mixes_cations_with_anions_joins_nothing():
    anti = crystals.build(221, cubic(5.0), ("Ti", 0, 0, 0), ("O", 0.5, 0.5, 0.5), ("Ba", 0.5, 0.5, 0))
    found, explanation = compare(crystals.perovskite(), anti)
    assert found is None and "reconstructive" not in explanation


def test_compare_names_the_limit_that_keeps_two_apart():
    found, explanation = compare(rock_salt(), rock_salt(a=5.1))
    assert found is None or not found.direct
    assert "volumes keep them apart" in explanation


def test_like_elements_lead_to_end_members():
    child = ordering(rock_salt({"Mg": 0.75, "Ni": 0.25}), np.random.default_rng(0))
    answer, found = screen(
        child, periclase=rock_salt("Mg"), bunsenite=rock_salt("Ni"), other=crystals.rutile("Ni")
    )
    assert answer == "substitution_of_known" and list(found) == ["periclase", "bunsenite"]
    assert found["periclase"].substitution == {"Mg": ["Mg", "Ni"], "O": ["O"]}
    assert (found["periclase"].relation, found["periclase"].evidence.subgroup_index) == ("end_member", 4)


def test_five_rare_earths_and_two_substituted_sites_have_an_end_member():
    earths = dict.fromkeys(("Dy", "Er", "Ho", "Tb", "Tm"), 0.2)
    query = crystals.perovskite(earths, {"Cr": 0.5, "Fe": 0.5}, 3.85)
    query = ordering(supercell(query, np.diag([1, 2, 5])), np.random.default_rng(0))
    found, explanation = compare(query, crystals.perovskite("Ho", "Fe", 3.85))
    assert found.substitution == {"Ho": sorted(earths), "Fe": ["Cr", "Fe"], "O": ["O"]}
    assert "Cr for Fe" in explanation


def test_a_solid_solution_is_an_end_member_only_near_its_composition():
    query = rock_salt({"Mg": 0.45, "Ni": 0.45, "Co": 0.1})
    assert relation(query, rock_salt({"Mg": 0.5, "Ni": 0.5})) == "end_member"
    assert relation(query, rock_salt({"Mg": 0.1, "Ni": 0.9})) is None


def test_an_anion_does_not_stand_in_for_a_cation():
    assert relation(rock_salt({"Mg": 0.75, "F": 0.25}), rock_salt()) is None


def test_a_loosely_like_element_must_be_the_minority():
    ni3al = build(221, cubic(3.57), ("Al", 0, 0, 0), ("Ni", 0, 0.5, 0.5))
    assert relation(ni3al, build(225, cubic(3.52), ("Ni", 0, 0, 0))) == "end_member"
    assert relation(ni3al, build(225, cubic(3.9), ("Al", 0, 0, 0))) is None
