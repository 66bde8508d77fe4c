"""Parent labels: Algorithm 1 of the paper, and the wider search of the geometry rule."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.settings import Rule, Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.label import VACANCY, Label, Species
from crystalkin.labels.masks import MaskedSymmetries, Masks, Sites, join, members
from crystalkin.labels.symmetry import Symmetry, Tolerance

_LIKE_SPGLIB = 0.9
"""The share of the paper's tolerance at which moyopy most often finds what spglib finds."""


class Recipe(NamedTuple):
    """How to rebuild a parent's geometry with one symmetry search."""

    searched: Masks
    tolerance: Tolerance | None
    """None if the parent keeps the structure's own symmetry."""
    mixed: Masks
    """The elements that are spread evenly over all their sites. Others are only averaged within an orbit."""
    renormalised: bool
    """Partly empty sites and voids count as full."""


class Parent(NamedTuple):
    label: Label
    method: Literal["mask", "vacancy", "displacive"]
    mask: str
    """The masked elements, such as `Al+Si,Ca+Na`."""
    paper: bool
    """Algorithm 1 gives it."""
    subgroup_index: int | None
    ancestor: bool
    """False where the structure does not descend from it, as Fe0.92O not from FeO. Those serve `paper`."""
    recipe: Recipe


class ParentSearch:
    """The parents that one set of sites leads to: a structure's own, or those and its voids."""

    def __init__(self, sites: Sites, own: Symmetry) -> None:
        self.sites, self.own, self.elements = sites, own, sites.crystal.elements
        self.atoms = len(sites.crystal)
        self.filled = len(sites.positions) > self.atoms
        self.partial: list[bool] = (1 - sites.occupancies.sum(axis=1) >= VACANCY_THRESHOLD).tolist()
        self.has_vacancies = any(self.partial)
        self.top = (1 << len(self.elements)) - 1
        if not sites.crystal.ordered:  # Only what is mixed or partly absent already.
            self.top = 0
            for held, partial in zip(sites.held, self.partial, strict=True):
                self.top |= held if partial or held & (held - 1) else 0
        self._orbits: dict[tuple[Symmetry, bool], Counter[tuple[str, int, bool]]] = {}

    def parents(self, rule: Rule, settings: Settings) -> Iterator[Parent]:
        """Each parent, perhaps more than once."""
        own = None if self.filled else self.own
        tolerance = Tolerance(settings.parent_tolerance * _LIKE_SPGLIB, settings.angle_tolerance)
        rung = MaskedSymmetries(self.sites, own, tolerance, retries=(0.75,))
        for masks in self._paper_masks():
            if symmetry := rung.symmetry(masks):
                yield self._parent(rung, symmetry, masks, masks, paper=True)
                if rule == "geometry" and self.has_vacancies and not self.filled:
                    yield self._parent(rung, symmetry, masks, masks)
        if rule == "geometry":
            ladder = [
                MaskedSymmetries(self.sites, own, Tolerance(*each))
                for each in settings.ladder
                if not self.filled
            ]
            yield from self._ladder([rung, *ladder])

    def _ladder(self, rungs: list[MaskedSymmetries]) -> Iterator[Parent]:
        """Every symmetry above the structure's own, with what each orbit then holds, and also with its
        masks spread over all their sites, which is what another ordering has in common with this one."""
        top, seen, barren = join([self.top]), {(self.own.number, self.own.order)}, list[Tolerance]()
        for rung in rungs:
            if any(
                rung.tolerance.distance <= each.distance and rung.tolerance.angle <= each.angle
                for each in barren
            ):
                continue
            highest = rung.symmetry(top)
            if highest is self.own and rung.is_certain(top):
                barren.append(rung.tolerance)
            if highest and (highest.number, highest.order) in seen:
                continue
            seen.add((highest.number, highest.order) if highest else (0, 0))
            for symmetry in rung.descend(top):
                if symmetry.order > self.own.order and self._fills_true_vacancies(symmetry):
                    needed = join(held for _, held, _ in self._contents(symmetry, paper=False))
                    yield self._parent(rung, symmetry, needed, ())
                    if needed:
                        yield self._parent(rung, symmetry, needed, needed)

    def _paper_masks(self) -> list[Masks]:
        if not self.sites.crystal.ordered:
            return [join([self.top])]
        return [
            (mask,)
            for mask in sorted(range(self.top + 1), key=int.bit_count, reverse=True)
            if mask & (mask - 1)
        ]

    def _fills_true_vacancies(self, symmetry: Symmetry) -> bool:
        """A void is a vacancy only if symmetry makes it equivalent to an atom."""
        return not self.filled or max(symmetry.orbits) < self.atoms

    def _contents(self, symmetry: Symmetry, paper: bool) -> Counter[tuple[str, int, bool]]:
        """How many orbits have each letter, set of elements, and vacancy. The paper takes a void for an
        atom and a partly empty site for a full one."""
        key = symmetry, paper and self.has_vacancies
        if key not in self._orbits:
            held, partial = dict[int, int](), dict[int, bool]()
            for site, orbit in enumerate(symmetry.orbits):
                held[orbit] = held.get(orbit, 0) | (
                    self.sites.held[site] if paper or site < self.atoms else 0
                )
                partial[orbit] = partial.get(orbit, False) or (self.partial[site] and not paper)
            self._orbits[key] = Counter((symmetry.wyckoffs[o], held[o], partial[o]) for o in held)
        return self._orbits[key]

    def _parent(
        self, rung: MaskedSymmetries, symmetry: Symmetry, masks: Masks, mixed: Masks, paper: bool = False
    ) -> Parent:
        orbits = []
        for (letter, held, partial), repeats in self._contents(symmetry, paper).items():
            for mask in mixed:
                held = mask if mask & held else held
            orbits.append((letter, _species(self.elements, held, partial), repeats))
        index, remainder = divmod(symmetry.order, self.own.order)
        renormalised = paper and self.has_vacancies
        displacive = not paper and index > 1 and masks == self.sites.mixed and not mixed
        searched, tolerance = (masks, None) if symmetry is self.own else rung.recipes[symmetry]
        return Parent(
            Label.of(symmetry.number, orbits),
            "vacancy" if self.filled else "displacive" if displacive else "mask",
            ",".join("+".join(_species(self.elements, mask, False)) for mask in masks),
            paper,
            None if remainder else index,
            not remainder and not renormalised,
            Recipe(searched, tolerance, mixed, renormalised),
        )


