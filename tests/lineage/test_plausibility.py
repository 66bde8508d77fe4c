from dataclasses import replace

import numpy as np
import pytest
from ase.build import bulk, fcc111, molecule
from ase.spacegroup import crystal as from_group

from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.crystal.structure import Crystal
from crystalkin.lineage.plausibility import implausibility
from crystalkin.readers import scan

RUTILE = from_group(
    "TiO", [(0, 0, 0), (0.305, 0.305, 0)], spacegroup=136, cellpar=[4.594, 4.594, 2.959, 90, 90, 90]
)


def crystal_of(atoms, occupancies=1.0):
    symbols = atoms.get_chemical_symbols()
    elements = tuple(sorted(set(symbols)))
    table = (np.array(symbols)[:, None] == elements) * np.reshape(occupancies, (-1, 1))
    return Crystal(atoms.cell.array, atoms.get_scaled_positions(), elements, table)


def why(atoms, occupancies=1.0):
    return implausibility(crystal_of(atoms, occupancies), SETTINGS)


def with_twin(atoms, distance):
    """With a second copy of the first atom, across the cell's face from it."""
    twinned = atoms + atoms[:1]
    twinned.positions[-1, 2] -= distance
    return twinned


@pytest.mark.parametrize(
    "atoms",
    [
        RUTILE,
        bulk("Cs", "bcc", a=6.14),
        bulk("He", "fcc", a=4.2),
        bulk("LiH", "rocksalt", a=4.08),
        bulk("Fe", "hcp", a=2.1, c=3.35),  # In the Earth's inner core.
        bulk("NaCl", "cesiumchloride", a=2.6),  # Near 300 GPa.
    ],
    ids=lambda atoms: atoms.get_chemical_formula(),
)
def test_real_solids_pass(atoms):
    assert why(atoms) is None


@pytest.mark.parametrize("repeats", [1, 6])
def test_a_clash_is_named_in_small_and_large_cells(repeats):
    assert "two Ti atoms are 0.60 Å apart" in why(with_twin(RUTILE.repeat(repeats), 0.6))


def test_an_atom_can_clash_with_its_own_image():
    chain = bulk("Cu", "sc", a=4)
    chain.cell[2, 2] = 1.1
    assert "two Cu atoms are 1.10 Å apart" in why(chain)


def test_a_split_site_is_no_clash():
    assert why(with_twin(RUTILE, 0.6), [0.5, 1, 1, 1, 1, 1, 0.5]) is None


@pytest.mark.parametrize(("scale", "words"), [(0.6, "far above"), (2, "bonded to nothing"), (6, "far below")])
def test_crushed_and_swollen_cells(scale, words):
    rutile = crystal_of(RUTILE)
    assert words in implausibility(replace(rutile, lattice=rutile.lattice * scale), SETTINGS)


def test_slabs_and_molecules_in_vacuum():
    assert "vacuum 20.0 Å thick" in why(fcc111("Pt", (2, 2, 12), vacuum=10))
    assert "vacuum 10.0 Å thick" in why(fcc111("Pt", (2, 2, 3), vacuum=5))
    assert "density" in why(molecule("C6H6", vacuum=6))


def test_the_choice_of_cell_and_origin_does_not_matter():
    rng = np.random.default_rng(0)
    for atoms in RUTILE, with_twin(RUTILE, 0.7), fcc111("Pt", (1, 1, 3), vacuum=8):
        crystal = crystal_of(atoms)
        for _ in range(10):
            shear = np.eye(3) + np.triu(rng.integers(-4, 5, (3, 3)), 1)
            positions = (crystal.positions + rng.random(3)) @ np.linalg.inv(shear)
            other = replace(crystal, lattice=shear @ crystal.lattice, positions=positions % 1)
            assert implausibility(other, SETTINGS) == why(atoms)


def test_zeolites_clays_and_hydrates_pass(shared):
    entries = [record.read() for record in scan(shared / "data/formats/cod.tar.gz")]
    reasons = [implausibility(entry.crystal, SETTINGS) for entry in entries if entry.crystal]
    assert len(reasons) > 290
    assert list(filter(None, reasons)) == []
