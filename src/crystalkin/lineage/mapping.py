"""The one routine that lays a structure over another. It finds parents and verifies links."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats, Integers, squared_distances
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.superlattices import superlattices

Flags = NDArray[np.bool_]

_PROBES = 5
_BLOCK = 200_000  # Pairs of sites in one array.


class Limits(NamedTuple):
    shift: float
    strain: float
    volume_ratio: float


class Rules(NamedTuple):
    """Which site of the large cell may lie on which of the small one, and which need a partner."""

    allowed: Flags
    large_required: Flags
    small_required: Flags


@dataclass(frozen=True, eq=False)
class Mapping:
    """`large` lies on a supercell of `small`: x -> x @ matrix + origin, in fractional coordinates."""

    large: PrimitiveCell
    small: PrimitiveCell
    multiple: int
    matrix: Integers
    origin: Floats
    sites: Integers
    """For each site of `large`, its site of `small`, or -1."""
    displacements: Floats
    """From those sites, in Å in the frame of `small`."""
    shift: float
    strain: float

    @property
    def cost(self) -> float:
        """Å. A strain counts as the shift that it causes across a bond."""
        return self.shift + 2 * self.strain

    def within(self, limits: Limits) -> bool:
        return self.shift <= limits.shift and self.strain <= limits.strain

    @cached_property
    def symmetric_origin(self) -> Floats | None:
        """The origin at which each operation of `large` is one of `small`; None if there is none."""
        rotations, shifts = self.large.operations
        if len(rotations) == 1:
            return self.origin
        own_rotations, own_shifts = self.small.operations
        carried = np.linalg.inv(self.matrix) @ rotations @ self.matrix
        equal = np.abs(carried[:, None] - own_rotations).max(axis=(2, 3)) < 1e-6
        if not equal.any(axis=1).all():
            return None
        errors = own_shifts[equal.argmax(axis=1)] - (
            shifts @ self.matrix + self.origin - self.origin @ carried
        )
        errors -= np.rint(errors)
        if ((errors @ self.small.lattice) ** 2).sum(axis=1).max() > self.small.settings.max_shift**2:
            return None
        return self.origin + errors.mean(axis=0)

    @property
    def index(self) -> int | None:
        """The subgroup index, if the group of `large` is a subgroup of that of `small`."""
        if self.symmetric_origin is None:
            return None
        return self.multiple * len(self.small.operations[0]) // len(self.large.operations[0])


def volume_multiples(large: PrimitiveCell, small: PrimitiveCell, limits: Limits) -> range:
    ratio = large.volume / small.volume
    return range(max(math.ceil(ratio / limits.volume_ratio), 1), math.floor(ratio * limits.volume_ratio) + 1)


def best_mapping(
    large: PrimitiveCell, small: PrimitiveCell, multiples: Iterable[int], rules: Rules, limits: Limits
) -> Mapping | None:
    """The closest mapping that makes a subgroup, or else the closest of any."""
    found = [each for multiple in multiples for each in _mappings(large, small, multiple, rules, limits)]
    found.sort(key=lambda mapping: round(mapping.cost, 6))
    return next((mapping for mapping in found if mapping.index), found[0]) if found else None


def _mappings(
    large: PrimitiveCell, small: PrimitiveCell, multiple: int, rules: Rules, limits: Limits
) -> Iterator[Mapping]:
    matrices, strains = superlattices(large, small, multiple, limits.strain)
    if not len(matrices):
        return
    # The most constrained atom is tried on each site that may hold it. The next few reject most trials.
    ranked = np.lexsort((-large.totals.round(2), rules.allowed.sum(axis=1), ~rules.large_required))
    targets = np.flatnonzero(rules.allowed[ranked[0]])
    barred = np.where(rules.allowed, 0, np.inf)
    lattices = np.repeat(np.arange(len(matrices)), len(targets))
    origins = (small.positions[targets] - (large.positions[ranked[0]] @ matrices)[:, None]).reshape(-1, 3)
    probes = ranked[1 : max(rules.large_required.sum(), 1)]
    for count in (_PROBES, 6 * _PROBES):
        if len(origins) * len(large) * len(small) < 3000 or len(probes) < 2 * count:
            break
        chosen = np.concatenate([probes[: count // 2], probes[count // 2 :: len(probes) // count * 2]])
        kept = np.zeros(len(origins), dtype=bool)
        for block in _blocks(len(origins), len(chosen) * len(small)):
            points = large.positions[chosen] @ matrices[lattices[block]] + origins[block, None]
            squared = squared_distances(small.lattice, points, small.positions) + barred[chosen]
            kept[block] = squared.min(axis=2).max(axis=1) <= (2 * limits.shift) ** 2
        lattices, origins = lattices[kept], origins[kept]

    best = math.inf
    for block in _blocks(len(origins), len(large) * len(small)):
        if 2 * strains[lattices[block][0]] > best:  # The rest are strained more than the best costs in all.
            return
        points = large.positions @ matrices[lattices[block]] + origins[block, None]
        moves, sites, displacements = _settle(points, small, barred, rules.large_required, limits.shift)
        lengths = np.sqrt((displacements**2).sum(axis=2))
        paired = lengths <= limits.shift
        for trial in np.flatnonzero((paired | ~rules.large_required).all(axis=1)):
            lattice = lattices[block][trial]
            mapping = Mapping(
                large,
                small,
                multiple,
                matrices[lattice],
                origins[block][trial] + moves[trial],
                np.where(paired[trial], sites[trial], -1),
                displacements[trial],
                float(lengths[trial, paired[trial]].max(initial=0)),
                float(strains[lattice]),
            )
            if mapping.cost < best - 1e-6 and _fills_once(mapping, rules.small_required):
                best = mapping.cost if mapping.index else best
                yield mapping


def _blocks(trials: int, pairs: int) -> Iterator[slice]:
    size = max(_BLOCK // pairs, 1)
    return (slice(start, start + size) for start in range(0, trials, size))


def _settle(
    points: Floats, small: PrimitiveCell, barred: Floats, required: Flags, reach: float
) -> tuple[Floats, Integers, Floats]:
    """Give each point its nearest allowed site, remove the mean shift, and do so again."""
    weights = (required if required.any() else ~required).astype(float)
    weights /= weights.sum()
    moves = np.zeros((len(points), 3))
    for _ in range(2):
        moved = points + moves[:, None]
        squared = squared_distances(small.lattice, moved, small.positions) + barred
        sites = squared.argmin(axis=2)
        offsets = moved - small.positions[sites]
        offsets -= np.rint(offsets)
        mean = weights @ offsets
        moves -= mean
    displacements = (offsets - mean[:, None]) @ small.lattice
    displacements[:, np.isinf(barred).all(axis=1)] = 2 * reach
    return moves, sites, displacements


def _fills_once(mapping: Mapping, required: Flags) -> bool:
    """No site of the supercell holds more than one atom, and each that must be filled is."""
    large, small, multiple = mapping.large, mapping.small, mapping.multiple
    paired = mapping.sites >= 0
    sites = mapping.sites[paired]
    cells = np.rint(large.positions[paired] @ mapping.matrix + mapping.origin - small.positions[sites])
    copies = np.rint(cells @ np.linalg.inv(mapping.matrix) * multiple).astype(np.int64) % multiple
    places, slots = np.unique(copies @ [multiple**2, multiple, 1] * len(small) + sites, return_inverse=True)
    if len(places) < len(sites) and np.bincount(slots, large.totals[paired]).max() > 1.02:
        return False
    return bool((np.bincount(places % len(small), minlength=len(small))[required] == multiple).all())
