"""What a query needs of the types of one Wyckoff set in one dataset, and its stored form.

A catalogue holds each type's leader, and a bounded choice of its members that are already aligned with the
leader. So a query is mapped onto leaders alone, however many members the types have.
"""

import base64
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.lattice import Integers
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.lineage.frameworks import Framework
from crystalkin.lineage.type_mappings import Alignment

ELEMENT_NUMBERS = {symbol: number for number, symbol in enumerate(SYMBOLS)}
MIXED, VACANT = 1, 2

Stored = dict[str, Any]


def _text(cell: Framework) -> str:
    return base64.b64encode(cell.crystal.to_bytes()).decode()


def _framework(text: str, space_group: int, settings: Settings) -> Framework:
    return Framework(Crystal.from_bytes(base64.b64decode(text)), settings, space_group)


def main_elements(cell: Framework) -> Integers:
    """For each site, the number in `SYMBOLS` of the element that it holds most of."""
    numbers = np.array([ELEMENT_NUMBERS[each] for each in cell.crystal.elements])
    return numbers[cell.crystal.occupancies.argmax(axis=1)]


def disorder_of(crystal: Crystal) -> Integers:
    """For each site, `MIXED` if it holds several elements, plus `VACANT` if it is partly empty."""
    mixed = np.count_nonzero(crystal.occupancies, axis=1) > 1
    return MIXED * mixed + VACANT * (1 - crystal.occupancies.sum(axis=1) >= VACANCY_THRESHOLD)


class Member:
    """One entry of a type. `fields` describes it to the user."""

    def __init__(self, stored: Stored, settings: Settings) -> None:
        self.stored, self.settings = stored, settings
        self.fields: Stored = stored["fields"]

    @classmethod
    def of(cls, cell: Framework, alignment: Alignment, fields: Stored) -> "Member":
        """`alignment` lays the leader over it."""
        stored = {
            "fields": fields,
            "cell": _text(cell),
            "space_group": cell.space_group,
            "scale": cell.scale,
            "alignment": [
                alignment.matrix.tolist(),
                alignment.origin.round(9).tolist(),
                alignment.sites.tolist(),
            ],
            "elements": main_elements(cell)[alignment.sites].tolist(),
            "disorder": disorder_of(cell.crystal)[alignment.sites].tolist(),
        }
        return cls(stored, cell.settings)

    @cached_property
    def cell(self) -> Framework:
        cell = _framework(self.stored["cell"], self.stored["space_group"], self.settings)
        cell.scale = self.stored["scale"]
        return cell

    @cached_property
    def main_elements(self) -> tuple[str, ...]:
        """Those that are the main one on some site, in alphabetical order."""
        return tuple(sorted(SYMBOLS[number] for number in set(self.stored["elements"])))

    @cached_property
    def alignment(self) -> Alignment:
        matrix, origin, sites = map(np.array, self.stored["alignment"])
        return Alignment(matrix, origin, sites)


class KnownType:
    """A type and its members at hand. Each part is decoded on first use."""

    def __init__(self, stored: Stored, settings: Settings, dataset: str) -> None:
        self.stored, self.settings, self.dataset = stored, settings, dataset
        self.key: str = stored["key"]
        self.name: str = stored["name"]

    @cached_property
    def leader(self) -> Framework:
        return _framework(self.stored["leader"], self.stored["space_group"], self.settings)

    @cached_property
    def members(self) -> list[Member]:
        return [Member(each, self.settings) for each in json.loads(self.stored["members"])]

    @cached_property
    def elements(self) -> Integers:
        """By member and by site of the leader, the main element there."""
        return np.array([member.stored["elements"] for member in self.members])

    @cached_property
    def disorder(self) -> Integers:
        """The same for `disorder_of`."""
        return np.array([member.stored["disorder"] for member in self.members])

    @cached_property
    def element_counts(self) -> Integers:
        return np.array([system.count("-") + 1 for system in self.systems])

    @cached_property
    def systems(self) -> list[str]:
        return [member.fields["chemical_system"] for member in self.members]


def catalogue_entry(key: str, name: str, leader: Framework, members: Sequence[Member]) -> Stored:
    return {
        "key": key,
        "name": name,
        "space_group": leader.space_group,
        "leader": _text(leader),
        "members": json.dumps([member.stored for member in members], separators=(",", ":")),
    }


def write_catalogue(entries: Sequence[Stored]) -> bytes:
    return json.dumps(entries, separators=(",", ":")).encode()


def read_catalogue(data: bytes, settings: Settings, dataset: str) -> list[KnownType]:
    return [KnownType(each, settings, dataset) for each in json.loads(data)]


def varied(systems: Mapping[str, str], most: int) -> list[str]:
    """Up to `most` of these members, in their order. Given each one's chemical system, it prefers those that
    bring a new system, and of those the ones with an element that few chosen before them have."""
    seen, rounds = Counter[str](), {}
    for key, system in systems.items():
        elements = system.split("-")
        rounds[key] = seen[f"in {system}"], min(seen[each] for each in elements)
        seen.update([f"in {system}", *elements])
    chosen = set(sorted(systems, key=rounds.__getitem__)[:most])
    return [key for key in systems if key in chosen]
