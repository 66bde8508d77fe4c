import csv
import re
from itertools import combinations

import numpy as np
import pytest

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.lineage.mixing import SiteSharing, are_alike, may_mix, prior
from crystalkin.readers.species import parse_formula


def mixes(case):
    """`Li Co in O` asks about Li and Co in a compound of Li, Co and O."""
    group, _, others = (part.split() for part in case.partition(" in "))
    elements = tuple(sorted({*group, *others} - {"VAC"}))
    count = len(elements)
    return may_mix(group, Crystal(np.eye(3), np.zeros((count, 3)), elements, np.eye(count)), SETTINGS)


TENABLE = """
    Cu Au, Fe Al, Ni Sn, Cu Mn Al, As Sb, Dy Ho in Co, Be Si in Zr, Ni Sb in Y, Zn Si in P, Li Co in O,
    Mg Ti in O, Mg Si in O, Li Nb in O, Gd Ti in O, Al P in O, V P in Mn O, Cu Ge in S, Cu Zn Sn in S,
    Cu As in S, As S in Fe, O N in Ta, O F in Ti, C N in Ti, S Se in Mo, Cl Br in K, Fe VAC in O,
    Sr Hg Pb, Li Pb, Y Cu, B C, C N, Si P
"""
UNTENABLE = """
    Ba O in Ti, Cu S in Ge, Cu S in O, Na Cl, Ga As, Pb Te, Ti C, Li H, La Sb, Mg Sb, Sb S, P O in Al,
    Ca C in O, Ba Ti in O, K Si in O, Cu As S, Mg Ni O, Si N, Ga As in P, Ti C in H
"""


@pytest.mark.parametrize("case", TENABLE.split(","), ids=str.strip)
def test_known_solid_solutions_are_tenable(case):
    assert mixes(case)


@pytest.mark.parametrize("case", UNTENABLE.split(","), ids=str.strip)
def test_cations_mix_neither_with_anions_nor_with_far_smaller_cations(case):
    assert not mixes(case)


def test_the_prior_is_a_symmetric_share_for_every_pair():
    for a, b in combinations(SYMBOLS, 2):
        assert 0 <= prior(a, b, ["O"]) == prior(b, a, ["O"]) <= prior(a, b) == prior(b, a) <= 1


def test_likeness_depends_on_the_compound():
    for a, b in ("Mg", "Ni"), ("Dy", "Ho"), ("Mo", "W"), ("S", "Se"):
        assert are_alike(a, b, SETTINGS)
    for a, b in ("Ba", "Ti"), ("K", "Si"), ("Cu", "S"), ("O", "Te"):
        assert not are_alike(a, b, SETTINGS)
    assert are_alike("Mg", "Ni", SETTINGS, ["O"])
    assert not are_alike("Mg", "Ni", SETTINGS, ["Y"])


def test_the_elements_of_true_end_members_are_alike(shared):
    with (shared / "data/analogues.tsv").open() as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["question"] == "end_member"]
    cases = [
        re.match(r"(\S+): (\w+) on the sites of (\w+)", r["note"]) for r in rows if r["answer"] == "true"
    ]
    alike = [are_alike(case[2], case[3], SETTINGS, parse_formula(case[1])) for case in cases]
    assert np.mean(alike) > 0.95


def test_counts_move_the_prior_both_ways():
    mixed = SiteSharing.count(map(Label.parse, ["a_b_225_O_{Ca+Mg}", "a_b_225_S_{Ca+Mg}"]))
    apart = SiteSharing.count(map(Label.parse, ["a_b_c_221_Ca_Mg_O", "a_b_c_221_Ca_Mg_F"]))
    pair = "Ca", "Mg"
    assert apart.chance(pair) < SiteSharing().chance(pair) < mixed.chance(pair)
    assert SiteSharing.from_json((mixed + apart).to_json()) == mixed + apart
