"""Rotations as integer matrices on a reduced basis, and the space groups that operations generate.

A rotation W acts on rows, x -> x @ W + t. It is known by its number, so that products can be looked up.
"""

from collections.abc import Iterable
from functools import cache, lru_cache
from operator import itemgetter

import numpy as np

from crystalkin.crystal.lattice import NEIGHBOUR_CELLS, Floats, Integers, triple_products

Permutation = tuple[int, ...]
"""The site to which an operation sends each site."""

_BASE = 15
_DIGITS = _BASE ** np.arange(9)
_LARGEST_ORDER = 48


def numbers_of(rotations: Integers) -> list[int]:
    return ((rotations.reshape(-1, 9) + _BASE // 2) @ _DIGITS).tolist()


def matrices_of(numbers: Iterable[int]) -> Integers:
    return (np.array(list(numbers))[:, None] // _DIGITS % _BASE - _BASE // 2).reshape(-1, 3, 3)


IDENTITY = numbers_of(np.eye(3, dtype=np.int64))[0]


@lru_cache(maxsize=1 << 16)
def _product(first: int, second: int) -> int | None:
    """The first rotation, then the second. None if its entries are too large for a reduced basis."""
    a, b = matrices_of((first, second))
    return numbers_of(a @ b)[0] if np.abs(a @ b).max() <= _BASE // 2 else None


@cache
def _finite_rotations() -> tuple[Integers, Floats]:
    """The numbers of the rotations of order 1, 2, 3, 4 and 6 with entries -1, 0 and 1, with and without
    inversion, and each proper one's Kronecker square. A reduced basis needs no others."""
    rows = np.transpose(np.nonzero(triple_products(*[NEIGHBOUR_CELLS] * 3) == 1))
    matrices = NEIGHBOUR_CELLS[rows]
    matrices = matrices[(np.linalg.matrix_power(matrices, 12) == np.eye(3)).all(axis=(1, 2))]
    squares = np.einsum("nij,nkl->nikjl", matrices, matrices).reshape(len(matrices), 81)
    return np.array([numbers_of(matrices), numbers_of(-matrices)]).T, squares.astype(float)


def lattice_rotations(lattice: Floats, strain: float) -> dict[int, float]:
    """The rotations that this lattice would have after about this much strain, each with its own need.

    With the metric G, tr(G⁻¹ W G Wᵀ) - 3 is 2 Σ ε² for the principal strains ε between the lattice and its
    image. The symmetric lattice lies halfway, and Σ ε² is at most twice the largest ε², as volume is kept.
    """
    numbers, squares = _finite_rotations()
    metric = lattice @ lattice.T
    needs = np.abs(squares @ np.outer(np.linalg.inv(metric), metric).ravel() - 3) / 16
    near = needs < strain**2
    return dict(zip(numbers[near].ravel().tolist(), np.sqrt(needs[near]).repeat(2).tolist(), strict=True))


@lru_cache(maxsize=4096)
def outside(group: frozenset[int], rotations: tuple[int, ...]) -> list[int]:
    """One rotation from each double coset of the group, other than the group itself. Any two of one double
    coset generate the same supergroup with it."""
    members, seen, found = matrices_of(group), set(group), []
    for number in rotations:
        if number not in seen:
            found.append(number)
            seen.update(numbers_of(members[:, None] @ matrices_of([number]) @ members))
    return found


class Group:
    """A space group in its primitive cell: one permutation of the sites for each rotation."""

    def __init__(self, operations: dict[int, Permutation], generators: tuple[tuple[int, Permutation], ...]):
        self.operations, self.generators = operations, generators

    @classmethod
    def trivial(cls, sites: int) -> "Group":
        return cls({IDENTITY: tuple(range(sites))}, ())

    def extended(self, rotation: int, permutation: Permutation) -> "Group | None":
        """The group with one more generator. None if that is infinite, or needs a smaller cell."""
        if rotation in self.operations:
            return self if self.operations[rotation] == permutation else None
        generators = (*self.generators, (rotation, permutation))
        operations = dict(self.operations)
        pending = list(operations.items())
        for first, sites in pending:
            then = itemgetter(*sites) if len(sites) > 1 else tuple
            for second, images in generators:
                product, moved = _product(first, second), then(images)
                if product not in operations:
                    if product is None or len(operations) == _LARGEST_ORDER:
                        return None
                    operations[product] = moved
                    pending.append((product, moved))
                elif operations[product] != moved:
                    return None
        return Group(operations, generators)


def generating(rotations: Integers) -> list[int]:
    """The positions of a few of a point group's rotations that generate it."""
    group, positions = Group.trivial(1), []
    for position, number in enumerate(numbers_of(rotations)):
        if number not in group.operations:
            group = group.extended(number, (0,)) or group
            positions.append(position)
    return positions
