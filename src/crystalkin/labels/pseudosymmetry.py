"""The supergroups that a structure nearly has, when its elements need not be told apart.

For each subcell the structure is folded, and each rotation that the subcell's lattice nearly has is tried
as an operation. Operations that move every site near another are added to the structure's own group, the
closest first. Each group on the way is a candidate parent.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.labels.folding import SiteFinder, fold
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
from crystalkin.labels.subcells import subcell_matrices
from crystalkin.labels.symmetry import OwnSymmetry

_PROBES = 4
"""Sites that are tried first, which rules out most operations cheaply."""


class Operation(NamedTuple):
    misfit: float
    """The shift or strain that it needs, as a share of the limit."""
    rotation: int
    permutation: Permutation
    masks: Masks
    """The elements that then share sites."""


class Supergroup:
    """A group on a folded cell."""

    def __init__(self, folded: ParentCell, group: Group, masks: Masks) -> None:
        self.folded, self.group, self.masks = folded, group, masks
        self.order = len(group.operations) * folded.multiple
        """The number of operations in the child's cell."""
        self.orbits: Integers = np.array([*map(min, zip(*group.operations.values(), strict=True))])

    @cached_property
    def cell(self) -> ParentCell:
        """The metric and the positions, averaged over the group (Grosse-Kunstleve and Adams, Acta Cryst.
        A58, 60, 2002)."""
        folded = self.folded
        rotations = matrices_of(self.group.operations).astype(float)
        turned = rotations @ folded.lattice
        metric = np.einsum("gij,gkj->ik", turned, turned)
        lattice = np.linalg.cholesky(metric)
        lattice *= np.cbrt(abs(np.linalg.det(folded.lattice)) / lattice.diagonal().prod())
        # Each operation's translation is the mean of its offsets. Their circular mean says how to unwrap.
        offsets = folded.positions[list(self.group.operations.values()),] - folded.positions @ rotations
        offsets -= np.angle(np.exp(2j * np.pi * offsets).sum(axis=1, keepdims=True)) / (2 * np.pi)
        offsets -= np.rint(offsets)
        offsets -= offsets.sum(axis=1, keepdims=True) / len(folded.positions)
        moves = (offsets @ np.linalg.inv(rotations)).sum(axis=0) / len(rotations)
        return replace(folded, lattice=lattice, positions=folded.positions + moves, orbits=self.orbits)

    @cached_property
    def entropy(self) -> float:
        """The entropy of mixing in the child's cell: -Σ x ln x over sites, for elements and vacancies."""
        shares = self.cell.averaged(self.folded.child.crystal.occupancies)
        shares = np.append(shares, 1 - shares.sum(axis=1)).clip(1e-12)
        return -float(shares @ np.log(shares)) * self.folded.multiple

    def is_above(self, lower: "Supergroup") -> bool:
        """Whether it has the same masks as another, and a multiple of its operations."""
        return self.masks == lower.masks and self.order > lower.order and self.order % lower.order == 0

    def supersedes(self, lower: "Supergroup") -> bool:
        """Whether a group below it is neither much nearer the child nor much more ordered."""
        share = self.folded.child.settings.intermediate_share
        return (
            self.is_above(lower)
            and lower.cell.distortion > share * self.cell.distortion - 1e-2
            and lower.entropy > share * self.entropy - 1e-3
        )


