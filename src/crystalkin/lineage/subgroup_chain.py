"""The chain of maximal subgroups from a parent's space group to its child's, as in a Bärnighausen tree.

By Hermann's theorem (International Tables A1) there is one group between the two that has the parent's
lattice and the child's point group. Above it the steps are translationengleiche, and are those of a chain of
point groups. Below it they are klassengleiche, and are those of a chain of lattices that the child's point
group maps onto themselves. Both chains are built upwards, each time to a smallest supergroup, which makes
every step maximal. No subgroups are enumerated, so the time depends on the cell's multiple and not the index.

A lattice here is an integer matrix whose rows are its basis, in the parent's primitive cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Literal, NamedTuple

import moyopy
import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, reduce_basis
from crystalkin.labels.groups import symbol, without_hand
from crystalkin.lineage.mapping import Mapping


@dataclass(frozen=True)
class SubgroupStep:
    space_group: int
    """The subgroup that the step arrives at."""
    symbol: str
    kind: Literal["t", "k", "i"]
    """t keeps the lattice, k keeps the point group, and i is a k step to a group of the same type."""
    index: int


class _Group(NamedTuple):
    """A group between the child's and the parent's."""

    number: int
    rotations: int
    """The order of its point group."""
    multiple: int
    """The parent's primitive cells in its own."""


def chain_of(mapping: Mapping) -> list[SubgroupStep]:
    """From the parent down. It is empty if the groups are equal, or if neither holds the other.

    There are often several chains. This one leads through the highest-numbered of the smallest supergroups.
    """
    if (mapping.index or 1) == 1:
        return []
    frame = np.linalg.inv(mapping.matrix) @ mapping.child.lattice
    rotations, shifts = mapping.child.operations
    rotations = np.rint(np.linalg.inv(mapping.matrix) @ rotations @ mapping.matrix).astype(np.int64)
    groups = [
        *_finer_lattices(rotations, shifts @ mapping.matrix, mapping.matrix, frame),
        *_larger_point_groups(rotations, *mapping.parent.operations, frame),
    ]
    return [_step(upper, lower) for upper, lower in pairwise(reversed(groups))]


def _step(upper: _Group, lower: _Group) -> SubgroupStep:
    name = lower.number, symbol(lower.number)
    if upper.multiple == lower.multiple:
        return SubgroupStep(*name, "t", upper.rotations // lower.rotations)
    isomorphic = without_hand(upper.number) == without_hand(lower.number)
    return SubgroupStep(*name, "i" if isomorphic else "k", lower.multiple // upper.multiple)


def _identify(rotations: Integers, shifts: Floats, lattice: Integers, frame: Floats) -> _Group:
    """The group of these operations with this lattice. `frame` is the parent's cell in Å, for the hand."""
    # The child's cell is strained, and moyopy needs one that the group maps onto itself.
    turned = rotations @ frame
    frame = np.linalg.cholesky((turned @ turned.transpose(0, 2, 1)).mean(axis=0)) * np.sign(
        np.linalg.det(frame)
    )
    basis = reduce_basis(lattice @ frame) @ lattice
    inverse = np.linalg.inv(basis)
    columns = np.rint(basis @ rotations @ inverse).astype(int).transpose(0, 2, 1)
    found = moyopy.SpaceGroup(
        columns.tolist(), (shifts @ inverse % 1).tolist(), basis=(basis @ frame).tolist(), epsilon=1e-3
    )
    return _Group(found.number, len(rotations), round(abs(np.linalg.det(lattice))))


def _finer_lattices(
    rotations: Integers, shifts: Floats, lattice: Integers, frame: Floats
) -> Iterator[_Group]:
    """The child's group, then each klassengleiche supergroup up to the one with the parent's lattice."""
    lattice = _hermite_form(lattice)
    yield (group := _identify(rotations, shifts, lattice, frame))
    while group.multiple > 1:
        # A minimal step adds translations of one prime order, and any one of them generates it.
        prime = next(n for n in range(2, group.multiple + 1) if group.multiple % n == 0)
        cosets = np.array(list(product(*map(range, lattice.diagonal())))[1:])
        coordinates = prime * cosets @ np.linalg.inv(lattice)
        added = cosets[(np.abs(coordinates - np.rint(coordinates)) < 1e-6).all(axis=1)]
        spans = (_hermite_form(np.concatenate([lattice, vector @ rotations])) for vector in added)
        distinct = {span.tobytes(): span for span in spans}.values()
        coarsest = max(span.diagonal().prod() for span in distinct)
        choices = [
            (_identify(rotations, shifts, span, frame), span)
            for span in distinct
            if span.diagonal().prod() == coarsest
        ]
        group, lattice = max(choices, key=lambda choice: choice[0].number)
        yield group


def _larger_point_groups(
    kept: Integers, rotations: Integers, shifts: Floats, frame: Floats
) -> Iterator[_Group]:
    """Each translationengleiche supergroup, from the rotations `kept` up to all of the parent's."""
    place = {rotation.tobytes(): n for n, rotation in enumerate(np.ascontiguousarray(rotations, np.int64))}
    products = np.array([[place[(a @ b).tobytes()] for b in rotations] for a in rotations])

    def generated(members: list[int]) -> tuple[int, ...]:
        while len(closed := np.unique(products[np.ix_(members, members)]).tolist()) > len(members):
            members = closed
        return tuple(closed)

    members = [place[rotation.tobytes()] for rotation in kept]
    while len(members) < len(rotations):
        larger = sorted({generated([*members, n]) for n in range(len(rotations)) if n not in members})
        smallest = min(map(len, larger))
        choices = [
            (_identify(rotations[each], shifts[each], np.eye(3, dtype=np.int64), frame), each)
            for each in map(list, larger)
            if len(each) == smallest
        ]
        group, members = max(choices, key=lambda choice: choice[0].number)
        yield group


def _hermite_form(vectors: Integers) -> Integers:
    """The one upper triangular basis of the lattice that the rows generate, by Euclid's algorithm."""
    rows, basis = vectors.copy(), np.zeros((3, 3), dtype=np.int64)
    for column in range(3):
        while len(nonzero := np.flatnonzero(rows[:, column])) > 1:
            pivot = nonzero[np.abs(rows[nonzero, column]).argmin()]
            others = nonzero[nonzero != pivot]
            rows[others] -= np.outer(rows[others, column] // rows[pivot, column], rows[pivot])
        basis[column] = rows[nonzero[0]] * np.sign(rows[nonzero[0], column])
        basis[:column] -= np.outer(basis[:column, column] // basis[column, column], basis[column])
        rows[nonzero[0]] = 0
    return basis
