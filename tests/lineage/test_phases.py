from dataclasses import replace

import networkx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.labels.cif_writer import to_cif
from crystalkin.labels.label import Label
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.ancestors import parent_crystal
from crystalkin.readers import read_one
from tests import crystals
from tests.crystals import disguised, ordering, rock_salt, supercell
from tests.lineage.kin import compare, lineage, relation

MIXED = rock_salt({"Mg": 0.5, "Ni": 0.5})


def orderings(count, seed=0):
    rng = np.random.default_rng(seed)
    return {f"child{n}": ordering(supercell(MIXED, np.diag([1, 1, 1 + n % 2])), rng) for n in range(count)}


def direct_edges(linked):
    names = {phase.key: phase.members[0] if phase.members else str(phase.label) for phase in linked.phases}
    return {(names[each.parent], names[each.child]) for each in linked.descents if each.direct}


def test_refinements_and_mirror_images_are_one_phase():
    low = crystals.quartz()
    linked = lineage(
        a=low,
        b=disguised(replace(low, lattice=low.lattice * 0.98), np.random.default_rng(0)),
        c=replace(low, positions=-low.positions % 1),
        high=crystals.quartz(low=False),
    )
    assert sorted(phase.members for phase in linked.phases) == [("a", "b", "c"), ("high",)]
    assert direct_edges(linked) == {("high", "a")}


def test_two_frameworks_with_one_label_are_two_phases(entries):
    linked = lineage(realgar=entries[3933], pararealgar=entries[1734])
    assert (
        len({phase.key for phase in linked.phases}) == 2
        and len({phase.label for phase in linked.phases}) == 1
    )
    assert linked.descents == []


def test_an_inferred_parent_appears_once_it_joins_two_phases():
    children = orderings(2)
    assert len(lineage(child0=children["child0"]).phases) == 1
    assert direct_edges(lineage(**children)) == {("a_b_225_O_{Mg+Ni}", key) for key in children}
    assert direct_edges(lineage(made=MIXED, **children)) == {("made", key) for key in children}


def test_only_the_nearest_steps_are_direct():
    inverse = crystals.spinel("Fe", {"Fe": 0.5, "Ni": 0.5})
    random = crystals.spinel({"Fe": 2 / 3, "Ni": 1 / 3}, {"Fe": 2 / 3, "Ni": 1 / 3})
    linked = lineage(random=random, inverse=inverse, child=ordering(inverse, np.random.default_rng(0)))
    assert direct_edges(linked) == {("random", "inverse"), ("inverse", "child")}
    assert len(linked.descents) == 3


def test_vacancies_make_no_cycle():
    assert direct_edges(lineage(full=rock_salt("Fe"), wustite=rock_salt({"Fe": 0.92}))) == {
        ("wustite", "full")
    }


@settings(max_examples=10)
@given(st.integers(0, 1000), st.randoms())
def test_the_lineage_is_acyclic_and_independent_of_order(seed, random):
    members = orderings(6, seed)
    linked, other = lineage(**members), lineage(**dict(random.sample(sorted(members.items()), 6)))
    assert [phase[:3] for phase in linked.phases] == [phase[:3] for phase in other.phases]
    assert linked.descents == other.descents
    graph = networkx.DiGraph((each.parent, each.child) for each in linked.descents)
    assert networkx.is_weakly_connected(graph) and len(graph) == len(linked.phases)
    direct = {(each.parent, each.child) for each in linked.descents if each.direct}
    assert direct == set(networkx.transitive_reduction(graph).edges)


def test_every_true_parent_is_written_as_a_cif_with_its_label():
    for child in (
        crystals.trirutile(),
        ordering(crystals.spinel("Fe", {"Fe": 0.5, "Ni": 0.5}), np.random.default_rng(0)),
    ):
        labelled = label_crystal(child)
        for parent in labelled.parents:
            written = read_one(to_cif(parent_crystal(labelled, parent.label), SETTINGS)).crystal
            assert label_crystal(written).label == parent.label
            assert relation(child, written) == "disordered_parent"
            assert np.allclose(list(written.fractions.values()), list(child.fractions.values()), atol=1e-5)


def test_another_reader_finds_the_standard_setting():
    from pymatgen.core import Structure

    crystal = parent_crystal(label_crystal(crystals.trirutile()), Label.parse("f_a_136_O_{Cr+Ta}"))
    structure = Structure.from_str(to_cif(crystal, SETTINGS), "cif")
    assert (len(structure), structure.get_space_group_info()[1], structure.is_ordered) == (6, 136, False)
    assert np.allclose(structure.lattice.abc, (4.64, 4.64, 9.1 / 3), atol=1e-4)


def test_a_sibling_with_vacancies_is_in_the_family():
    sites = ("Cr", 0, 0, 0), ({"Ta": 0.9}, 0, 0, 0.333), ("O", 0.303, 0.303, 0), ("O", 0.3, 0.3, 0.33)
    deficient = crystals.build(136, (4.74, 4.74, 9.26, 90, 90, 90), *sites)
    inverse = crystals.build(
        136, (4.74, 4.74, 9.26, 90, 90, 90), ({"Cr": 0.8, "Ta": 0.2}, 0, 0, 0), *sites[1:]
    )
    parent = str(Label.parse("f_a_136_O_{Cr+Ta+VAC}"))
    relative, _ = compare(crystals.trirutile(), inverse)
    assert (relative.relation, str(relative.via)) == ("disordered_relative", parent)
    linked = lineage(full=crystals.trirutile(), inverse=inverse, deficient=deficient)
    assert direct_edges(linked) == {(parent, "full"), (parent, "inverse"), ("inverse", "deficient")}
