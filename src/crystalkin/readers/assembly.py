"""From a list of sites to a checked crystal. Every format, and every object in memory, comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.lattice import Floats, Integers
from crystalkin.crystal.neighbours import close_pairs
from crystalkin.crystal.structure import Crystal
from crystalkin.readers import limits
from crystalkin.readers.cells import compact_basis
from crystalkin.readers.operations import IDENTITY, Operations
from crystalkin.readers.orbits import expand, snap, snap_rounded
from crystalkin.readers.species import Species, is_trace

SAME_PLACE = 0.02
"""Å. Rows this close are one mixed site. Further apart they are the parts of a split site."""
OVERLAP = 0.5
"""Å. No two atoms are this close: H2 has 0.74, and X-ray O-H bonds go down to about 0.6."""
EXCESS = 0.15
"""The occupancy above 1 that a refinement can leave on a site, which is scaled away."""
_NEGATIVE = 0.05
"""The occupancy below 0 that a refinement can leave on an empty site."""
_UNREPORTED = 1e-6
_VISIBLE_SHIFT = 0.0005
"""Å. Snapping by less, as from 0.33333 to a third, is not worth reporting."""
_LOCATED_SHARE = 0.9
"""Hydrogen counts as located when sites hold this much of what the entry says there is."""
MOVED, COPY = "onto its special position", "left out: it is a copy of"
NO_SITE = "its position is not known"
"""The words of the repairs that later steps weigh as evidence."""


class Row(NamedTuple):
    """One species at one listed position. A mixed site is several rows."""

    name: str
    species: Species
    occupancy: float = 1.0


@dataclass(frozen=True)
class Listing:
    """A structure as its format lists it."""

    lattice: Floats
    """Already through `cells.as_lattice`."""
    positions: Floats
    rows: Sequence[Row]
    operations: Operations = IDENTITY
    copies: bool = False
    """The format lets one atom be listed twice, as CIF does. Elsewhere that is an overlap."""
    copies_add_up: bool = False
    """Partly occupied copies are shares of one site, as long as there is room for them."""
    hydrogen_ratio: float = 0.0
    """Hydrogen atoms for each other atom, in the entry's own formula."""


class _Contacts(NamedTuple):
    """The cell's sites, the row that each is an image of, and the rows nearer than `OVERLAP`."""

    images: Floats
    owners: Integers
    pairs: list[tuple[int, int, float]]


def numbered(species: Sequence[Species]) -> list[Row]:
    """Rows for a format whose atoms have no names: `Fe1`, `O2`, by their place in the file."""
    return list(map(_numbered, species, count(1)))


@lru_cache(maxsize=8192)
def _numbered(species: Species, number: int) -> Row:
    return Row(f"{species.element}{number}", species)


def check_count(sites: int) -> None:
    if sites > limits.SITES:
        raise StructureError(f"has {sites:,} sites in its cell; the limit is {limits.SITES:,}")


def assemble(listing: Listing) -> tuple[Crystal, tuple[str, ...]]:
    """Apply the symmetry, merge what shares a place, and refuse what no crystal can be.

    It gives the crystal, and the repairs that were made.
    """
    repairs: list[str] = []
    lattice, operations = listing.lattice, listing.operations
    rows, listed = _occupied(listing, repairs)
    positions = listed
    if len(operations) > 1:
        positions = snap_rounded(lattice, listed, operations)
    contacts = _contacts(lattice, positions, operations)
    sites = _merge(listing, rows, listed, contacts, repairs)
    if reach := _not_split(sites, contacts):
        radii = np.array([reach.get(index, 0) for index in range(len(rows))])
        positions = snap(lattice, positions, operations, radii)
        before, contacts = contacts, _contacts(lattice, positions, operations)
        merged = np.bincount(before.owners) / np.bincount(contacts.owners)
        for i in (i for i in reach if reach[i] == SAME_PLACE):
            sites[i] = [row._replace(occupancy=row.occupancy * float(merged[i])) for row in sites[i]]
            repairs.append(f"{merged[i]:g} coincident images of {_names(sites[i])} added up to one site")
    totals = {leader: _total(members, repairs) for leader, members in sites.items()}
    if positions is not listed:
        shifts = np.sqrt(np.square((positions - listed) @ lattice).sum(axis=1)).tolist()
        repairs += [
            f"{rows[i].name} moved {shifts[i]:.3f} Å {MOVED}" for i in sites if shifts[i] > _VISIBLE_SHIFT
        ]
    _refuse_overlaps(sites, totals, contacts)
    return _crystal(listing, sites, totals, contacts), tuple(repairs)


