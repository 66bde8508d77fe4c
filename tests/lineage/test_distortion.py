"""A slight distortion is what `StructureMatcher` would call a match, and it always makes two relatives."""

from dataclasses import replace

import numpy as np
import pytest

from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.labels.labelling import label_crystal
from crystalkin.labels.smallest_cell import smallest_cell
from crystalkin.lineage.distortion import find_distortion, shape_of
from crystalkin.lineage.duplicates import Candidate, DuplicateIndex, are_duplicates
from crystalkin.lineage.relation import relate
from crystalkin.readers import scan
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
    supercell,
)
from tests.lineage.kin import compare, lineage

CRYSTALS = [rock_salt(), rutile(), anatase(), perovskite(), quartz(), spinel()]


def duplicates(a, b, **keywords):
    a, b = label_crystal(a), label_crystal(b)
    answer = are_duplicates(a, b, **keywords)
    assert answer == are_duplicates(b, a, **keywords)
    return answer


def strained(crystal, *stretches):
    return replace(crystal, lattice=crystal.lattice * stretches)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("crystal", CRYSTALS, ids=lambda crystal: crystal.formula)
def test_noisy_copies_in_two_different_supercells_are_duplicates_and_related(crystal, seed):
    rng = np.random.default_rng(seed)
    a, b = (label_crystal(shaken(disguised(crystal, rng), rng, 0.03)) for _ in range(2))
    assert are_duplicates(a, b) and are_duplicates(a, label_crystal(crystal))
    found = relate(a, b)
    assert found.distortion and found.swapped().distortion and found.evidence.shift < 0.3


@pytest.mark.parametrize("repeats", [(2, 1, 1), (2, 3, 1), (4, 1, 1), (3, 3, 3)])
def test_a_noisy_supercell_folds_into_the_primitive_cell(repeats):
    large = shaken(supercell(rutile(), np.diag(repeats)), np.random.default_rng(0), 0.03)
    small = smallest_cell(label_crystal(large).crystal, 0.3)
    assert len(small) == 6 and abs(np.linalg.det(small.lattice)) == pytest.approx(62.45, abs=0.01)


def test_the_invariant_does_not_depend_on_the_cell_or_the_scale():
    other = strained(disguised(quartz(), np.random.default_rng(0)), 1.1, 1.1, 1.1)
    ours, theirs = (shape_of(label_crystal(each)).invariant for each in (other, quartz()))
    assert ours == pytest.approx(theirs, abs=1e-6)


@pytest.mark.parametrize("crystal", [rutile(), perovskite()], ids=lambda crystal: crystal.formula)
def test_the_last_step_alone_relates_and_explains_a_distortion(crystal, monkeypatch):
    for step in ("_descent", "_shared_parent", "_overlay"):
        monkeypatch.setattr(f"crystalkin.lineage.relation.{step}", lambda *pair: None)
    rng = np.random.default_rng(0)
    a, b = (shaken(supercell(crystal, np.diag(each)), rng, 0.03) for each in ((2, 1, 1), (1, 1, 3)))
    for other in (b, strained(crystal, 1, 1, 1.12)):
        found, explanation = compare(a, other)
        assert found.distortion and "Atoms move" in explanation
        assert found.relation == compare(other, a)[0].relation
        assert len(lineage(a=a, b=other).descents) >= 1


def test_low_and_high_quartz_are_duplicates_but_not_the_same():
    assert duplicates(quartz(), quartz(low=False))
    assert not duplicates(quartz(), quartz(low=False), exact=True)
    assert duplicates(quartz(), shaken(quartz(), np.random.default_rng(0), 0.02), exact=True)


def test_other_polymorphs_orderings_and_large_changes_are_no_duplicates():
    assert not duplicates(rutile(), anatase())
    assert not duplicates(build(229, cubic(2.87), ("Fe", 0, 0, 0)), build(225, cubic(3.6), ("Fe", 0, 0, 0)))
    assert not duplicates(perovskite("Ba", "Ti"), perovskite("Ti", "Ba"))
    assert not duplicates(rutile(), strained(rutile(), 1, 1, 1.4))
    assert not duplicates(rutile(), strained(rutile(), 1.3, 1.3, 1.3))


def test_a_solid_solution_is_a_duplicate_only_at_about_its_own_composition():
    def solution(share):
        return rock_salt({"Mg": share, "Ni": 1 - share})

    assert duplicates(solution(0.5), solution(0.51)) and not duplicates(solution(0.5), solution(0.7))
    assert find_distortion(label_crystal(solution(0.5)), label_crystal(solution(0.51))) is None


def test_no_reconstructive_pair_of_the_textbook_is_a_duplicate(shared):
    folder = shared / "data/textbook"
    pairs = [line.split("\t") for line in (folder / "pairs.tsv").read_text().splitlines()]
    unrelated = [names for *names, related in (pair[:3] for pair in pairs) if related == "false"]
    assert len(unrelated) > 20
    for names in unrelated:
        assert not duplicates(*(scan(folder / name).only().read().crystal for name in names)), names


@pytest.mark.parametrize("crystal", CRYSTALS[1:5], ids=lambda crystal: crystal.formula)
def test_a_search_without_labels_gives_the_answers_of_one_with_them(crystal):
    rng = np.random.default_rng(0)
    stretches = np.linspace(1.15, 1.3, 16)  # Across the limits on strain and on the radial profile.
    batch = [
        crystal,
        *(shaken(disguised(strained(crystal, 1, 1, each), rng), rng, 0.002) for each in stretches),
    ]
    batch.append(strained(crystal, 1, 1.02, 1.02))
    candidates = [Candidate(each, DEFAULT_SETTINGS) for each in batch]
    invariants = [each.shape.invariant for each in candidates]
    index = DuplicateIndex(candidates.__getitem__, ["one"] * len(batch), invariants, DEFAULT_SETTINGS)
    found = [0 in index.candidates(n) and index.is_duplicate(n, 0, exact=False) for n in range(1, len(batch))]
    assert found == [duplicates(crystal, each) for each in batch[1:]] and len(set(found)) == 2
    assert "labelled" not in vars(candidates[-1])
