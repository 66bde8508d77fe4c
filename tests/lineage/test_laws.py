"""Laws of the one relation, on generated structures and on real ones."""

import random
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import combinations

import networkx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crystalkin.crystal.errors import StructureError
from crystalkin.labels import primitive
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.phases import link_system
from crystalkin.lineage.relation import relate
from crystalkin.lineage.relatives import relatives
from tests import crystals
from tests.crystals import disguised, ordering, rock_salt, shaken, supercell
from tests.lineage.laws import broken_by_parent_cifs, broken_by_swapping

SOLUTIONS = [
    rock_salt({"Mg": 0.5, "Ni": 0.5}),
    rock_salt({"Mg": 0.75, "Ni": 0.25}),
    rock_salt({"Mg": 0.5, "Ni": 0.25}),
    crystals.rutile({"Mg": 0.5, "Ni": 0.5}),
]


@cache
def variant(seed):
    """A structure of Mg, Ni and O: a solid solution or an ordering of one, perhaps strained or noisy."""
    rng = np.random.default_rng(seed)
    crystal = SOLUTIONS[rng.integers(len(SOLUTIONS))]
    if rng.random() < 0.7:
        crystal = ordering(supercell(crystal, np.diag([1, 1, rng.integers(1, 3)])), rng)
    if rng.random() < 0.3:
        crystal = replace(crystal, lattice=crystal.lattice * rng.uniform(0.95, 1.05, 3))
    if rng.random() < 0.3:
        crystal = shaken(crystal, rng, rng.choice([0.02, 0.1]))
    return label_crystal(disguised(crystal, rng))


variants = st.integers(0, 80).map(variant)
collections = st.lists(st.integers(0, 80), min_size=2, max_size=8, unique=True)


def matches(query, references):
    found = relatives([query], {query.system: references}).found
    return [(each.reference, each.relation, each.via, each.evidence) for each in found.values()]


def families(members):
    linked = link_system(members)
    graph = networkx.Graph((each.child, each.parent) for each in linked.descents)
    graph.add_edges_from((phase.key, key) for phase in linked.phases for key in phase.members)
    return {key: number for number, keys in enumerate(networkx.connected_components(graph)) for key in keys}


@settings(max_examples=100)
@given(variants, variants)
def test_swapping_two_structures_swaps_the_direction_alone(a, b):
    assert not broken_by_swapping(a, b)


@settings(max_examples=20)
@given(collections)
def test_every_match_is_in_the_family(seeds):
    members = {str(seed): variant(seed) for seed in seeds}
    family = families(members)
    assert all(family[a] == family[b] for a, b in combinations(members, 2) if relate(members[a], members[b]))


@settings(max_examples=15)
@given(variants, collections)
def test_other_references_and_their_names_change_no_match(query, seeds):
    named = {f"{number}": variant(seed) for number, seed in enumerate(seeds)}
    renamed = {f"{-number}": variant(seed) for number, seed in enumerate(reversed(seeds), start=1)}
    found = matches(query, named)
    assert matches(query, renamed) == found
    first = named.pop("0")
    assert matches(query, named) == [each for each in found if each[0] is not first]


@settings(max_examples=10)
@given(collections)
def test_names_change_no_phase_and_no_descent(seeds):
    linked, renamed = (link_system({f"{sign * seed}": variant(seed) for seed in seeds}) for sign in (1, -1))
    assert [phase.key for phase in linked.phases] == [phase.key for phase in renamed.phases]
    assert linked.descents == renamed.descents


@settings(max_examples=15)
@given(variants)
def test_a_structure_descends_from_each_parent_written_for_it(child):
    assert not broken_by_parent_cifs(child)


def test_a_search_that_fails_is_no_answer(monkeypatch):
    def fail(crystal):
        raise StructureError("no space group fits")

    pair = label_crystal(crystals.quartz()), label_crystal(crystals.quartz(low=False))
    monkeypatch.setattr(primitive, "exact_search", fail)
    with pytest.raises(StructureError):
        relate(*pair)


@pytest.mark.parametrize("system", ["O-Si", "Fe-O", "Ag-Br", "Al-Mg-O", "Fe-S"])
def test_the_laws_hold_on_real_entries(entries, system):
    keys = _by_system(entries)[system]
    read = {key: entries[key] for key in random.Random(0).sample(keys, min(len(keys), 25))}
    members = {
        key: label_crystal(each) for key, each in read.items() if each and each.chemical_system == system
    }
    family, related = families(members), 0
    for a, b in combinations(members, 2):
        assert not broken_by_swapping(members[a], members[b]), (a, b)
        if relate(members[a], members[b]):
            related += 1
            assert family[a] == family[b], (a, b)
    assert related


@cache
def _by_system(entries):
    """From the formula in each AMCSD entry's text, which is far quicker than reading its atoms."""
    systems = defaultdict(list)
    for key, record in entries.records.items():
        if formula := key.startswith("amcsd") and re.search(r"_formula_sum\s+(.*)", str(record.content)):
            systems["-".join(sorted(set(re.findall(r"[A-Z][a-z]?", formula[1].split("\\n")[0]))))].append(key)
    return systems
