"""The structure types that have a name of their own, whichever compounds a database holds."""

from collections import defaultdict
from functools import cache
from itertools import groupby
from pathlib import Path

import moyopy
import numpy as np

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.lattice import from_parameters, squared_distances
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.groups import without_hand
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.labels.symmetry import SETTING
from crystalkin.lineage.frameworks import Framework, framework_of
from crystalkin.lineage.type_mappings import aristotypes, fitting, keeps_ions_apart, type_limits


def classic_name(cell: Framework) -> str | None:
    """That of the closest prototype that a framework is isotypic with."""
    prototypes = _prototypes(without_hand(cell.space_group), cell.settings)
    fits = fitting(cell, prototypes, type_limits(cell.settings, between_members=True))
    return fits[0][0] if fits else None


def classic_aristotype(labelled: Labelled) -> str | None:
    """The name of the nearest prototype from which a structure derives with its cations and anions apart,
    or of two that are equally near."""
    settings = labelled.settings
    for _, ideals in groupby(aristotypes(labelled), key=lambda ideal: ideal.index):
        found = [
            (round(mapping.cost, 4), name)
            for ideal in ideals
            if (prototypes := _prototypes(without_hand(ideal.parent.label.space_group), settings))
            for name, mapping in ideal.derivations(prototypes, type_limits(settings))
            if keeps_ions_apart(mapping)
        ]
        if found:
            names = dict.fromkeys(name.partition(" (")[0] for _, name in sorted(found))
            return " and ".join(list(names)[:2])
    return None


@cache
def prototype_table() -> dict[int, list[tuple[str, str, str]]]:
    """By space group: each prototype's name, cell and sites."""
    table = defaultdict(list)
    for line in Path(__file__).with_name("classic_types.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            name, group, cell, sites = (field.strip() for field in line.split("|"))
            table[int(group)].append((name, cell, sites))
    return dict(table)


@cache
def _prototypes(group: int, settings: Settings) -> list[tuple[str, Framework]]:
    return [
        (name, framework_of(label_crystal(prototype(group, cell, sites), settings)))
        for name, cell, sites in prototype_table().get(group, ())
    ]


def prototype(group: int, cell: str, sites: str) -> Crystal:
    """The conventional cell, with another element on each orbit."""
    numbers = [float(each) for each in cell.split()]
    a, b, c = numbers[:3] if len(numbers) > 2 else (numbers[0], numbers[0], numbers[-1])
    beta, gamma = numbers[3] if len(numbers) > 3 else 90, 120 if 143 <= group <= 194 else 90
    lattice = from_parameters(a, b, c, 90, beta, gamma)
    listed = moyopy.operations_from_number(group, setting=SETTING)
    orbits = []
    for site in sites.split(","):
        point = np.array([_fraction(each) for each in site.split()])
        images = (np.array(listed.rotations) @ point + listed.translations) % 1
        orbits.append(images[np.unique((squared_distances(lattice, images, images) < 1e-4).argmax(axis=1))])
    occupancies = np.eye(len(orbits)).repeat([len(each) for each in orbits], axis=0)
    return Crystal(
        lattice, np.concatenate(orbits), tuple(sorted(SYMBOLS[20 : 20 + len(orbits)])), occupancies
    )


def _fraction(text: str) -> float:
    numerator, _, denominator = text.partition("/")
    return float(numerator) / float(denominator or 1)
