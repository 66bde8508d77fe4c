"""The supergroups that a structure nearly has, when its elements need not be told apart.

For each subcell the structure is folded, and each rotation that the subcell's lattice nearly has is tried
as an operation. Operations that move every site near another are added to the structure's own group, the
closest first. Each group on the way is a candidate parent.
"""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.crystal.neighbours import SiteFinder
from crystalkin.labels.folding import foldings
from crystalkin.labels.masks import Masks, join, meet
from crystalkin.labels.parent_cell import Child, ParentCell
from crystalkin.labels.point_groups import (
    Group,
    Permutation,
    lattice_rotations,
    matrices_of,
    numbers_of,
    outside,
)
from crystalkin.labels.supergroup import GroupKey, Supergroup
from crystalkin.labels.symmetry import OwnSymmetry


class Operation(NamedTuple):
    misfit: float
    """The shift or strain that it needs, as a share of the limit."""
    rotation: int
    permutation: Permutation
    masks: Masks
    """The elements that then share sites."""
    loose: int
    """The elements, as bits, of the sites of which it moves some into empty space; 0 if there are none."""


def supergroups(child: Child, own: OwnSymmetry, known: Mapping[GroupKey, ParentCell]) -> list[Supergroup]:
    """Those that the atoms bear out, without the intermediate ones that add nothing. A group whose cell is
    known already is not symmetrised again."""
    found: list[Supergroup] = []
    for folded in (*foldings(child), child.cell):
        if not found or len(folded.positions) <= child.settings.large_cell:
            for each in sorted(_FoldedSymmetry(folded, own).candidates(), key=lambda each: -each.order):
                if each.key in known:
                    each.cell = known[each.key]
                if not any(higher.supersedes(each) for higher in found) and each.cell.borne_out:
                    found.append(each)
    return found


