"""Put a child's atoms on a parent's sites, for many superlattices and origins at once."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalkin.crystal.lattice import Floats, Integers, squared_distances
from crystalkin.crystal.neighbours import SiteFinder
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.mapping import Limits, Mapping
from crystalkin.lineage.site_rules import SiteRule, census_of

_BLOCK = 40_000
"""Pairs of sites in one array. A larger one does not fit in the processor's cache."""
_FEW = 8000
"""So many pairs take as long as the calls that a probe makes."""


class _Probe(NamedTuple):
    """A sample of the child's atoms of one kind, and the parent's sites that may hold them."""

    atoms: Floats
    allowed: NDArray[np.bool_]
    mean_square: float
    """Å². The most that the atoms of this and all earlier probes may have moved, on average."""


class Trials:
    """A trial is a superlattice and an origin. The origin puts the child's most constrained atom on a site
    that may hold it."""

    def __init__(self, child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule, limits: Limits) -> None:
        self.child, self.parent, self.rule, self.limits = child, parent, rule, limits
        self.required = np.array([kind.filling >= rule.placed for kind, _ in child.kinds])[child.kind_numbers]
        self.allowed = census_of(child, parent, rule).allowed[child.kind_numbers][:, parent.kind_numbers]
        choices = self.allowed.sum(axis=1)
        self.homeless = choices == 0
        if not self.required.any():
            self.required = ~self.homeless
        ranked = np.lexsort((-child.totals.round(2), choices, ~self.required))
        self.ranked = ranked[: max(self.required.sum(), 1)]
        self.targets = parent.positions[self.allowed[self.ranked[0]]]
        self.mean_square = min(limits.shift, child.settings.max_mean_shift) ** 2

    def blocks(self, matrices: Integers) -> Iterator[tuple[Integers, Floats]]:
        """Trials in the order of their matrices, as the number of each one's matrix, and its origin."""
        child, count = self.child, len(self.targets)
        matrices = matrices.astype(float)
        anchors = child.positions[self.ranked[0]] @ matrices
        for trials in _pieces(np.arange(len(matrices) * count), child.settings.probe_atoms**2):
            lattices = trials // count
            lattices, origins = self._probed(
                matrices, lattices, self.targets[trials % count] - anchors[lattices]
            )
            for piece in _pieces(np.arange(len(lattices)), len(child) * len(self.parent)):
                yield lattices[piece], origins[piece]

    @cached_property
    def barred(self) -> Floats:
        return np.where(self.allowed, 0, np.inf)

    @cached_property
    def _probes(self) -> list[_Probe]:
        """Each kind in turn, the most constrained first; the anchor's in samples that grow."""
        child, rest = self.child, self.ranked[1:]
        kinds, few = child.kind_numbers[rest], child.settings.probe_atoms
        probes, covered = list[_Probe](), 1
        for kind in dict.fromkeys(kinds.tolist()):
            atoms = rest[kinds == kind]
            covered += len(atoms)
            # One kind may have all of the displacement that the mean over all atoms allows.
            mean_square = min(self.limits.shift**2, 2 * self.mean_square * len(self.ranked) / covered)
            sample = child.positions[atoms[_scattered(len(atoms))[: few**3]]]
            parts = [sample] if probes else [sample[:few], sample[few : few**2], sample[few**2 :]]
            probes += [_Probe(part, self.allowed[atoms[0]], mean_square) for part in parts if len(part)]
        return probes

    def _finder(self, allowed: NDArray[np.bool_]) -> SiteFinder:
        parent, reach = self.parent, 2 * self.limits.shift
        if (key := ("finder", allowed.tobytes(), reach)) not in parent.derived:
            parent.derived[key] = SiteFinder(parent.lattice, parent.positions[allowed], reach)
        return parent.derived[key]

    def _probed(self, matrices: Integers, lattices: Integers, origins: Floats) -> tuple[Integers, Floats]:
        """Drop the trials that a few atoms rule out, and correct the origins of the others."""
        pairs = len(self.child) * len(self.parent)
        moves = np.zeros((len(lattices), 1, 3))  # Å, from each atom so far to its site. The anchor is first.
        for probe in self._probes if len(lattices) * pairs > _FEW else ():
            points = probe.atoms @ matrices[lattices] + origins[:, None]
            moves = np.concatenate([moves, self._finder(probe.allowed).nearest(points)[1]], axis=1)
            weights = np.full(moves.shape[1], 1 / moves.shape[1])
            mean = weights @ moves
            moves -= mean[:, None]
            squares = np.einsum("ijk,ijk->ij", moves, moves)
            kept = (squares @ weights <= probe.mean_square) & (
                squares.max(axis=1) <= 2 * self.limits.shift**2
            )
            lattices, origins, moves = (
                lattices[kept],
                origins[kept] + mean[kept] @ self.parent.inverse,
                moves[kept],
            )
            if len(lattices) * pairs <= _FEW:
                break
        return lattices, origins

    def settled(
        self, matrices: Integers, strains: Floats, multiples: Integers, lattices: Integers, origins: Floats
    ) -> Iterator[tuple[float, Mapping]]:
        """The trials that keep the limits, with their costs, closest first. Between two that are equally
        close, the occupancies decide."""
        child, parent = self.child, self.parent
        weights = self.required / self.required.sum()
        placed = child.positions @ matrices[lattices]
        for leeway in (2, 1):  # The first assignment is still biased by the shift of the anchoring atom.
            moves, sites, squares = self._nearest(placed + origins[:, None], weights)
            squares[:, self.homeless] = 4 * self.limits.shift**2
            kept = squares @ weights <= leeway * self.mean_square
            placed, lattices, origins = placed[kept], lattices[kept], (origins + moves)[kept]
            if not len(lattices):
                return
        sites, squares = sites[kept], squares[kept]
        paired = squares <= self.limits.shift**2
        shifts = np.sqrt(np.where(paired, squares, 0).max(axis=1))
        costs = shifts + 2 * strains[lattices]
        if child.crystal.elements == parent.crystal.elements and not parent.crystal.ordered:
            costs += np.abs(parent.crystal.occupancies[sites] - child.crystal.occupancies).mean(axis=1).sum(1)
        within = np.flatnonzero((paired | ~self.required).all(axis=1))
        for trial in within[np.argsort(costs[within].round(6), kind="stable")]:
            offsets = placed[trial] + origins[trial] - parent.positions[sites[trial]]
            lattice = lattices[trial]
            mapping = Mapping(
                child,
                parent,
                self.rule,
                int(multiples[lattice]),
                matrices[lattice],
                origins[trial],
                np.where(paired[trial], sites[trial], -1),
                (offsets - np.rint(offsets)) @ parent.lattice,
                float(shifts[trial]),
                float(strains[lattice]),
            )
            yield costs[trial], mapping

    def _nearest(self, points: Floats, weights: Floats) -> tuple[Floats, Integers, Floats]:
        """Give each atom its nearest allowed site. Returns the move that cancels the mean displacement, the
        sites, and the squared displacements after that move."""
        parent = self.parent
        sites = (squared_distances(parent.lattice, points, parent.positions) + self.barred).argmin(axis=2)
        offsets = points - parent.positions[sites]
        offsets -= np.rint(offsets)
        mean = weights @ offsets
        vectors = (offsets - mean[:, None]) @ parent.lattice
        return -mean, sites, np.einsum("ijk,ijk->ij", vectors, vectors)


@lru_cache(maxsize=1024)
def _scattered(count: int) -> Integers:
    """An order of which every start is spread evenly over the whole, by steps of the golden ratio."""
    return (np.arange(count) * 0.618034 % 1).argsort()


def _pieces(trials: Integers, pairs: int) -> Iterator[Integers]:
    size = max(_BLOCK // pairs, 1)
    return (trials[start : start + size] for start in range(0, len(trials), size))
