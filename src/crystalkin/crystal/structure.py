"""The crystal structure value."""

import math
import struct
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import sub

import numpy as np

from crystalkin.crystal.elements import ELECTRONEGATIVITY, SYMBOLS
from crystalkin.crystal.lattice import Floats, Integers, inverse, reduce_basis

VACANCY_THRESHOLD = 0.01 - 1e-9
"""The missing occupancy from which a site counts as partly empty. The label format fixes it."""

_HEADER = struct.Struct("<IBB")
_NUMBERS = {symbol: number for number, symbol in enumerate(SYMBOLS, start=1)}


@dataclass(frozen=True, eq=False)
class Crystal:
    """Every site of one unit cell. A mixed site is one position; a split site is several."""

    lattice: Floats
    """Basis vectors as rows, in Å."""
    positions: Floats
    """Fractional coordinates, one row a site."""
    elements: tuple[str, ...]
    """The elements present, in alphabetical order."""
    occupancies: Floats
    """One row a site, one column an element. A row sums to more than 0 and at most 1."""
    unlocated_hydrogen: bool = False
    """The compound holds hydrogen that has no site here."""
    hydrogen_inferred: bool = False
    """The entry does not mention that hydrogen: its name or its bond valences show it."""

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def amounts(self) -> list[float]:
        """The atoms of each element in the cell."""
        return self.occupancies.sum(axis=0).tolist()

    @cached_property
    def fractions(self) -> dict[str, float]:
        """Each element's share of the atoms."""
        total = sum(self.amounts)
        return {element: amount / total for element, amount in zip(self.elements, self.amounts, strict=True)}

    @cached_property
    def composition(self) -> dict[str, float]:
        """Atoms per formula unit, the least electronegative first. It does not depend on the cell."""
        amounts, whole = self.amounts, list(map(round, self.amounts))
        if all(whole) and max(map(abs, map(sub, amounts, whole))) < 5e-7:
            units = math.gcd(*whole)
            per_unit: list[float] = [each // units for each in whole]
        else:
            units = math.gcd(*Counter(map(bytes, self.occupancies.round(6))).values())
            rounded = (round(amount / units, 6) for amount in amounts)
            per_unit = [int(each) if each.is_integer() else each for each in rounded]
        pairs = zip(self.elements, per_unit, strict=True)
        return dict(sorted(pairs, key=lambda pair: ELECTRONEGATIVITY[pair[0]]))

    @property
    def formula(self) -> str:
        return formula_of(self.composition)

    @property
    def chemical_system(self) -> str:
        """Such as `Cu-Ge-S`. Unlocated hydrogen counts."""
        return system_of([*self.elements, "H"] if self.unlocated_hydrogen else self.elements)

    @property
    def held(self) -> Integers:
        """Each site's elements, as one bit for each column of the occupancies."""
        return (self.occupancies > 0) @ (1 << np.arange(len(self.elements)))

    @cached_property
    def ordered(self) -> bool:
        """No site is mixed or partly empty."""
        pure = np.count_nonzero(self.occupancies) == len(self)
        return bool(pure and 1 - self.occupancies.sum(axis=1).min() < VACANCY_THRESHOLD)

    def reduced(self) -> "Crystal":
        """The same cell in a shortest basis."""
        matrix = reduce_basis(self.lattice)
        return replace(self, lattice=matrix @ self.lattice, positions=self.positions @ inverse(matrix))

    def to_bytes(self) -> bytes:
        """The stored form: site count, element count, two bits on hydrogen, atomic numbers, then the
        lattice, positions and occupancies as little-endian doubles."""
        arrays = self.lattice, self.positions, self.occupancies
        numbers = b"".join([np.asarray(each, "<f8").tobytes() for each in arrays])
        hydrogen = self.unlocated_hydrogen + 2 * self.hydrogen_inferred
        header = _HEADER.pack(len(self), len(self.elements), hydrogen)
        return header + bytes(map(_NUMBERS.__getitem__, self.elements)) + numbers

    @classmethod
    def from_bytes(cls, data: bytes) -> "Crystal":
        sites, count, hydrogen = _HEADER.unpack_from(data)
        start = _HEADER.size + count
        elements = tuple(SYMBOLS[number - 1] for number in data[_HEADER.size : start])
        numbers = np.frombuffer(data, "<f8", offset=start).astype(np.float64)
        lattice, positions, occupancies = numbers[:9], numbers[9 : 9 + 3 * sites], numbers[9 + 3 * sites :]
        return cls(
            lattice.reshape(3, 3),
            positions.reshape(-1, 3),
            elements,
            occupancies.reshape(sites, -1),
            bool(hydrogen & 1),
            bool(hydrogen & 2),
        )


def formula_of(composition: Mapping[str, float]) -> str:
    """Such as `TaCr2O6`: the least electronegative element first, and amounts to three decimals."""
    parts = []
    for element in sorted(composition, key=lambda e: (ELECTRONEGATIVITY[e], e)):
        amount = round(composition[element], 3) or composition[element]
        parts.append(element if amount == 1 else element + f"{amount:f}".rstrip("0").rstrip("."))
    return "".join(parts)


def system_of(elements: Iterable[str]) -> str:
    return "-".join(sorted(set(elements)))


def composition_distance(first: Mapping[str, float], second: Mapping[str, float]) -> float:
    """Half the sum of the differences between two sets of atom fractions: 0 if equal, 1 if disjoint."""
    return sum(abs(first.get(e, 0.0) - second.get(e, 0.0)) for e in sorted({*first, *second})) / 2
