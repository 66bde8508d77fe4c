import csv

import numpy as np
import pytest

from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import Label
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.lineage.prediction import likely_parent
from crystalkin.readers import scan
from tests.crystals import ordering, rock_salt, spinel

SEEN = ["a_b_225_S_{Mg+Ni}", "a_b_225_O_{Co+Mg}", "a_b_225_O_{Fe+Mg}", "a_b_225_O_{Fe+VAC}"]
SHARING = SiteSharing.count(map(Label.parse, SEEN))


def predict(parent, sharing=SHARING, exclude=()):
    child = label_crystal(ordering(parent, np.random.default_rng(0)))
    return likely_parent(child, sharing, SETTINGS, exclude)


def test_cations_mix_and_a_cation_with_an_anion_does_not():
    prediction = predict(rock_salt({"Mg": 0.75, "Ni": 0.25}))
    assert str(prediction.label) == "a_b_225_O_{Mg+Ni}"
    assert "Mg and Ni share a site in 1 of the 1 experimental phases in your references" in prediction.reason
    assert predict(rock_salt()) is None


@pytest.mark.parametrize("sharing", [SHARING, SiteSharing()], ids=["other references", "no references"])
def test_like_elements_mix_though_no_reference_holds_them(sharing):
    prediction = predict(rock_salt({"Dy": 0.75, "Ho": 0.25}), sharing)
    assert str(prediction.label) == "a_b_225_O_{Dy+Ho}"
    assert "no experimental phase in your references holds both" in prediction.reason


def test_an_element_can_be_on_a_mixed_and_a_pure_site():
    parent = spinel("Fe", {"Fe": 0.5, "Ni": 0.5})
    assert predict(parent).label == label_crystal(parent).label


def test_references_that_mix_a_pair_raise_its_parent():
    parent = rock_salt({"Mg": 0.75, "Ni": 0.25})
    assert predict(parent).probability > predict(parent, SiteSharing()).probability


def test_no_count_makes_a_cation_mix_with_an_anion():
    absurd = SiteSharing.count([Label.parse("a_221_{Mg+O}")] * 50)
    assert predict(rock_salt(), absurd) is None


def test_a_known_parent_is_not_predicted():
    known = [Label.parse("a_b_225_O_{Mg+Ni}")]
    assert predict(rock_salt({"Mg": 0.75, "Ni": 0.25}), exclude=known) is None


def test_a_ferroelectric_needs_no_mixing_to_gain_its_symmetry():
    positions = np.array([[0, 0, 0], [0.5, 0.5, 0.54], [0.5, 0.5, 0.11], [0.5, 0, 0.61], [0, 0.5, 0.61]])
    lead_titanate = Crystal(
        np.diag([3.9, 3.9, 4.15]), positions, ("O", "Pb", "Ti"), np.eye(3)[[1, 2, 0, 0, 0]]
    )
    assert likely_parent(label_crystal(lead_titanate), SiteSharing(), SETTINGS) is None


def test_disputed_compounds_get_the_group_that_was_reported(shared):
    folder = shared / "data/literature"
    with (folder / "answers.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    right = []
    for row in rows:
        if row["claim"].startswith("disordered phase") and row["known_space_group"]:
            (record,) = scan(folder / row["file"])
            prediction = likely_parent(label_crystal(record.read().crystal), SiteSharing(), SETTINGS)
            right.append(bool(prediction) and prediction.label.space_group == int(row["known_space_group"]))
    assert np.mean(right) >= 0.85