class _FoldedSymmetry:
    """The operations that one folded cell has or nearly has."""

    def __init__(self, folded: ParentCell, own: OwnSymmetry) -> None:
        self.folded, self.own, self.settings = folded, own, folded.child.settings

    @cached_property
    def _finder(self) -> SiteFinder:
        return SiteFinder(self.folded.lattice, self.folded.positions, self._limits.max())

    @cached_property
    def _held(self) -> Integers:
        """Each site's elements, as bits."""
        held = np.zeros(len(self.folded.positions), dtype=np.int64)
        np.bitwise_or.at(held, self.folded.sites, self.folded.child.held)
        return held

    @cached_property
    def _bond_lengths(self) -> Floats:
        """Å. The mean distance of each site's atoms from their nearest neighbours."""
        sites = self.folded.sites
        return np.bincount(sites, self.folded.child.bonds.shortest) / np.bincount(sites)

    @cached_property
    def _limits(self) -> Floats:
        """Å. How far from another site an operation may leave each site."""
        settings = self.settings
        return np.minimum(settings.operation_distance * self._bond_lengths, 2 * settings.max_parent_shift)

    def candidates(self) -> Iterator[Supergroup]:
        folded = self.folded
        strains = lattice_rotations(folded.lattice, self.settings.max_parent_strain)
        if folded.multiple == 1 and self.own.rotations.issuperset(strains):
            return
        group = self._own_group()
        if group is None:
            return
        shift = folded.shift / self.settings.max_parent_shift if folded.multiple > 1 else 0
        base = Supergroup(folded, group, join(self._held.tolist()), shift)
        if folded.multiple > 1:
            yield base
        operations = self._operations(outside(frozenset(group.operations), tuple(strains)), strains)
        whole = [each for each in operations if not each.loose]
        for chain in _chains(base, whole):
            yield from chain
        for elements in sorted({each.loose for each in operations} - {0}):
            yield from self._with_vacancies(base, elements, operations)

    def _with_vacancies(
        self, base: Supergroup, elements: int, operations: list[Operation]
    ) -> Iterator[Supergroup]:
        """Take the symmetry of the sites that do not hold these elements, and fold the others into it."""
        is_loose = (self._held == elements).tolist()
        if all(is_loose):
            return
        loose = np.flatnonzero(is_loose)

        def of_the_rest(permutation: Permutation) -> Permutation:
            return tuple([site if is_loose[site] else image for site, image in enumerate(permutation)])

        generators = {number: of_the_rest(each) for number, each in base.group.generators.items()}
        group = Group.generated(generators, len(is_loose))
        rest = [
            each._replace(permutation=of_the_rest(each.permutation))
            for each in operations
            if each.loose in (0, elements)
            and not any(mask & elements for mask in each.masks if mask != elements)
        ]
        rest = [each for each in rest if len(set(each.permutation)) == len(is_loose)]
        needed = {each.rotation for each in rest if each.loose}
        radius = float(self._limits[loose].min())
        for chain in _chains(Supergroup(self.folded, group, base.masks, base.misfit), rest) if group else ():
            tried = (each for each in reversed(chain) if not needed.isdisjoint(each.group.generators))
            if highest := next(filter(None, (each.with_vacant_sites(loose, radius) for each in tried)), None):
                yield highest

    def _own_group(self) -> Group | None:
        """The child's own operations in the folded cell. None if they do not keep its lattice and sites."""
        folded = self.folded
        if self.own.order == 1:
            return Group.generated({}, len(folded.positions))
        rotations, translations = self.own.generators
        exact = folded.matrix_inverse @ rotations @ folded.matrix
        rotations = np.rint(exact)
        if np.abs(exact - rotations).max() > 1e-6:
            return None
        moved = folded.positions @ rotations + (translations @ folded.matrix)[:, None]
        permutations = map(tuple, self._finder.nearest(moved)[0].tolist())
        generators = dict(zip(numbers_of(rotations.astype(np.int64)), permutations, strict=True))
        return Group.generated(generators, len(folded.positions))

    def _operations(self, numbers: list[int], strains: dict[int, float]) -> list[Operation]:
        """The operations with these rotations that permute the sites, or all but a few of one kind. The
        closest come first."""
        if not numbers:
            return []
        settings, held, count = self.settings, self._held, len(self._held)
        turned = self.folded.positions @ matrices_of(numbers)
        translations = self._trials(turned)
        images, vectors = self._finder.nearest(
            (turned[:, None] + translations[:, :, None]).reshape(-1, count, 3)
        )
        # The translation is refined by the mean offset of the sites that land near one.
        near = np.einsum("ijk,ijk->ij", vectors, vectors) < self._limits**2
        vectors -= (near[:, None] @ vectors) / near.sum(axis=1)[:, None, None]
        distances = np.sqrt(np.einsum("ijk,ijk->ij", vectors, vectors))
        near = distances < self._limits
        rows = (count >= (1 - settings.vacant_share) * (2 * count - near.sum(axis=1))).nonzero()[0]
        near, images = near[rows], images[rows]
        shifts = (distances[rows] * near).max(axis=1) / (2 * settings.max_parent_shift)
        strays = np.bitwise_or.reduce(held * ~near, axis=1)
        operations, kinds, joined = [], {0, *held.tolist()}, cache(join)
        pairs = (held[images] * near | held).tolist()
        for row, shift, loose, sites, shared in zip(
            rows.tolist(), shifts.tolist(), strays.tolist(), images.tolist(), pairs, strict=True
        ):
            rotation = numbers[row // translations.shape[1]]
            misfit = round(max(shift, strains[rotation] / settings.max_parent_strain), 4)
            if (loose in kinds and misfit < settings.vacancy_misfit) if loose else len(set(sites)) == count:
                operations.append(Operation(misfit, rotation, tuple(sites), joined(frozenset(shared)), loose))
        return sorted(operations)

    def _trials(self, turned: Floats) -> Floats:
        """For each rotated copy of the sites, the translations to try. They put one site, the pivot, on each
        other one. The pivot has short bonds and is of a rare kind, as the centre of a rigid polyhedron is;
        but not so rare that its sites may be partly vacant in a parent."""
        positions, held, lengths = self.folded.positions, self._held, self._bond_lengths
        alike = (held[:, None] == held).sum(axis=1)
        sparse = alike < self.settings.vacant_share * len(held)
        pivot = int(np.lexsort((lengths.round(3) ** 3 * np.sqrt(alike), sparse))[0])
        most = (1 + self.settings.parent_bond_change) ** 2
        targets = ((lengths < most * lengths[pivot]) & (lengths * most > lengths[pivot])).nonzero()[0]
        translations = positions[targets] - turned[:, pivot, None]
        # Rank the translations of each rotation by more and more sites, and keep fewer and fewer.
        trials = self.settings.operation_trials
        kept, probes = len(targets), min(trials, len(positions))
        while kept > trials:
            sites = np.arange(probes) * len(positions) // probes
            images, vectors = self._finder.nearest(turned[:, None, sites] + translations[:, :, None])
            misfits = np.einsum("ijkl,ijkl->ij", vectors, vectors)
            misfits += (held[images] != held[sites]).sum(axis=2) * self.settings.same_shift**2  # For ties.
            kept, probes = max(kept // max(trials, 2), trials), min(probes * 2, len(positions))
            best = misfits.round(4).argsort(axis=1, kind="stable")[:, :kept]
            translations = translations[np.arange(len(turned))[:, None], best]
        return translations


def _chains(base: Supergroup, operations: list[Operation]) -> Iterator[list[Supergroup]]:
    """A chain of growing groups for the masks that each one or two operations need, and for all of them.
    No group is given twice."""
    needs = {each.masks for each in operations}
    unions = {join(first + second) for first in needs for second in needs if first <= second}
    unions.add(join(mask for masks in needs for mask in masks))
    steps: dict[tuple[Supergroup, int], Supergroup | None] = {}
    known: dict[frozenset[tuple[int, Permutation]], Supergroup] = {}
    for allowed in sorted(unions):
        within = {each for each in needs if meet(each, allowed) == each}
        current, chain = base, []
        for position, (misfit, rotation, permutation, masks, _) in enumerate(operations):
            if rotation in current.group.operations or masks not in within:
                continue
            if (current, position) not in steps:
                steps[current, position] = None
                if group := current.group.extended({rotation: permutation}):
                    key = frozenset(group.operations.items())
                    if key not in known:
                        mixed = join(current.masks + masks)
                        known[key] = Supergroup(base.folded, group, mixed, max(misfit, current.misfit))
                        chain.append(known[key])
                    steps[current, position] = known[key]
            current = steps[current, position] or current
        yield chain
