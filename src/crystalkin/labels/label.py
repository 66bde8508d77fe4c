"""The SWORD label: a value with parts, formatted and parsed here alone."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.errors import LabelError
from crystalkin.crystal.structure import system_of
from crystalkin.labels.groups import letter_permutations, multiplicities

VACANCY = "VAC"

Species = tuple[str, ...]
"""What shares one orbit: elements, and `VAC` if it is partly empty, in alphabetical order."""

_KEY = re.compile(r"([a-zA-Z])([1-9][0-9]{0,5})?")
_PART = re.compile(r"([1-9][0-9]{0,5})?(?:\(([^()]+)\)|([^()]+))")
_NAMES = {name.upper(): name for name in (*SYMBOLS, VACANCY)} | {"D": "H", "T": "H"}


class Orbits(NamedTuple):
    """The orbits of one Wyckoff position that hold the same species."""

    wyckoff: str
    species: Species
    repeats: int


@dataclass(frozen=True, order=True)
class Label:
    """A space group and what occupies its Wyckoff orbits, in the canonical choice of letters.

    Make one with `Label.of` or `Label.parse`.
    """

    text: str
    space_group: int = field(compare=False)
    orbits: tuple[Orbits, ...] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text

    @property
    def ordered(self) -> bool:
        return all(len(orbit.species) == 1 for orbit in self.orbits)

    @property
    def elements(self) -> tuple[str, ...]:
        return tuple(sorted({name for orbit in self.orbits for name in orbit.species} - {VACANCY}))

    @property
    def chemical_system(self) -> str:
        return system_of(self.elements)

    @classmethod
    def of(cls, space_group: int, orbits: Iterable[tuple[str, Species, int]]) -> "Label":
        """The canonical label of these (Wyckoff letter, species, repeats)."""
        by_letter: dict[str, dict[Species, int]] = {}
        for letter, species, repeats in orbits:
            group = by_letter.setdefault(letter, {})
            group[species] = group.get(species, 0) + repeats
        fields = [(*_field(tuple(group.items())), letter) for letter, group in by_letter.items()]
        spellings = []
        for letters in _renamings(space_group, "".join(by_letter)):
            ranked = sorted([(value, letters[old] + count) for value, count, old in fields])
            spellings.append(("_".join([key for _, key in ranked]), ranked, letters))
        keys, ranked, letters = min(spellings, key=itemgetter(0))  # The values sort alike in every spelling.
        values = "_".join([value for value, _ in ranked])
        renamed = [Orbits(letters[old], *item) for old, group in by_letter.items() for item in group.items()]
        return cls(f"{keys}_{space_group}_{values}", space_group, tuple(sorted(renamed)))

    @classmethod
    @lru_cache(maxsize=8192)
    def parse(cls, text: str) -> "Label":
        """Read any spelling: any order of fields or species, choice of letters, case or spacing."""
        fields = "".join(text.split()).split("_")
        half = len(fields) // 2
        try:
            if len(fields) < 3 or len(fields) % 2 == 0 or not re.fullmatch(r"[0-9]{1,3}", fields[half]):
                raise LabelError(
                    "expected Wyckoff letters, a space group number, then species for each letter"
                )
            number = int(fields[half])
            if not 1 <= number <= 230:
                raise LabelError(f"there is no space group {number}")
            orbits: list[Orbits] = []
            for key, value in zip(fields[:half], fields[half + 1 :], strict=True):
                orbits += _parse_field(number, key, value)
        except LabelError as error:
            raise LabelError(f"{text[:200]!r} is not a label such as a_c_216_S_{{Cu+Ge}}: {error}") from None
        return cls.of(number, orbits)


def _count(repeats: int) -> str:
    return str(repeats) if repeats > 1 else ""


@lru_cache(maxsize=4096)
def _renamings(space_group: int, letters: str) -> list[dict[str, str]]:
    """The normalizer's permutations that differ on these letters."""
    distinct = {tuple(each[letter] for letter in letters): each for each in letter_permutations(space_group)}
    return list(distinct.values())


@lru_cache(maxsize=4096)
def _field(orbits: tuple[tuple[Species, int], ...]) -> tuple[str, str]:
    """One letter's value, and the count that follows the letter in its key."""
    parts = []
    for species, repeats in orbits:
        joined = "+".join(species)
        parts.append(f"{repeats}({joined})" if repeats > 1 and len(species) > 1 else _count(repeats) + joined)
    total = sum(repeats for _, repeats in orbits)
    value = ",".join(sorted(parts))
    return (value if total == 1 and len(orbits[0][0]) == 1 else f"{{{value}}}"), _count(total)


def _parse_field(number: int, key: str, value: str) -> list[Orbits]:
    known, named = multiplicities(number), _KEY.fullmatch(key)
    letter = named and (named[1] if named[1] in known else named[1].lower())
    if not named or letter not in known:
        raise LabelError(f"space group {number} has no Wyckoff position {key[:20]!r}")
    expected = int(named[2] or 1)
    parts = [
        _parse_part(part) for part in (value[1:-1] if value[:1] + value[-1:] == "{}" else value).split(",")
    ]
    if sum(repeats for repeats, _ in parts) != expected:
        raise LabelError(f"{key} stands for {expected} orbit(s), which {value[:60]!r} does not have")
    return [Orbits(str(letter), species, repeats) for repeats, species in parts]


def _parse_part(part: str) -> tuple[int, Species]:
    found = _PART.fullmatch(part)
    names = {_NAMES.get(name.upper(), "") for name in (found[2] or found[3]).split("+")} if found else {""}
    if not found or "" in names or names == {VACANCY}:
        raise LabelError(f"{part[:60]!r} does not name elements")
    return int(found[1] or 1), tuple(sorted(names))
