"""Parent labels: Algorithm 1 of the paper (arXiv 2604.21386), and the wider search of the geometry rule."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Literal

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.settings import Rule, Settings
from crystalkin.crystal.structure import VACANCY_THRESHOLD, Crystal
from crystalkin.labels.idealisation import FoundIdealisation, Idealisation
from crystalkin.labels.label import VACANCY, Label, Species
from crystalkin.labels.masked_symmetry import MaskedSymmetries, Sites
from crystalkin.labels.masks import Masks, join, members
from crystalkin.labels.parent_cell import Child, ParentCell
from crystalkin.labels.pseudosymmetry import supergroups
from crystalkin.labels.supergroup import GroupKey, Supergroup, group_key
from crystalkin.labels.symmetry import EXACT, OwnSymmetry, Symmetry, Tolerance, search
from crystalkin.labels.vacancies import find_voids

Method = Literal["mask", "vacancy", "displacive"]
Contents = Counter[tuple[str, int, bool]]
"""How many orbits have each Wyckoff letter, set of elements (as bits), and vacancy."""


@dataclass(frozen=True, slots=True)
class Parent:
    label: Label
    method: Method
    mask: str
    """The masked elements, such as `Al+Si,Ca+Na`."""
    paper: bool
    """Algorithm 1 gives it."""
    subgroup_index: int | None
    paper_only: bool
    """It counts partly empty sites or voids as full, as FeO does for Fe0.92O, or is the structure itself."""
    mixed: Masks
    """The elements that are spread evenly over all their sites. Others are only averaged within an orbit."""
    idealisation: Idealisation = field(compare=False, repr=False)

    @property
    def shift(self) -> float:
        """Å. The largest distance of one of the child's atoms from its site."""
        return self.idealisation.shift

    @property
    def ancestor(self) -> bool:
        """Whether the structure descends from it, and its atoms bear that out. Others serve `paper` alone."""
        return not self.paper_only and self.subgroup_index is not None and self.idealisation.borne_out


def find_parents(
    crystal: Crystal, own: OwnSymmetry, label: Label, settings: Settings, rule: Rule
) -> tuple[Parent, ...]:
    """One for each label: the paper's first, then by falling subgroup index."""
    parents: dict[Label, Parent] = {}
    for parent in _ParentSearch(Child(crystal, settings), own).parents(rule):
        if parent.label == label:  # As renormalising makes many disordered structures.
            if not parent.paper:
                continue
            parent = replace(parent, paper_only=True)
        known = parents.setdefault(parent.label, parent)
        if known is parent:
            continue
        if parent.ancestor and not known.ancestor:
            parents[parent.label] = replace(parent, paper=known.paper or parent.paper)
        elif parent.paper and not known.paper:
            parents[parent.label] = replace(known, paper=True)
    return tuple(
        sorted(parents.values(), key=lambda p: (not p.paper, -(p.subgroup_index or 0), p.label.text))
    )


