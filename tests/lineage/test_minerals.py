"""What mineralogy knows of some entries of AMCSD. These run in any clone that has the `amcsd` extra."""

import pytest

from tests.extras import require_amcsd
from tests.lineage.conftest import Collection
from tests.lineage.kin import compare, screen


@pytest.fixture(scope="module")
def amcsd():
    require_amcsd()
    return Collection("amcsd")


@pytest.mark.parametrize(
    ("child", "parent", "index"),
    [
        pytest.param(789, 10604, 2, id="low and high quartz"),
        pytest.param(7415, 11730, 48, id="baddeleyite and cubic zirconia"),
        pytest.param(5118, 14039, 24, id="low and high cryolite"),
        pytest.param(2822, 9223, 96, id="miargyrite and cuboargyrite"),
        pytest.param(12007, 15558, 3, id="trirutile and rutile"),
    ],
)
def test_group_subgroup_pairs(amcsd, child, parent, index):
    found, _ = compare(amcsd[child], amcsd[parent])
    assert (found.descent, found.evidence.subgroup_index) == ("query_from_reference", index)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        pytest.param(3933, 1734, id="realgar and pararealgar"),
        pytest.param(3565, 11832, id="ramsdellite and groutite"),
        pytest.param(11770, 7342, id="scrutinyite and fluorite-type PbO2"),
        pytest.param(8, 11571, id="marcasite and FeS"),
    ],
)
def test_unrelated_pairs(amcsd, a, b):
    assert compare(amcsd[a], amcsd[b])[0] is None and compare(amcsd[b], amcsd[a])[0] is None


def test_groutite_is_one_phase_with_or_without_located_hydrogen(amcsd):
    assert compare(amcsd[13941], amcsd[11832])[0].relation == "same"


def test_a_compound_without_hydrogen_is_not_goethite(amcsd):
    goethite = amcsd[17983]
    dry = type(goethite)(goethite.lattice, goethite.positions, goethite.elements, goethite.occupancies)
    assert screen(goethite, goethite=goethite)[0] == "known"
    verdict, found = screen(dry, goethite=goethite)
    assert (verdict, found["goethite"].ignored_elements) == ("relative_of_known", ("H",))
