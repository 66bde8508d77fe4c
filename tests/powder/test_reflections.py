"""Powder lines against pymatgen's calculators, and the lines that textbooks name."""

import random
from itertools import islice

import numpy as np
import pytest
from pymatgen.analysis.diffraction.neutron import NDCalculator
from pymatgen.analysis.diffraction.xrd import XRDCalculator

from benchmarks.patterns_and_chains import disagreement
from crystalkin.crystal.conversions import to_pymatgen
from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.labels.symmetry import own_symmetry
from crystalkin.powder.reflections import powder_lines
from crystalkin.queries.diffraction import diffract, experiment_of
from crystalkin.readers import scan
from tests.crystals import build, cubic, disguised, perovskite, rock_salt, rutile, spinel, trirutile
from tests.extras import require_amcsd

MIXED_RUTILE = build(
    136, (4.66, 4.66, 3.02, 90, 90, 90), ({"Cr": 2 / 3, "Ta": 1 / 3}, 0, 0, 0), ("O", 0.3, 0.3, 0)
)


def row_of(child, parent, radiation="xray", wavelength="Cu", measured=None):
    records = scan({"child": child, "parent": parent})
    return diffract(*records, experiment_of(radiation, wavelength, measured), DEFAULT_SETTINGS)


def cell_of(crystal):
    return PrimitiveCell(own_symmetry(crystal, DEFAULT_SETTINGS)[0], DEFAULT_SETTINGS)


def test_a_hundred_real_structures_agree_with_pymatgen():
    require_amcsd()
    records = list(scan("amcsd"))
    random.Random(1).shuffle(records)
    crystals = list(islice(filter(None, (record.read().crystal for record in records)), 100))
    assert sum(not crystal.ordered for crystal in crystals) > 20
    for radiation, calculator in (("xray", XRDCalculator(1.5406)), ("neutron", NDCalculator(1.5406))):
        worst = []
        for crystal in crystals:
            lines = powder_lines(cell_of(crystal), 1.5406, radiation)
            pattern = calculator.get_pattern(to_pymatgen(crystal, {}))
            worst.append(disagreement([x.two_theta for x in lines], [x.child for x in lines], pattern))
        # pymatgen has the same scattering lengths, but derives its form factors from those for electrons.
        assert max(worst) < (4 if radiation == "xray" else 0.1) and np.median(worst) < 0.5


def test_trirutile_has_the_lines_whose_l_is_no_multiple_of_three():
    row = row_of(trirutile(), MIXED_RUTILE)
    extra = [line for line in row.reflections if line.superlattice]
    assert [line.hkl for line in extra[:2]] == [[0, 0, 2], [1, 0, 1]]
    assert all(line.superlattice == bool(line.hkl[2] % 3) for line in row.reflections)
    assert all((line.parent == 0) == line.superlattice for line in row.reflections)
    assert row.strongest_superlattice.xray == max(line.child for line in extra) > 10
    assert row.advice.startswith("Laboratory X-rays can") and "(101)" in row.advice
    own = row.parent_reflections
    pattern = XRDCalculator(1.5406).get_pattern(to_pymatgen(MIXED_RUTILE, {}))
    assert disagreement([line.two_theta for line in own], [line.intensity for line in own], pattern) < 2


def test_the_answer_does_not_depend_on_the_cell_given_or_on_which_comes_first():
    rng = np.random.default_rng(0)
    plain = row_of(trirutile(), MIXED_RUTILE)
    swapped = row_of(disguised(MIXED_RUTILE, rng), disguised(trirutile(), rng))
    assert swapped.child.id == "parent"
    assert [line.hkl for line in swapped.reflections] == [line.hkl for line in plain.reflections]
    assert [line.parent for line in swapped.reflections] == pytest.approx(
        [line.parent for line in plain.reflections], abs=1e-2
    )


def test_neighbours_in_the_periodic_table_need_neutrons():
    ordered = build(221, cubic(2.85), ("Fe", 0, 0, 0), ("Co", 0.5, 0.5, 0.5))
    mixed = build(229, cubic(2.85), ({"Fe": 0.5, "Co": 0.5}, 0, 0, 0))
    row = row_of(ordered, mixed)
    assert row.strongest_superlattice.xray < 0.1 and row.strongest_superlattice.neutron > 20
    assert row.advice.startswith("Neutrons are needed") and "(100)" in row.advice
    assert row_of(ordered, mixed, "neutron").strongest_superlattice == row.strongest_superlattice


def test_a_lost_glide_plane_gives_lines_without_a_larger_cell():
    """The ordering reflections of dolomite, which calcite's c glide forbids."""
    cell = 4.81, 4.81, 16.0, 90, 90, 120
    dolomite = build(
        148, cell, ("Ca", 0, 0, 0), ("Mg", 0, 0, 0.5), ("C", 0, 0, 0.243), ("O", 0.248, -0.035, 0.244)
    )
    mixed = build(167, cell, ({"Ca": 0.5, "Mg": 0.5}, 0, 0, 0), ("C", 0, 0, 0.25), ("O", 0.267, 0, 0.25))
    lines = {tuple(line.hkl): line.superlattice for line in row_of(dolomite, mixed).reflections}
    assert [lines[hkl] for hkl in ((1, 0, 1), (0, 1, 5), (0, 2, 1), (1, 0, 4))] == [True, True, True, False]


def test_order_within_one_group_changes_only_intensities():
    row = row_of(spinel("Zn", "Al"), spinel({"Zn": 0.5, "Al": 0.5}, {"Zn": 0.25, "Al": 0.75}))
    assert row.strongest_superlattice.model_dump() == {"xray": 0, "neutron": 0}
    assert row.advice.startswith("There is no superlattice line, but a refinement with laboratory X-rays")


def test_an_aristotype_of_other_elements_keeps_its_own_cell():
    row = row_of(trirutile(), rutile())
    assert [line.superlattice for line in row.reflections] == [
        bool(line.hkl[2] % 3) for line in row.reflections
    ]
    assert (row.parent.formula, row.parent_reflections[0].d) == (
        "TiO2",
        pytest.approx(4.594 / 2**0.5, abs=1e-4),
    )


def test_what_cannot_be_worked_out_is_named():
    with pytest.raises(QueryError, match="are not related"):
        row_of(rock_salt(), build(221, cubic(2.65), ("Mg", 0, 0, 0), ("O", 0.5, 0.5, 0.5)))
    with pytest.raises(QueryError, match="no neutron scattering length is tabulated for Pu"):
        row_of(rock_salt("Pu", a=5), rock_salt("Pu", a=5), "neutron")
    assert row_of(rock_salt("Pu", a=5), rock_salt("Pu", a=5)).strongest_superlattice.neutron is None
    for wavelength, cause in ((0.001, "too many"), (20, "no reflection below 90°"), ("nan", "must be in Å")):
        with pytest.raises(QueryError, match=cause):
            row_of(perovskite(), perovskite(), wavelength=wavelength)


@pytest.mark.parametrize("text", ["Co", "CoKa", "co-ka1", "Co Kα1", "1.789", 1.789])
def test_a_wavelength_is_a_number_or_an_anode(text):
    assert experiment_of("xray", text).wavelength == 1.789