def check_rows(listing: Listing) -> None:
    rows, positions = listing.rows, listing.positions
    if not rows:
        raise StructureError("has no atoms")
    if len(rows) != len(positions):
        raise StructureError(f"has {len(positions)} positions for {len(rows)} species")
    if len(rows) * len(listing.operations) > limits.IMAGES:
        raise StructureError(f"sites times symmetry operations exceed the limit of {limits.IMAGES:,}")
    if not np.abs(positions).max() < 1e6:
        row = rows[int(np.argmin((np.abs(positions) < 1e6).all(axis=1)))]
        raise StructureError(f"site {row.name} has a coordinate that is not finite, or absurdly large")
    for row in rows:
        if not -_NEGATIVE <= row.occupancy < 1e6:
            raise StructureError(f"site {row.name} has the impossible occupancy {row.occupancy:g}")


def _occupied(listing: Listing, repairs: list[str]) -> tuple[Sequence[Row], Floats]:
    check_rows(listing)
    rows, positions = listing.rows, listing.positions
    kept = []
    for index, row in enumerate(rows):
        if row.occupancy > 0:
            kept.append(index)
        else:
            repairs.append(f"{row.name} left out: its occupancy is {row.occupancy:g}")
    if not kept:
        raise StructureError("has no atoms")
    return (rows, positions) if len(kept) == len(rows) else ([rows[i] for i in kept], positions[kept])


def _contacts(lattice: Floats, positions: Floats, operations: Operations) -> _Contacts:
    images, owners = expand(positions, operations)
    if len(images) > 10 * limits.SITES:  # Rows that share a site have yet to be merged.
        check_count(len(images))
    compact, matrix = compact_basis(lattice)
    listed, all_sites = (positions, images) if matrix is None else (positions @ matrix, images @ matrix)
    first, second, distances = close_pairs(compact, listed, all_sites, OVERLAP)
    if len(first) == len(positions):
        return _Contacts(images, owners, [])
    pairs = zip(first.tolist(), owners[second].tolist(), distances.tolist(), strict=True)
    return _Contacts(images, owners, [(i, j, d) for i, j, d in pairs if i != j or d > 1e-7])


def _merge(
    listing: Listing, rows: Sequence[Row], listed: Floats, contacts: _Contacts, repairs: list[str]
) -> dict[int, list[Row]]:
    """The rows of each site, under the index of the one whose position stands for them."""
    if not contacts.pairs:
        return {index: [row] for index, row in enumerate(rows)}
    multiplicities = np.bincount(contacts.owners).tolist()
    rank = list(zip(multiplicities, range(len(rows)), strict=True))
    leaders = list(range(len(rows)))
    for i, j, distance in contacts.pairs:
        if distance < SAME_PLACE and rank[j] < rank[leaders[i]]:
            leaders[i] = j
    groups: dict[int, list[int]] = {}
    for index, leader in enumerate(leaders):
        while leaders[leader] != leader:
            leader = leaders[leader]
        groups.setdefault(leader, []).append(index)

    sites, rows = {}, list(rows)
    for leader, members in groups.items():
        if listing.copies and len(members) > 1:
            members = _without_riders(rows, members, repairs)
            members = _without_copies(rows, None if listing.copies_add_up else listed, members, repairs)
        sites[leader] = [
            Row(
                rows[i].name,
                rows[i].species,
                rows[i].occupancy * (multiplicities[i] / multiplicities[leader]),
            )
            for i in members
        ]
    return sites


def _without_riders(rows: list[Row], members: list[int], repairs: list[str]) -> list[int]:
    """AMCSD lists the unlocated H of ammonium and hydronium on top of their N or O, to get the formula right.

    In an oxyhydride H shares a site with O too, but then there is room for both.
    """
    riders = [i for i in members if rows[i].species.element == "H"]
    bearer = next((i for i in members if rows[i].species.element in ("N", "O")), None)
    if not riders or bearer is None or sum(rows[i].occupancy for i in members) <= 1 + EXCESS:
        return members
    name, species, occupancy = rows[bearer]
    hydrogens = species.hydrogens + sum(rows[i].occupancy for i in riders) / occupancy
    rows[bearer] = Row(name, species._replace(hydrogens=hydrogens), occupancy)
    repairs.append(f"{_names([rows[i] for i in riders])} taken as the unlocated hydrogen of {name}")
    return [i for i in members if i not in riders]


