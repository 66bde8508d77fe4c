"""A CIF block's own formula and Z, as a witness for or against the sites that were read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.structure import Crystal, composition_distance, formula_of
from crystalkin.readers.assembly import COPY, NO_SITE
from crystalkin.readers.cif.syntax import Block
from crystalkin.readers.species import LIGHT, parse_formula

_MISFIT = 0.05
"""The composition distance from a formula without Z that is worth reporting."""
_ABSENT = 0.15
"""The share of the formula's atoms that may be of elements without a site, as minor ones often are."""


@dataclass(frozen=True)
class StatedFormula:
    amounts: dict[str, float]
    """Empty if the block has no formula."""
    units: float
    """Z, the formula units in a cell, or 0 if it is not given."""
    structural: bool
    """The block also has `_chemical_formula_structural`, as pymatgen's do."""

    @classmethod
    def of(cls, block: Block) -> "StatedFormula":
        units = re.match(r"\d{1,5}(?:\.\d{0,20})?(?![\d.])", block.text("_cell_formula_units_z"))
        amounts = parse_formula(block.text("_chemical_formula_sum"))
        return cls(amounts, float(units[0]) if units else 0, "_chemical_formula_structural" in block)

    @property
    def contents(self) -> dict[str, float]:
        """The formula times Z. Empty unless both are given."""
        return {element: amount * self.units for element, amount in self.amounts.items() if self.units}

    def is_met_by(self, crystal: Crystal) -> bool:
        """A quick test for the usual case: there is no formula, or the cell holds exactly what it says."""
        if not self.amounts:
            return True
        found = contents_of(crystal)
        return found == self.contents or self._is_whole_cell(found)

    def distance(self, crystal: Crystal) -> float:
        """In composition, without hydrogen, which formulas and sites count too differently to compare."""
        stated, found = heavy(self.amounts), heavy(contents_of(crystal))
        return composition_distance(_shares(stated), _shares(found)) if stated and found else 0.0

    def differing(self, crystal: Crystal) -> set[str]:
        """The elements of which the cell does not hold the formula times Z, to 1% and two decimals."""
        stated, found = self.contents, contents_of(crystal)
        if not stated or self._is_whole_cell(found):
            return set()
        return {
            element
            for element in {*stated, *found}
            if abs(stated.get(element, 0) - found.get(element, 0))
            > 0.01 * stated.get(element, 0) + 0.006 * self.units
        }

    def _is_whole_cell(self, found: dict[str, float]) -> bool:
        """pymatgen writes the whole cell as the formula, and beside it the Z of the reduced formula."""
        return (
            self.structural
            and found.keys() == self.amounts.keys()
            and all(
                abs(found[element] - amount) < 1e-3 and (amount / (self.units or 1)).is_integer()
                for element, amount in self.amounts.items()
            )
        )


def contents_of(crystal: Crystal) -> dict[str, float]:
    return dict(zip(crystal.elements, crystal.occupancies.sum(axis=0).tolist(), strict=True))


def heavy(amounts: Mapping[str, float]) -> dict[str, float]:
    return {element: amount for element, amount in amounts.items() if element != "H"}


def compare_with_formula(
    crystal: Crystal, formula: StatedFormula, whole_cell: bool, last_listed: str | None, repairs: list[str]
) -> None:
    """Report what differs. Nothing else shows a file cut off between rows, or a "copy" that is an atom.

    `last_listed` is the element of the last row, if the block's text ends with that row.
    """
    if formula.is_met_by(crystal):
        return
    found, distance, differing = contents_of(crystal), formula.distance(crystal), formula.differing(crystal)
    if distance < 1e-9 and not differing:
        return
    misfit = f"the sites give {crystal.formula}, but _chemical_formula_sum is {formula_of(formula.amounts)}"
    copy = next((repair for repair in repairs if COPY in repair), None)
    if copy and whole_cell and crystal.ordered and distance >= 1e-9:
        raise StructureError(f"overlapping atoms: {copy.replace(COPY, 'lies on')}; {misfit}")
    # Hydrogen is listed last, so a list that reaches it has all the other atoms.
    if last_listed not in (None, "H") and not repairs and _lacks_rows(formula, found, crystal.ordered):
        raise StructureError(f"the list of sites seems to be cut off: {misfit}")
    absent = [element for element in LIGHT if element in formula.amounts and element not in (*found, "H")]
    repairs += [f"{element} left out: {NO_SITE}" for element in absent]
    if differing == {"H"} and crystal.unlocated_hydrogen:
        held, stated = found.get("H", 0), formula.contents["H"]
        repairs.append(
            f"hydrogen is unlocated: the sites hold {held:.4g} of the formula's {stated:.4g} atoms"
        )
    elif differing:
        repairs.append(
            f"formula ignored: the sites give a cell of {formula_of(found)}, "
            f"but _chemical_formula_sum times Z is {formula_of(formula.contents)}"
        )
    elif distance > _MISFIT:
        repairs.append(f"formula ignored: {misfit}")


def _lacks_rows(formula: StatedFormula, found: dict[str, float], ordered: bool) -> bool:
    """Whole elements are missing, or some are complete and the others short by whole atoms."""
    unseen = (*found, *LIGHT)
    if sum(share for element, share in _shares(formula.amounts).items() if element not in unseen) > _ABSENT:
        return True
    lacking = [n - found.get(element, 0) for element, n in formula.contents.items() if element not in LIGHT]
    whole = all(abs(atoms - round(atoms)) < 1e-6 for atoms in lacking)
    return ordered and whole and bool(lacking) and round(min(lacking)) == 0 and max(lacking) > 0.5


def _shares(amounts: dict[str, float]) -> dict[str, float]:
    total = sum(amounts.values())
    return {element: amount / total for element, amount in amounts.items()}