@lru_cache(maxsize=4096)
def _species(elements: tuple[str, ...], held: int, partial: bool) -> Species:
    return tuple(sorted([elements[element] for element in members(held)] + [VACANCY] * partial))


def idealise(sites: Sites, recipe: Recipe) -> Crystal | None:
    """The parent's own structure: the child's sites made symmetric, with their occupancies averaged."""
    crystal, occupancies = sites.crystal, sites.occupancies
    if recipe.renormalised:
        voids = ~occupancies.any(axis=1, keepdims=True)
        occupancies = occupancies + voids * np.eye(len(crystal.elements))[sites.leading]
        occupancies /= occupancies.sum(axis=1, keepdims=True)
    found = sites.search(recipe.searched, recipe.tolerance) if recipe.tolerance else None
    if found:
        orbits = np.array(found.symmetry.orbits)
        sums = np.zeros_like(occupancies)
        np.add.at(sums, orbits, occupancies)
        occupancies = sums[orbits] / np.bincount(orbits)[orbits, None]
    occupancies = _spread(occupancies, recipe.mixed)
    if found:
        return found.idealised(crystal, occupancies)
    if recipe.tolerance:
        return None
    return replace(crystal, occupancies=occupancies)


def _spread(occupancies: Floats, masks: Masks) -> Floats:
    """Give every site of a mask that mask's mean composition, and keep each site's total."""
    spread = occupancies.copy()
    for mask in masks:
        columns = occupancies[:, members(mask)]
        spread[:, members(mask)] = np.outer(columns.sum(axis=1), columns.sum(axis=0) / columns.sum())
    return spread
