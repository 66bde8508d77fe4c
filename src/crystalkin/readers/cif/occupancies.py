"""What the occupancy column means. The dictionary says one thing, and refinement programs write others."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.structure import Crystal
from crystalkin.readers.assembly import Listing, assemble
from crystalkin.readers.cif.stated_formula import StatedFormula, heavy
from crystalkin.readers.site_factors import from_site_factors, fullest_site, scaled

SITE_FACTORS = "occupancies taken as site factors"
_FULL = 0.02
"""A site within this of 1 is full. A factor of 1/48 is often written as 0.0208 or 0.021."""


def assemble_as_meant(listing: Listing, formula: StatedFormula) -> tuple[Crystal, tuple[str, ...]]:
    """As listed, unless the block contradicts that and another reading agrees with it better."""
    try:
        crystal, repairs = assemble(listing)
    except StructureError:
        if mended := _as_site_factors(listing, formula, None):
            return mended
        raise
    if formula.is_met_by(crystal) and not _has_no_main_site(crystal):
        return crystal, repairs
    if repairs and formula.distance(crystal) > 0.01:
        # A partly occupied site that is listed twice counts once, unless the formula counts it twice.
        summed = assemble(replace(listing, copies_add_up=True))
        if formula.distance(summed[0]) <= 0.01:
            return summed
    contradicted = formula.differing(crystal) - {"H"} or formula.distance(crystal) > 0.02
    if contradicted or _has_no_main_site(crystal):
        return _as_site_factors(listing, formula, crystal) or (crystal, repairs)
    return crystal, repairs


def _has_no_main_site(crystal: Crystal) -> bool:
    """Hardly any crystal has every site at least half empty."""
    return bool(crystal.occupancies.sum(axis=1).max() < 0.5 + _FULL)


def _as_site_factors(
    listing: Listing, formula: StatedFormula, listed: Crystal | None
) -> tuple[Crystal, tuple[str, ...]] | None:
    """`listed` is the crystal with the occupancies taken at their word, if that gives one."""
    for program, candidate, fullest in _candidates(listing):
        with suppress(StructureError):
            crystal, repairs = assemble(candidate)
            if _is_supported(crystal, listed, formula, program == "SHELX", fullest):
                witness = "the formula agrees" if formula.amounts else "else no site is over half full"
                return crystal, (f"{SITE_FACTORS}, as {program} writes them: {witness}", *repairs)
    return None


def _candidates(listing: Listing) -> Iterator[tuple[str, Listing, float]]:
    """SHELX's factors, and FullProf's, which have any common scale. Each comes with its fullest site."""
    if all(row.occupancy == 1 for row in listing.rows):
        return
    try:
        shelx = from_site_factors(listing)
    except StructureError:
        return
    fullest = fullest_site(shelx)
    if fullest < 1 + _FULL:
        yield "SHELX", shelx, fullest
    if fullest > 0:
        yield "FullProf", scaled(shelx, 1 / fullest), 1.0


def _is_supported(
    crystal: Crystal, listed: Crystal | None, formula: StatedFormula, fixed_scale: bool, fullest: float
) -> bool:
    if heavy(formula.contents):
        differing = formula.differing(crystal) - {"H"}
        if listed is None:
            return not differing
        # Solvent may be in the formula and not in the sites, so SHELX's factors need only mend some elements.
        return differing < formula.differing(listed) - {"H"} and (fixed_scale or not differing)
    if formula.distance(crystal) > 0.01 or fullest < 1 - _FULL:
        return False
    if formula.amounts and (listed is None or formula.distance(listed) > 0.02):
        return fixed_scale or bool(crystal.occupancies.sum(axis=1).min() > 1 - _FULL)
    return fixed_scale and listed is not None
