"""Rotations as integer matrices on a reduced basis, and the space groups that operations generate.

A rotation W acts on rows, x -> x @ W + t. It is known by a number, so that products can be looked up.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from operator import itemgetter

import numpy as np

from crystalkin.crystal.lattice import (
    NEIGHBOUR_CELLS,
    Floats,
    Integers,
    inverse,
    triple_products,
)

Permutation = tuple[int, ...]
"""The site to which an operation sends each site."""

_BASE = 63
"""A rotation's number has its nine entries as digits in this base."""
_DIGITS = _BASE ** np.arange(9)
_LARGEST_ORDER = 48


def numbers_of(rotations: Integers) -> list[int]:
    return ((rotations.reshape(-1, 9) + _BASE // 2) @ _DIGITS).tolist()


def matrices_of(numbers: Iterable[int]) -> Integers:
    return (np.array(list(numbers))[:, None] // _DIGITS % _BASE - _BASE // 2).reshape(-1, 3, 3)


_IDENTITY = numbers_of(np.eye(3, dtype=np.int64))[0]


@cache
def _generating_rotations() -> tuple[Integers, Floats]:
    """The numbers of the rotations that are tried, and the Kronecker square of each.

    They have entries -1, 0 and 1, as a reduced basis needs no others, and order 2, 3 or 4, as those generate
    every point group. Of a rotation and its inverse, one is enough.
    """
    proper = NEIGHBOUR_CELLS[np.argwhere(triple_products(*[NEIGHBOUR_CELLS] * 3) == 1)]
    matrices = np.concatenate([proper, -proper]).astype(float)
    squares = matrices @ matrices
    chosen = np.zeros(len(matrices), dtype=bool)
    numbers = np.array(numbers_of(matrices.astype(np.int64)))
    for inverses in squares, squares @ matrices:  # Of a rotation of order 3, and of order 2 or 4.
        finite = (inverses @ matrices == np.eye(3)).all(axis=(1, 2))
        chosen |= finite & (numbers <= numbers_of(inverses.astype(np.int64)))
    chosen &= numbers != _IDENTITY
    return numbers[chosen], np.einsum("nij,nkl->nikjl", matrices[chosen], matrices[chosen]).reshape(-1, 81)


def lattice_rotations(lattice: Floats, strain: float) -> dict[int, float]:
    """Generators that this lattice may have within this strain, each with the least strain that it needs.

    With the metric G, tr(G⁻¹ W G Wᵀ) - 3 is 2 Σ ε² for the principal strains ε between the lattice and its
    image. The symmetric lattice lies halfway, and Σ ε² is at most twice the largest ε², as volume is kept.
    """
    numbers, squares = _generating_rotations()
    metric = lattice @ lattice.T
    needs = np.abs(squares @ (inverse(metric).reshape(9, 1) * metric.ravel()).ravel() - 3) / 16
    near = needs < strain**2
    return dict(zip(numbers[near].tolist(), np.sqrt(needs[near]).tolist(), strict=True))


@lru_cache(maxsize=4096)
def outside(group: frozenset[int], rotations: tuple[int, ...]) -> list[int]:
    """One of these rotations from each double coset of the group, other than the group itself. Any two of
    one double coset generate the same supergroup with it."""
    if len(group) == 1 or group.issuperset(rotations):
        return [number for number in rotations if number not in group]
    members, seen, found = matrices_of(group), set(group), []
    for number, matrix in zip(rotations, matrices_of(rotations), strict=True):
        if number not in seen:
            found.append(number)
            seen.update(numbers_of((members @ matrix)[:, None] @ members))
    return found


@lru_cache(maxsize=1 << 13)
def _entries(number: int) -> list[int]:
    return [number // digit % _BASE - _BASE // 2 for digit in _DIGITS.tolist()]


@lru_cache(maxsize=1 << 16)
def _product(first: int, second: int) -> int | None:
    """The first rotation, then the second. None if that has infinite order."""
    a, b, c, d, e, f, g, h, i = _entries(first)
    r, s, t, u, v, w, x, y, z = _entries(second)
    a, b, c = a * r + b * u + c * x, a * s + b * v + c * y, a * t + b * w + c * z
    d, e, f = d * r + e * u + f * x, d * s + e * v + f * y, d * t + e * w + f * z
    g, h, i = g * r + h * u + i * x, g * s + h * v + i * y, g * t + h * w + i * z
    # A proper rotation of finite order has the trace of its inverse. A trace of 3 is the identity or a shear.
    sign = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    trace = sign * (a + e + i)
    if not -1 <= trace <= 3 or trace != a * e - b * d + a * i - c * g + e * i - f * h:
        return None
    if trace == 3 and (b or c or d or f or g or h):
        return None
    number = 0
    for entry in i, h, g, f, e, d, c, b, a:
        number = number * _BASE + entry + _BASE // 2
    return number


class Group:
    """A space group in its primitive cell: one permutation of the sites for each rotation."""

    def __init__(self, operations: dict[int, Permutation], generators: dict[int, Permutation]) -> None:
        self.operations, self.generators = operations, generators
        """The identity is the first operation."""

    @classmethod
    def generated(cls, generators: dict[int, Permutation], sites: int) -> "Group | None":
        """None if the group is infinite, or has two operations of one rotation and so a smaller cell."""
        return cls({_IDENTITY: tuple(range(sites))}, {}).extended(generators)

    def extended(self, added: dict[int, Permutation]) -> "Group | None":
        """With more generators; None as for `generated`."""
        operations, generators = dict(self.operations), added | self.generators
        new, every = list(added.items()), list(generators.items())
        pending = [(*operation, new) for operation in operations.items()]
        for first, sites, factors in pending:
            after = itemgetter(*sites) if len(sites) > 1 else tuple
            for second, images in factors:
                product, moved = _product(first, second), after(images)
                if product is None:
                    return None
                if product not in operations:
                    if len(operations) == _LARGEST_ORDER:
                        return None
                    operations[product] = moved
                    pending.append((product, moved, every))
                elif operations[product] != moved:
                    return None
        return Group(operations, generators)


def generating(rotations: Integers) -> list[int]:
    """The positions of a few of a point group's rotations that generate it."""
    positions, group = [], Group({_IDENTITY: (0,)}, {})
    for position, number in reversed(list(enumerate(numbers_of(rotations)))):
        if number not in group.operations:
            positions.append(position)
            group = group.extended({number: (0,)}) or group
    return positions
