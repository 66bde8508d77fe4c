import numpy as np

from crystalkin.labels.label import Label
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.lineage.prediction import likely_parent
from tests.crystals import ordering, rock_salt, spinel
from tests.lineage.kin import SETTINGS

SEEN = [
    "a_b_225_S_{Mg+Ni}",
    "a_b_225_O_{Co+Mg}",
    "a_b_225_O_{Co+Ni}",
    "a_b_225_O_{Fe+Mg}",
    "a_b_225_O_{Fe+VAC}",
]
SHARING = SiteSharing.count(map(Label.parse, SEEN))


def predict(parent, exclude=()):
    return likely_parent(
        label_crystal(ordering(parent, np.random.default_rng(0))), SHARING, SETTINGS, exclude
    )


def test_cations_mix_and_a_cation_with_an_anion_does_not():
    prediction = predict(rock_salt({"Mg": 0.75, "Ni": 0.25}))
    assert str(prediction.label) == "a_b_225_O_{Mg+Ni}"
    assert "Mg and Ni share a site in 1 of the 1" in prediction.reason
    assert predict(rock_salt()) is None


def test_an_unseen_pair_is_judged_by_its_other_partners():
    prediction = predict(spinel("Fe", {"Fe": 0.5, "Ni": 0.5}))
    assert prediction.label == label_crystal(spinel("Fe", {"Fe": 0.5, "Ni": 0.5})).label
    assert "no experimental phase holds both" in prediction.reason
    assert SHARING.chance(("Fe", "Ni")) < SHARING.chance(("Mg", "Ni"))


def test_a_known_parent_is_not_predicted():
    assert predict(rock_salt({"Mg": 0.75, "Ni": 0.25}), [Label.parse("a_b_225_O_{Mg+Ni}")]) is None


def test_counts_add_up_and_survive_storage():
    parts = [SiteSharing.count(map(Label.parse, part)) for part in (SEEN[:2], SEEN[2:])]
    assert SiteSharing.from_json((parts[0] + parts[1]).to_json()) == SHARING