class _ParentSearch:
    def __init__(self, child: Child, own: OwnSymmetry) -> None:
        self.child, self.own, self.crystal, self.settings = child, own, child.crystal, child.settings
        self.sites = Sites(child.crystal, None)
        self._listed: dict[GroupKey, ParentCell] = {}
        """Each group whose parents have been given."""

    def parents(self, rule: Rule) -> Iterator[Parent]:
        """Each parent, perhaps more than once."""
        yield from self._by_masks(self.sites, rule)
        if self.crystal.ordered and (voids := find_voids(self.crystal, self.own.orbits, self.settings)):
            yield from self._by_masks(Sites(self.crystal, voids), rule)
        if rule == "geometry":
            groups = supergroups(self.child, self.own, self._listed)
            for group in groups:
                if group.key not in self._listed:
                    yield from self._of_supergroup(group, not any(each.is_above(group) for each in groups))

    def _paper_masks(self) -> list[Masks]:
        """Each set of two or more elements. A disordered structure has one: those that are disordered."""
        if self.crystal.ordered:
            masks = sorted(range(1 << len(self.crystal.elements)), key=int.bit_count, reverse=True)
            return [(mask,) for mask in masks if mask & (mask - 1)]
        mask, partial = 0, _partly_empty(self.crystal.occupancies)
        for held, vacant in zip(self.sites.held, partial, strict=True):
            mask |= held if vacant or held & (held - 1) else 0
        return [join([mask])]

    def _by_masks(self, sites: Sites, rule: Rule) -> Iterator[Parent]:
        """The paper's parents, for which every site is full. The geometry rule adds what each of their
        groups gives with the true occupancies."""
        filled = sites is not self.sites
        symmetries = MaskedSymmetries(sites, None if filled else self.own, self.settings)
        renormalised = any(_partly_empty(sites.occupancies))
        method: Method = "vacancy" if filled else "mask"

        @cache
        def cell(symmetry: Symmetry) -> ParentCell:
            if symmetry is self.own:
                return self.child.cell
            found, folded = symmetries.searches[symmetry]
            return (replace(folded, child=self.child) if folded else self.child.cell).standardised(found)

        @cache
        def as_paper(symmetry: Symmetry) -> tuple[Contents, Idealisation]:
            held: dict[int, int] = {}
            for orbit, elements in zip(symmetry.orbits, sites.held, strict=True):
                held[orbit] = held.get(orbit, 0) | elements
            contents = Counter((symmetry.wyckoffs[orbit], held[orbit], False) for orbit in held)
            return contents, FoundIdealisation(partial(cell, symmetry), occupancies)

        occupancies = sites.renormalised if renormalised else self.crystal.occupancies
        for masks in self._paper_masks():
            symmetry = symmetries.symmetry(masks)
            parent = partial(self._parent, symmetry, method=method, masks=masks, mixed=masks)
            yield parent(*as_paper(symmetry), paper=True, paper_only=renormalised)
            if rule == "geometry" and renormalised and not filled:
                ideal = FoundIdealisation(partial(cell, symmetry), self.crystal.occupancies)
                if ideal.borne_out and symmetry.order % self.own.order == 0:
                    yield parent(self._contents(symmetry, cell(symmetry)), ideal)
        if rule != "geometry":
            return
        for symmetry in symmetries.searches:
            # A void is a vacancy only if symmetry makes it equivalent to an atom.
            if (
                max(symmetry.orbits) < len(self.crystal)
                and self._holds_own(symmetry)
                and cell(symmetry).borne_out
            ):
                ideal = FoundIdealisation(partial(cell, symmetry), self.crystal.occupancies)
                shared = ideal if renormalised else as_paper(symmetry)[1]
                yield from self._of_group(symmetry, cell(symmetry), shared, highest=True)

    def _holds_own(self, symmetry: Symmetry) -> bool:
        return symmetry.order > self.own.order and symmetry.order % self.own.order == 0

    def _of_supergroup(self, group: Supergroup, highest: bool) -> Iterator[Parent]:
        """Name the group by a search of its exactly symmetric cell."""
        cell = group.cell
        parts = cell.lattice.tolist(), cell.positions.tolist(), cell.orbits.tolist()
        searches = (
            search(*parts, Tolerance(distance, self.settings.angle_tolerance))
            for distance in (EXACT, self.settings.symmetry_tolerance)
        )
        found = next(filter(None, searches), None)
        if found is None:
            raise StructureError("the search for parents failed: no space group fits a symmetrised cell")
        symmetry = cell.lifted(found.symmetry)
        if symmetry.order != group.order:  # Averaging has given it yet more symmetry.
            cell = cell.standardised(found)
        if self._holds_own(symmetry):
            standard = partial(group.cell.standardised, found)
            yield from self._of_group(
                symmetry, cell, FoundIdealisation(standard, self.crystal.occupancies), highest
            )

    def _of_group(
        self, symmetry: Symmetry, cell: ParentCell, ideal: Idealisation, highest: bool
    ) -> Iterator[Parent]:
        """The parent with what each orbit really holds; and, if no group is higher under its masks, the
        one with those spread over all their sites, which is what another ordering has in common with this."""
        atoms = len(self.crystal)
        self._listed[group_key(symmetry.order, symmetry.orbits[:atoms], cell.sites[:atoms].tolist())] = cell
        contents = self._contents(symmetry, cell)
        masks = join(held for _, held, _ in contents)
        method: Method = "mask"
        if len(cell.positions) * cell.multiple > atoms:
            method = "vacancy"
        elif masks == join(self.sites.held):
            method = "displacive"
        yield self._parent(symmetry, contents, ideal, method, masks, mixed=())
        if highest and any(
            held not in masks and any(held & mask for mask in masks) for _, held, _ in contents
        ):
            yield self._parent(
                symmetry, contents, ideal, "mask" if method == "displacive" else method, masks, masks
            )

    def _contents(self, symmetry: Symmetry, cell: ParentCell) -> Contents:
        """Of the orbits, with the occupancies averaged."""
        held: dict[int, int] = {}
        for orbit, elements in zip(symmetry.orbits, self.sites.held, strict=False):
            held[orbit] = held.get(orbit, 0) | elements
        if self.crystal.ordered and len(cell.positions) * cell.multiple == len(self.crystal):
            return Counter((symmetry.wyckoffs[orbit], held[orbit], False) for orbit in held)
        vacant = _partly_empty(cell.averaged(self.crystal.occupancies)[cell.sites])
        return Counter((symmetry.wyckoffs[orbit], held[orbit], vacant[orbit]) for orbit in held)

    def _parent(
        self,
        symmetry: Symmetry,
        contents: Contents,
        ideal: Idealisation,
        method: Method,
        masks: Masks,
        mixed: Masks,
        paper: bool = False,
        paper_only: bool = False,
    ) -> Parent:
        elements, orbits = self.crystal.elements, []
        for (letter, held, vacant), repeats in contents.items():
            for mask in mixed:
                held = mask if mask & held else held
            orbits.append((letter, _species(elements, held, vacant), repeats))
        index, remainder = divmod(symmetry.order, self.own.order)
        mask_text = ",".join(["+".join(_species(elements, mask, False)) for mask in masks])
        label = Label.of(symmetry.number, orbits)
        return Parent(label, method, mask_text, paper, None if remainder else index, paper_only, mixed, ideal)


def _partly_empty(occupancies: Floats) -> list[bool]:
    return (1 - occupancies.sum(axis=1) >= VACANCY_THRESHOLD).tolist()


@lru_cache(maxsize=4096)
def _species(elements: tuple[str, ...], held: int, vacant: bool) -> Species:
    return tuple(sorted([elements[element] for element in members(held)] + [VACANCY] * vacant))
