from collections import Counter

import numpy as np
import pytest

from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.readers import read_one
from crystalkin.views.explorer import capacity
from crystalkin.views.explorer.unit_cells import cells_of
from tests.views.sample_entries import WUSTITE, cif


def cell_of(text):
    return cells_of([read_one(text).crystal], DEFAULT_SETTINGS)[0]


def test_rock_salt_fills_its_faces_and_shows_its_vacancies():
    cell = cell_of(WUSTITE)
    assert np.allclose(cell["lattice"], 4.3 * np.eye(3))
    shares = Counter(str(cell["sites"][site]["shares"]) for site, _ in cell["atoms"])
    assert shares == {"{'Fe': 0.9}": 13, "{'O': 1.0}": 14}  # The label has O at the origin.
    points = np.array([point for _, point in cell["atoms"]])
    assert [np.linalg.norm(points[a] - points[b]) for a, b in cell["bonds"]] == pytest.approx([2.15] * 54)


def test_the_parts_of_a_split_site_are_not_bonded():
    cell = cell_of(cif("P 4/m m m", 4, 4, "Ti 0.5 0.5 0.42 0.5", "O 0.5 0 0.5 1"))
    held = [next(iter(cell["sites"][site]["shares"])) for site, _ in cell["atoms"]]
    assert cell["bonds"] and all(held[a] != held[b] for a, b in cell["bonds"])


@pytest.mark.parametrize("id", ["Cu2GeS3-Imm2", "Cu2GeS3-Cc"])
def test_a_child_is_turned_so_that_its_bonds_lie_along_its_parents(kb, id):
    child = kb.phase(kb.search(id)[0].phase)
    descent = child.descents[0]
    crystals = [kb.phase(descent.parent_key).crystal, child.crystal]
    cell = cells_of(crystals, DEFAULT_SETTINGS, descent.transformation)[1]
    points = np.array([point for _, point in cell["atoms"]])
    bonds = np.array([points[a] - points[b] for a, b in cell["bonds"]])
    # In sphalerite every bond is a body diagonal of the cube.
    assert np.allclose(np.abs(bonds) / np.linalg.norm(bonds, axis=1)[:, None], 3**-0.5, atol=0.08)


def test_a_cell_past_the_limit_is_named_and_not_drawn(monkeypatch):
    monkeypatch.setattr(capacity, "DRAWN_SITES", 7)
    cell = cell_of(WUSTITE)
    assert (cell["formula"], cell["atoms"]) == ("Fe0.9O", None)
