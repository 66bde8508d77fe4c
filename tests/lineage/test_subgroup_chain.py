"""Chains of maximal subgroups, against Bärnighausen trees and a table that is not ours."""

import csv
import math
from dataclasses import replace

import moyopy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.symmetry.groups import SYMM_DATA

from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.labels.groups import point_group_order, without_hand
from crystalkin.lineage.subgroup_chain import chain_of
from crystalkin.queries.steps import step_between
from crystalkin.readers import scan
from tests.crystals import build, cubic, perovskite, quartz, rock_salt, supercell, trirutile
from tests.lineage.kin import compare

MAXIMAL = {
    int(group): set(map(without_hand, lower)) for group, lower in SYMM_DATA["maximal_subgroups"].items()
}
"""The types of each group's maximal subgroups, from the Bilbao Crystallographic Server by way of pymatgen."""


def checked_chain(mapping):
    """The chain, once it has passed all that holds for every one."""
    chain, upper = chain_of(mapping), mapping.parent.space_group
    for step in chain:
        ratio = point_group_order(upper) // point_group_order(step.space_group)
        same_type = without_hand(step.space_group) == without_hand(upper)
        # The table leaves out most isomorphic subgroups, of which every group has infinitely many.
        assert same_type or without_hand(step.space_group) in MAXIMAL[upper], (upper, step)
        assert (step.kind == "i") == same_type
        if step.kind == "t":
            assert step.index == ratio in (2, 3, 4)
        else:
            prime = next(n for n in range(2, step.index + 1) if step.index % n == 0)
            assert ratio == 1 and step.index in (prime, prime**2, prime**3)
        upper = step.space_group
    assert math.prod(step.index for step in chain) == mapping.index
    assert without_hand(upper) == without_hand(mapping.child.space_group)
    return chain


def steps(child, parent):
    found, _ = compare(child, parent)
    return [f"{step.kind}{step.index} {step.symbol}" for step in checked_chain(found.mapping)]


def test_textbook_trees():
    mixed = build(
        136, (4.64, 4.64, 3.03, 90, 90, 90), ({"Cr": 2 / 3, "Ta": 1 / 3}, 0, 0, 0), ("O", 0.3, 0.3, 0)
    )
    assert steps(trirutile(), mixed) == ["i3 P4_2/mnm"]
    assert steps(quartz(), quartz(low=False)) == ["t2 P3_221"]
    alloy = build(225, cubic(3.75), ({"Cu": 0.75, "Au": 0.25}, 0, 0, 0))
    assert steps(build(221, cubic(3.75), ("Au", 0, 0, 0), ("Cu", 0, 0.5, 0.5)), alloy) == ["k4 Pm-3m"]
    sites = ("Sr", 0, 0.5, 0.25), ("Ti", 0, 0, 0), ("O", 0, 0, 0.25), ("O", 0.22, 0.72, 0)
    tilted = build(140, (5.5, 5.5, 7.8, 90, 90, 90), *sites)
    assert steps(tilted, perovskite("Sr", "Ti", 3.9)) == ["t3 P4/mmm", "k2 I4/mcm"]
    assert steps(rock_salt(), rock_salt()) == []


@settings(max_examples=15)
@given(
    st.sampled_from([(1, 1, 2), (1, 2, 3), (2, 2, 2), (1, 1, 7)]), st.integers(0, 10**6), st.integers(1, 4)
)
def test_every_k_step_is_among_moyopys_subgroups_and_has_none_above_it(repeats, seed, nickel):
    """Any decoration of rock salt. The index alone would not tell a maximal step of 4 from two of 2."""
    crystal = supercell(rock_salt({"Mg": 0.5, "Ni": 0.5}), np.diag(repeats))
    cations = np.flatnonzero(crystal.occupancies[:, 0])
    occupancies = crystal.occupancies.copy()
    occupancies[cations] = 1, 0, 0
    occupancies[np.random.default_rng(seed).choice(cations, nickel, replace=False)] = 0, 1, 0
    found, _ = compare(replace(crystal, occupancies=occupancies), rock_salt({"Mg": 0.5, "Ni": 0.5}))
    upper = 225
    for step in checked_chain(found.mapping):
        if step.kind != "t":
            assert without_hand(step.space_group) in maximal_k_subgroups(upper, step.index)
        upper = step.space_group


def maximal_k_subgroups(number, index):
    """The types that moyopy enumerates at this index, less those whose lattice lies in a larger one's."""
    group = moyopy.operations_from_number(number, primitive=True)
    rotations = np.array(group.rotations)
    cell = np.linalg.cholesky((rotations.transpose(0, 2, 1) @ rotations).mean(axis=0))

    def subgroups(index):
        classes = moyopy.enumerate_klassengleiche_subgroups_by_index(
            group.rotations, group.translations, index
        )
        return [each.representative for each in classes]

    larger = [
        np.linalg.inv(each.transformation) for n in range(2, index) if index % n == 0 for each in subgroups(n)
    ]
    found = set()
    for each in subgroups(index):
        inside = (inverse @ each.transformation for inverse in larger)
        if not any(np.allclose(matrix, np.rint(matrix)) for matrix in inside):
            operations, basis = each.operations, (np.transpose(each.transformation) @ cell).tolist()
            found.add(moyopy.SpaceGroup(operations.rotations, operations.translations, basis=basis).number)
    return set(map(without_hand, found))


def test_every_textbook_pair_with_an_index_has_a_chain_of_maximal_steps(shared):
    folder = shared / "data" / "textbook"
    (table,) = folder.glob("*.tsv")
    with table.open(encoding="utf-8") as file:
        pairs = [row for row in csv.DictReader(file, delimiter="\t") if row["subgroup_index"]]
    assert len(pairs) > 80
    for row in pairs:
        step = step_between(
            *(scan(folder / row[side]).only() for side in ("child", "parent")), DEFAULT_SETTINGS
        )
        assert step and step.mapping.index == int(row["subgroup_index"]), row
        checked_chain(step.mapping)


@pytest.mark.parametrize("low", [True, False])
def test_a_mirror_image_ends_in_its_own_hand(low):
    child = quartz()
    child = child if low else replace(child, positions=-child.positions % 1)
    found, _ = compare(child, quartz(low=False))
    assert [step.space_group for step in chain_of(found.mapping)] == [154 if low else 152]