def _without_copies(
    rows: Sequence[Row], listed: Floats | None, members: list[int], repairs: list[str]
) -> list[int]:
    """Equal rows are one atom if symmetry or a cell edge separates them, or if both cannot be there.

    Two half-occupied Fe rows with the same coordinates are Fe(II) and Fe(III), and add up.
    """
    overfilled = sum(rows[i].occupancy for i in members) > 1 + EXCESS
    firsts: dict[tuple[Species, float], int] = {}
    kept = []
    for index in members:
        row = rows[index]
        first = firsts.setdefault((row.species, row.occupancy), index)
        elsewhere = listed is not None and np.abs(listed[index] - listed[first]).max() > 0.01
        if first != index and (overfilled or elsewhere):
            repairs.append(f"{row.name} {COPY} {rows[first].name}")
        else:
            kept.append(index)
    return kept


def _total(members: list[Row], repairs: list[str]) -> float:
    total = members[0].occupancy if len(members) == 1 else sum(row.occupancy for row in members)
    if total > 1 + EXCESS + _UNREPORTED:
        cause = "overlapping atoms" if len(members) > 1 and total == len(members) else "overfilled site"
        raise StructureError(
            f"{cause}: the occupancy of {_names(members)} adds up to {total:.4g} in one place"
        )
    if total > 1 + _UNREPORTED:
        repairs.append(f"occupancy of {_names(members)} scaled from {total:.6g} to 1")
    return total


def _not_split(sites: dict[int, list[Row]], contacts: _Contacts) -> dict[int, float]:
    """Sites whose own images are close but are no split site, and how far to merge them.

    Images too full to exclude each other are one atom, listed beside its special position. Images too
    close to be resolved are the parts of one site, whose occupancies add up.
    """
    own: dict[int, list[float]] = {}
    for i, j, distance in contacts.pairs:
        if i == j and i in sites:
            own.setdefault(i, []).append(distance)
    reach = {}
    for i, distances in own.items():
        # Those within half the overlap distance of this one all exclude each other.
        exclusive = max(2, 1 + sum(distance < OVERLAP / 2 for distance in distances))
        if exclusive * sum(row.occupancy for row in sites[i]) > 1 + EXCESS:
            reach[i] = OVERLAP
        elif min(distances) < SAME_PLACE:
            reach[i] = SAME_PLACE
    return reach


def _refuse_overlaps(sites: dict[int, list[Row]], totals: dict[int, float], contacts: _Contacts) -> None:
    for i, j, distance in contacts.pairs:
        if i in sites and j in sites and totals[i] + totals[j] > 1 + EXCESS + _UNREPORTED:
            raise StructureError(
                f"overlapping atoms: {_names(sites[i])} and {_names(sites[j])} are {distance:.2f} Å apart, "
                f"with occupancies that add up to {totals[i] + totals[j]:.4g}"
            )


def _crystal(
    listing: Listing, sites: dict[int, list[Row]], totals: dict[int, float], contacts: _Contacts
) -> Crystal:
    elements = sorted({row.species.element for members in sites.values() for row in members})
    if len(elements) > limits.ELEMENTS:
        raise StructureError(f"has {len(elements)} elements; the limit is {limits.ELEMENTS}")
    columns = {element: column for column, element in enumerate(elements)}
    multiplicities = np.bincount(contacts.owners).tolist()
    check_count(sum(map(multiplicities.__getitem__, sites)))
    shares, implied = [0.0] * (len(multiplicities) * len(elements)), 0.0
    for leader, members in sites.items():
        start, total = leader * len(elements), totals[leader]
        for _, species, occupancy in members:
            shares[start + columns[species.element]] += occupancy / total if total > 1 else occupancy
            implied += species.hydrogens * occupancy * multiplicities[leader]
    table = np.array(shares).reshape(-1, len(elements))
    positions, occupancies = contacts.images % 1, table.take(contacts.owners, axis=0)
    positions[positions > 1 - 1e-12] = 0
    if len(sites) < len(table):
        kept = occupancies.any(axis=1)
        positions, occupancies = positions[kept], occupancies[kept]

    bearers = (row.occupancy for members in sites.values() for row in members if row.species.hydrogens)
    if implied and is_trace(implied / occupancies.sum(), max(bearers)):
        implied = 0.0
    unlocated = False
    if implied or listing.hydrogen_ratio:
        located = occupancies[:, columns["H"]].sum() if "H" in columns else 0.0
        expected = max(implied, listing.hydrogen_ratio * (occupancies.sum() - located))
        unlocated = bool(located < _LOCATED_SHARE * expected)
    return Crystal(listing.lattice, positions, tuple(elements), occupancies, unlocated)


def _names(members: list[Row]) -> str:
    names = list(dict.fromkeys(row.name for row in members))
    return " + ".join(names if len(names) <= 6 else [*names[:5], f"{len(names) - 5} more"])
