"""A CIF block's own formula, as a witness for or against the sites that were read."""

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.structure import Crystal, composition_distance, formula_of
from crystalkin.readers.assembly import COPY
from crystalkin.readers.cif.syntax import Block

_MISFIT = 0.05
"""The composition distance from the formula that is worth reporting."""
_ABSENT = 0.15
"""The share of the formula's atoms that may be of elements without a site, as minor ones often are."""


def heavy_atoms(crystal: Crystal) -> dict[str, float]:
    """The cell's contents without hydrogen, which formulas and sites count too differently to compare."""
    amounts = zip(crystal.elements, crystal.occupancies.sum(axis=0).tolist(), strict=True)
    return {element: amount for element, amount in amounts if element != "H"}


def distance_from(formula: dict[str, float], found: dict[str, float]) -> float:
    stated = {element: amount for element, amount in formula.items() if element != "H"}
    return composition_distance(_shares(stated), _shares(found)) if stated and found else 0.0


def stated_contents(formula: dict[str, float], block: Block) -> dict[str, float]:
    """The formula times Z, without hydrogen. Empty unless both are given."""
    units = block.text("_cell_formula_units_z").partition(".")[0]
    count = int(units) if units.isdecimal() and len(units) < 6 else 0
    return {element: amount * count for element, amount in formula.items() if element != "H" and count}


def compare_with_formula(
    crystal: Crystal, formula: dict[str, float], block: Block, whole_cell: bool, repairs: list[str]
) -> None:
    """Nothing else shows that a file was cut off between two rows, or that a "copy" was a second atom."""
    found = heavy_atoms(crystal)
    distance = distance_from(formula, found)
    if distance < 1e-9:
        return
    misfit = f"the sites give {crystal.formula}, but _chemical_formula_sum is {formula_of(formula)}"
    copy = next((repair for repair in repairs if COPY in repair), None)
    if copy and whole_cell and crystal.ordered:
        raise StructureError(f"overlapping atoms: {copy.replace(COPY, 'lies on')}; {misfit}")
    ends_in_sites = block.last_tag.startswith("_atom_site_") and "aniso" not in block.last_tag
    if (
        ends_in_sites
        and not repairs
        and _lacks_rows(formula, found, stated_contents(formula, block), crystal.ordered)
    ):
        raise StructureError(f"the list of sites seems to be cut off: {misfit}")
    if distance > _MISFIT:
        repairs.append(f"formula ignored: {misfit}")


def _lacks_rows(
    formula: dict[str, float], found: dict[str, float], cell: dict[str, float], ordered: bool
) -> bool:
    """Whole elements are missing, or some are complete and the others short by whole atoms."""
    if sum(share for element, share in _shares(formula).items() if element not in (*found, "H")) > _ABSENT:
        return True
    lacking = [amount - found.get(element, 0) for element, amount in cell.items()]
    whole = all(abs(atoms - round(atoms)) < 1e-6 for atoms in lacking)
    return ordered and whole and bool(lacking) and round(min(lacking)) == 0 and max(lacking) > 0.5


def _shares(amounts: dict[str, float]) -> dict[str, float]:
    total = sum(amounts.values())
    return {element: amount / total for element, amount in amounts.items()}
