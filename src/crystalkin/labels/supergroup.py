"""A candidate parent: a space group that acts on a folded cell."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cached_property
from math import log

import numpy as np

from crystalkin.crystal.lattice import Floats, Integers, volume
from crystalkin.crystal.neighbours import SiteFinder
from crystalkin.labels.folding import clusters
from crystalkin.labels.masks import Masks
from crystalkin.labels.parent_cell import ParentCell
from crystalkin.labels.point_groups import Group, matrices_of, numbers_of

GroupKey = tuple[int, tuple[int, ...], tuple[int, ...]]


def group_key(order: int, orbits: list[int], sites: list[int]) -> GroupKey:
    """Tells one child's supergroups apart, given each atom's orbit and site, however those are numbered."""
    return order, _first_alike(orbits), _first_alike(sites)


def _first_alike(values: list[int]) -> tuple[int, ...]:
    first: dict[int, int] = {}
    return tuple([first.setdefault(value, position) for position, value in enumerate(values)])


class Supergroup:
    """With the masks that it needs."""

    def __init__(self, folded: ParentCell, group: Group, masks: Masks, misfit: float) -> None:
        self.folded, self.group, self.masks = folded, group, masks
        self.misfit = misfit
        """What its operations need of shift or strain, as a share of the limit. The distortion is no less."""
        self.order = len(group.operations) * folded.multiple
        """The number of operations in the child's cell."""

    @cached_property
    def orbits(self) -> list[int]:
        """For each site, the first of its orbit."""
        return list(map(min, zip(*self.group.operations.values(), strict=True)))

    @cached_property
    def key(self) -> GroupKey:
        orbits, sites = self.orbits, self.folded.sites.tolist()
        return group_key(self.order, [orbits[site] for site in sites], sites)

    @cached_property
    def cell(self) -> ParentCell:
        """The metric and the positions, each averaged over its images under the group."""
        folded = self.folded
        rotations = matrices_of(self.group.operations).astype(float)
        turned = rotations @ folded.lattice
        lattice = np.linalg.cholesky(np.einsum("gij,gkj->ik", turned, turned))
        lattice *= (volume(folded.lattice) / (lattice[0, 0] * lattice[1, 1] * lattice[2, 2])) ** (1 / 3)
        images = folded.positions[np.array(list(self.group.operations.values()))]
        _, offsets = _translations(images - folded.positions @ rotations)
        moves = (offsets @ np.linalg.inv(rotations)).sum(axis=0) / len(rotations)
        positions, orbits = folded.positions + moves, np.array(self.orbits)
        return ParentCell(
            folded.child,
            lattice,
            positions,
            folded.matrix,
            folded.origin,
            folded.sites,
            orbits,
            folded.multiple,
        )

    @cached_property
    def entropy(self) -> float:
        """The entropy of mixing in the child's cell: -Σ x ln x over sites, for elements and vacancies."""
        orbits, amounts = self.orbits, defaultdict[tuple[int, int], float](float)
        sizes = {orbit: count * self.folded.multiple for orbit, count in Counter(orbits).items()}
        amounts.update({(orbit, -1): size for orbit, size in sizes.items()})
        sites = self.folded.sites.tolist()
        for atom, element, amount in self.folded.child.amounts:
            amounts[orbits[sites[atom]], element] += amount
            amounts[orbits[sites[atom]], -1] -= amount
        return -sum(each * log(each / sizes[orbit]) for (orbit, _), each in amounts.items() if each > 1e-9)

    def is_above(self, lower: "Supergroup") -> bool:
        """Whether another has the same masks, and only some of this one's translations and rotations."""
        if self.masks != lower.masks or self.order <= lower.order or self.order % lower.order:
            return False
        rotations = list(lower.group.generators)
        if lower.folded.matrix is not self.folded.matrix:
            exact = lower.folded.matrix_inverse @ self.folded.matrix
            if np.abs(exact - np.rint(exact)).max() > 1e-6:
                return False
            if rotations:
                exact = self.folded.matrix_inverse @ lower.folded.matrix @ matrices_of(rotations) @ exact
                if np.abs(exact - np.rint(exact)).max() > 1e-6:
                    return False
                rotations = numbers_of(np.rint(exact).astype(np.int64))
        return all(rotation in self.group.operations for rotation in rotations)

    def supersedes(self, lower: "Supergroup") -> bool:
        """Whether a group below it is neither much nearer the child nor much more ordered."""
        if not self.is_above(lower):
            return False
        share = self.folded.child.settings.intermediate_share
        # Small orbits are ordered by chance. Akaike's criterion asks a gain of 1 for each free occupancy.
        species = max([2, *map(int.bit_count, self.masks)])
        free = (len(set(lower.orbits)) - len(set(self.orbits))) * (species - 1)
        if free > 0 and lower.entropy < min(share * self.entropy, self.entropy - free):
            return False
        nearer = share * self.cell.distortion - 1e-2
        return lower.misfit > nearer or lower.cell.distortion > nearer

    def with_vacant_sites(self, loose: Integers, radius: float) -> "Supergroup | None":
        """For a group that holds for all sites but the loose ones, which it leaves in place: add their images
        as vacant sites. Images within `radius` Å are one site. None if too many sites would be vacant."""
        folded, child = self.folded, self.folded.child
        fixed = np.delete(np.arange(len(folded.positions)), loose)
        rotations = matrices_of(self.group.operations).astype(float)
        images = folded.positions[np.array(list(self.group.operations.values()))[:, fixed]]
        translations, _ = _translations(images - folded.positions[fixed] @ rotations)
        points = (folded.positions[loose] @ rotations + translations).reshape(-1, 3)
        most = int(len(child.crystal) / (1 - child.settings.vacant_share) / folded.multiple + 1e-9) - len(
            fixed
        )
        merged = clusters(
            folded.lattice,
            points,
            np.zeros(len(points), dtype=int),
            np.array([[radius]]),
            most,
            child.settings.merge_rounds,
        )
        if merged is None or len(set(merged[1][: len(loose)].tolist())) < len(loose):
            return None
        positions = np.vstack([folded.positions[fixed], merged[0]])
        sites = np.empty(len(folded.positions), dtype=np.int64)
        sites[fixed], sites[loose] = np.arange(len(fixed)), len(fixed) + merged[1][: len(loose)]
        rows = [list(self.group.operations).index(number) for number in self.group.generators]
        moved, _ = SiteFinder(folded.lattice, positions, radius).nearest(
            positions @ rotations[rows] + translations[rows]
        )
        generators = dict(zip(self.group.generators, map(tuple, moved.tolist()), strict=True))
        group = Group.generated(generators, len(positions))
        filled = replace(
            folded, positions=positions, sites=sites[folded.sites], orbits=np.arange(len(positions))
        )
        return Supergroup(filled, group, self.masks, self.misfit) if group else None


def _translations(offsets: Floats) -> tuple[Floats, Floats]:
    """Given x' - x @ W for each operation and site: each operation's mean, which is its translation, and
    what then remains. Offsets are known up to lattice vectors, so a circular mean comes first."""
    rough = np.angle(np.exp(2j * np.pi * offsets).sum(axis=1, keepdims=True)) / (2 * np.pi)
    offsets = offsets - rough
    offsets -= np.rint(offsets)
    means = offsets.sum(axis=1, keepdims=True) / offsets.shape[1]
    return rough + means, offsets - means
