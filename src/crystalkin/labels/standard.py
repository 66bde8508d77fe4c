"""A symmetrised cell's operations, and its standard setting with the letters of its label."""

from dataclasses import dataclass

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.groups import letter_permutations, multiplicities, normalizer_operations
from crystalkin.labels.label import Label
from crystalkin.labels.symmetry import EXACT, Search, label_of, search_crystal, species_of


@dataclass(frozen=True, eq=False)
class Setting:
    """The standard setting: x = origin + x' @ basis, from standard coordinates x' to the cell's own."""

    label: Label
    hall_number: int
    basis: Floats
    origin: Floats
    wyckoffs: list[str]
    """Each site's multiplicity and letter, such as `4e`."""
    orbits: list[int]


def exact_search(crystal: Crystal) -> Search:
    found = search_crystal(crystal, EXACT, DEFAULT_SETTINGS)
    if found is None:
        raise StructureError("no space group fits the symmetrised cell")
    return found


def operations(found: Search) -> tuple[Integers, Floats]:
    """The matrices R and shifts t of the operations x -> x @ R + t."""
    listed = found.dataset.operations
    return np.array(listed.rotations).transpose(0, 2, 1), np.array(listed.translations)


def standard_setting(crystal: Crystal, found: Search) -> Setting:
    symmetry, dataset = found.symmetry, found.dataset
    label = label_of(crystal, symmetry)
    species = {
        site: species_of(crystal.elements, tuple(crystal.occupancies[site].tolist()))
        for site in set(symmetry.orbits)
    }
    wanted = sorted((each.wyckoff, each.species) for each in label.orbits for _ in range(each.repeats))
    letters, (matrix, shift) = next(
        (letters, operation)
        for letters, operation in zip(
            letter_permutations(symmetry.number), normalizer_operations(symmetry.number), strict=True
        )
        if sorted((letters[symmetry.wyckoffs[site]], held) for site, held in species.items()) == wanted
    )
    basis = np.linalg.inv(matrix).T @ np.array(dataset.std_linear).T
    origin = np.array(dataset.std_origin_shift) - shift @ basis
    counts = multiplicities(symmetry.number)
    wyckoffs = [f"{counts[letter]}{letters[letter]}" for letter in symmetry.wyckoffs]
    return Setting(label, dataset.hall_number, basis, origin, wyckoffs, symmetry.orbits)