def supergroups(child: Child, own: OwnSymmetry) -> list[Supergroup]:
    """Those that the atoms bear out, without the intermediate ones that add nothing."""
    found: list[Supergroup] = []
    subcells = (fold(child, *each) for each in subcell_matrices(child.crystal, child.settings))
    for folded in (*subcells, child.cell):
        if folded and folded.shift <= child.settings.max_parent_shift:
            for each in sorted(_FoldedSymmetry(folded, own).candidates(), key=lambda each: -each.order):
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
        held = np.zeros(len(self.folded.positions), dtype=np.int64)
        np.bitwise_or.at(held, self.folded.sites, self.folded.child.crystal.held)
        return held

    @cached_property
    def _bond_lengths(self) -> Floats:
        """Å. The mean distance of each site's atoms from their nearest neighbours."""
        return np.bincount(self.folded.sites, self.folded.child.bonds.shortest) / np.bincount(
            self.folded.sites
        )

    @cached_property
    def _limits(self) -> Floats:
        """Å. How far from another site an operation may leave each site."""
        return np.minimum(
            self.settings.operation_distance * self._bond_lengths, 2 * self.settings.max_parent_shift
        )

    def candidates(self) -> Iterator[Supergroup]:
        """A chain of growing groups for the masks that each one or two operations need, and for all."""
        strains = lattice_rotations(self.folded.lattice, self.settings.max_parent_strain)
        if self.folded.multiple == 1 and len(strains) <= self.own.order:
            return
        base = self._own_group()
        if base is None:
            return
        mixed = join(self._held.tolist())
        if self.folded.multiple > 1:
            yield Supergroup(self.folded, base, mixed)
        operations = self._operations(outside(frozenset(base.operations), tuple(strains)), strains)
        needs, seen, extended = {each.masks for each in operations}, set(), cache(Group.extended)
        pairs = {join(first + second) for first in needs for second in needs}
        for allowed in sorted(pairs | {join(mask for masks in needs for mask in masks)}):
            group, masks = base, mixed
            within = {each for each in needs if meet(each, allowed) == each}
            for each in operations:
                if each.rotation in group.operations or each.masks not in within:
                    continue
                if larger := extended(group, each.rotation, each.permutation):
                    group, masks = larger, join(masks + each.masks)
                    if (key := frozenset(group.operations.items())) not in seen:
                        seen.add(key)
                        yield Supergroup(self.folded, group, masks)

    def _own_group(self) -> Group | None:
        """The child's own operations in the folded cell. None if they do not keep its lattice and sites."""
        folded = self.folded
        group: Group | None = Group.trivial(len(folded.positions))
        if self.own.order == 1:
            return group
        rotations, translations = self.own.generators
        exact = np.linalg.inv(folded.matrix) @ rotations @ folded.matrix
        rotations = np.rint(exact)
        if np.abs(exact - rotations).max() > 1e-6:
            return None
        images, _ = self._finder.nearest(
            folded.positions @ rotations + (translations @ folded.matrix)[:, None]
        )
        for number, sites in zip(numbers_of(rotations.astype(np.int64)), images.tolist(), strict=True):
            group = group.extended(number, tuple(sites)) if group and len(set(sites)) == len(sites) else None
        return group

    def _operations(self, numbers: list[int], strains: dict[int, float]) -> list[Operation]:
        """The operations with these rotations that permute the sites, the closest first."""
        if not numbers:
            return []
        positions, count = self.folded.positions, len(self.folded.positions)
        inverse = np.linalg.inv(self.folded.lattice)
        turned = positions @ matrices_of(numbers)
        rows, translations = self._trials(turned)
        for _ in range(2):  # The translation is refined by the mean offset.
            images, vectors = self._finder.nearest(turned[rows] + translations[:, None])
            means = vectors.sum(axis=1) / count
            translations = translations + means @ inverse
        vectors -= means[:, None]
        distances = np.sqrt(np.einsum("ijk,ijk->ij", vectors, vectors))
        fits = (distances < self._limits).all(axis=1)
        shifts = distances[fits].max(axis=1) / (2 * self.settings.max_parent_shift)
        operations = []
        for row, shift, sites, held in zip(
            rows[fits].tolist(),
            shifts.tolist(),
            images[fits].tolist(),
            (self._held[images[fits]] | self._held).tolist(),
            strict=True,
        ):
            if len(set(sites)) == count:
                misfit = round(max(shift, strains[numbers[row]] / self.settings.max_parent_strain), 4)
                operations.append(Operation(misfit, numbers[row], tuple(sites), join(held)))
        return sorted(operations)

    def _trials(self, turned: Floats) -> tuple[Integers, Floats]:
        """Rows of `turned`, and translations, that may be operations. They put one site, the pivot, on each
        other one. The pivot has short bonds and is of a rare kind, as the centre of a rigid polyhedron is."""
        positions, held, lengths = self.folded.positions, self._held, self._bond_lengths
        alike = (held[:, None] == held).sum(axis=1)
        pivot = int((lengths.round(3) ** 3 * np.sqrt(alike)).argmin())
        most = (1 + self.settings.parent_bond_change) ** 2
        targets = np.flatnonzero((lengths < most * lengths[pivot]) & (lengths * most > lengths[pivot]))
        translations = positions[targets] - turned[:, pivot, None]
        # Rank the translations of each rotation by more and more sites, and keep fewer and fewer.
        trials, kept, probes = self.settings.operation_trials, len(targets), _PROBES
        while kept > trials:
            sites = np.arange(probes) * len(positions) // probes
            images, vectors = self._finder.nearest(turned[:, None, sites] + translations[:, :, None])
            misfits = np.einsum("ijkl,ijkl->ij", vectors, vectors) / probes
            misfits += (held[images] != held[sites]).sum(axis=2) * (self.settings.same_shift**2 / probes)
            kept, probes = max(kept // _PROBES, trials), min(probes * 2, len(positions))
            best = misfits.round(4).argsort(axis=1, kind="stable")[:, :kept]
            translations = translations[np.arange(len(turned))[:, None], best]
        return np.arange(len(turned)).repeat(kept), translations.reshape(-1, 3)
