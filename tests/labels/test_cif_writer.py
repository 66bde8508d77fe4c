import io
import math
from dataclasses import replace

import ase.io
import gemmi
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Structure

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.cif_writer import to_cif
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.ancestors import parent_crystal
from crystalkin.readers import read_one, scan
from tests.readers.samples import ROCK_SALT, cif

METALS = ("Co", "Cr", "Cu", "Fe", "Mn", "Ni")


def item(text, tag):
    return gemmi.cif.as_string(gemmi.cif.read_string(text).sole_block().find_value(tag))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("counts", [(1, 1, 1, 1, 1, 1), (1, 1, 4), (33, 56, 11), (1, 10**8)])
def test_a_mixed_site_opens_in_pymatgen_ase_and_gemmi(counts):
    shares = np.array([counts]) / sum(counts)
    text = to_cif(Crystal(3 * np.eye(3), np.zeros((1, 3)), METALS[: len(counts)], shares), DEFAULT_SETTINGS)
    expected = pytest.approx(dict(zip(METALS, shares[0], strict=False)), abs=3e-6)
    assert Structure.from_str(text, "cif").composition.as_dict() == expected
    assert ase.io.read(io.StringIO(text), format="cif").info["occupancy"]["0"] == expected
    small = gemmi.make_small_structure_from_block(gemmi.cif.read_string(text).sole_block())
    assert {site.element.name: site.occ for site in small.sites} == expected


@given(st.lists(st.integers(1, 100), min_size=2, max_size=6))
def test_shares_never_add_up_to_more_than_one(counts):
    shares = np.array([counts]) / sum(counts)
    text = to_cif(Crystal(3 * np.eye(3), np.zeros((1, 3)), METALS[: len(counts)], shares), DEFAULT_SETTINGS)
    written = list(map(float, gemmi.cif.read_string(text).sole_block().find_loop("_atom_site_occupancy")))
    assert 1 - 2e-6 < math.fsum(written) <= 1
    assert written == pytest.approx(shares[0], abs=2e-6)


@pytest.mark.parametrize(
    ("sites", "formula"),
    [("Na 0 0 0 1 | Cl .5 .5 .5 .5", "Cl0.5 Na"), ("B 0 0 0 1 | H .5 0 0 1 | C .5 .5 .5 1", "C H B")],
)
def test_the_formula_is_in_hill_order_and_the_tags_are_current(sites, formula):
    text = to_cif(read_one(cif(sites)).crystal, DEFAULT_SETTINGS)
    assert item(text, "_chemical_formula_sum") == formula
    assert "_atom_site_site_symmetry_multiplicity" in text and "\n_symmetry" not in text


@pytest.mark.parametrize(
    ("hydrogen", "formula"), [("", "H2 Mg O2"), ("| H .33333 .66667 .42 .5", "H2 Mg O2")]
)
def test_unlocated_hydrogen_is_in_the_formula_and_is_read_back(hydrogen, formula):
    sites = f"Mg 0 0 0 1 | OH .33333 .66667 .22 1 {hydrogen}"
    text = to_cif(read_one(cif(sites, "P -3 m 1", "3.147 3.147 4.769 90 90 120")).crystal, DEFAULT_SETTINGS)
    assert item(text, "_chemical_formula_sum") == formula
    assert read_one(text).crystal.unlocated_hydrogen


def test_a_name_and_a_citation_stay_text_and_are_read_back():
    about = {
        "name": "O'Neill's \"salt\" ",
        "citation": "A' \" B.\n;\ndata_x _cell_length_a 1",
        "doi": "10.1000/x",
    }
    entry = read_one(to_cif(read_one(ROCK_SALT).crystal, DEFAULT_SETTINGS, block="my salt\n#1", **about))
    assert (entry.name, entry.citation, entry.doi) == tuple(" ".join(text.split()) for text in about.values())
    assert (entry.crystal.formula, entry.repairs, entry.stated_group) == ("NaCl", (), 225)


def test_a_parent_that_would_fill_a_split_site_is_not_written():
    labelled = label_crystal(next(r for r in scan("amcsd") if r.id == "amcsd-0016306").read().crystal)
    written = 0
    for parent in labelled.parents:
        try:
            crystal = parent_crystal(labelled, parent.label)
        except QueryError:
            continue
        written += 1
        assert read_one(to_cif(crystal, DEFAULT_SETTINGS)).crystal.fractions == pytest.approx(
            crystal.fractions, abs=1e-5
        )
    assert 0 < written < len(labelled.parents)


def test_unlocated_hydrogen_is_read_back_however_little_is_estimated():
    salt = read_one(cif("Na1 .03 .11 .23 .99 | Cl1 .5 .5 .5 1", "F m -3 m", "30 30 30")).crystal
    for crystal in (salt, read_one(cif("Ti 0 0 0 1 | H .5 .5 0 1 | H .5 0 .5 1")).crystal):
        text = to_cif(replace(crystal, unlocated_hydrogen=True), DEFAULT_SETTINGS)
        assert read_one(text).crystal.unlocated_hydrogen
