"""Write a crystal as a CIF with partial occupancies, in its standard setting."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping

import gemmi
import moyopy
import numpy as np

from crystalkin import SIGNATURE
from crystalkin.crystal.bond_valence import shortfall
from crystalkin.crystal.lattice import Floats, parameters, volume
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.standard import Setting, exact_search, standard_setting
from crystalkin.labels.symmetry import SETTING, own_symmetry

_START_DISPLACEMENT = 0.01  # Å², a usual starting value for a refinement.
_MILLION = 10**6
_CELL_TAGS = "length_a length_b length_c angle_alpha angle_beta angle_gamma"
_SITE_TAGS = (
    "label type_symbol site_symmetry_multiplicity Wyckoff_symbol fract_x fract_y fract_z occupancy "
    "U_iso_or_equiv"
)
_UNLOCATED = "Hydrogen is not located. Its amount in the formula is an estimate from bond valences."


def to_cif(
    crystal: Crystal,
    settings: Settings,
    *,
    block: str | None = None,
    name: str | None = None,
    citation: str | None = None,
    doi: str | None = None,
) -> str:
    """The asymmetric unit, with every operation listed and the Wyckoff letters of its label.

    The tags are those of the current core dictionary. The data block is named `block`, or by the formula.
    """
    cell, _ = own_symmetry(crystal, settings)
    setting = standard_setting(cell, exact_search(cell))
    listed = moyopy.operations_from_number(setting.label.space_group, setting=SETTING)
    rotations, shifts = np.array(listed.rotations), np.array(listed.translations)
    triplets = list(map(_triplet, rotations, shifts))
    group = gemmi.find_spacegroup_by_ops(gemmi.GroupOps([gemmi.Op(triplet) for triplet in triplets]))
    lattice = setting.basis @ cell.lattice
    units = cell.occupancies.sum() / sum(cell.composition.values())
    formula = dict(cell.composition)
    if crystal.unlocated_hydrogen:
        formula["H"] = _all_hydrogen(cell, units)

    document = gemmi.cif.Document()
    data = document.add_new_block(re.sub(r"[^!-~]", "_", block or cell.formula)[:75])
    items = {
        "_audit_creation_method": SIGNATURE,
        "_chemical_name_common": name,
        "_chemical_name_structure_type": setting.label.text,
        "_chemical_formula_sum": _in_hill_order(formula),
        "_citation_id": "primary" if citation or doi else None,
        "_citation_special_details": citation,
        "_citation_DOI": doi,
        **{f"_cell_{t}": f"{x:.6f}" for t, x in zip(_CELL_TAGS.split(), parameters(lattice), strict=True)},
        "_cell_volume": f"{volume(lattice):.4f}",
        "_cell_formula_units_Z": str(round(units * volume(lattice) / volume(cell.lattice))),
        "_space_group_IT_number": str(setting.label.space_group),
        "_space_group_name_H-M_alt": group.xhm(),
        "_space_group_name_Hall": group.hall.strip(),
        "_atom_sites_special_details": _UNLOCATED if crystal.unlocated_hydrogen else None,
    }
    for tag, value in items.items():
        if value and value.strip():
            data.set_pair(tag, gemmi.cif.quote(" ".join(value.split())))  # On one line, text stays text.
    loop = data.init_loop("_space_group_symop_", ["id", "operation_xyz"])
    for count, triplet in enumerate(triplets, start=1):
        loop.add_row([str(count), f"'{triplet}'"])
    loop = data.init_loop("_atom_site_", _SITE_TAGS.split())
    for row in _site_rows(cell, setting, rotations, shifts):
        loop.add_row(row)
    return document.as_string()


def _triplet(rotation: Floats, shift: Floats) -> str:
    operation = gemmi.Op()
    operation.rot = (rotation * gemmi.Op.DEN).tolist()
    operation.tran = np.rint(shift % 1 * gemmi.Op.DEN).astype(int).tolist()
    return operation.triplet()


def _site_rows(cell: Crystal, setting: Setting, rotations: Floats, shifts: Floats) -> Iterator[list[str]]:
    """A row for each element of each orbit, at the orbit's point nearest the origin."""
    positions = (cell.positions - setting.origin) @ np.linalg.inv(setting.basis)
    seen: Counter[str] = Counter()
    for site in sorted(set(setting.orbits), key=lambda site: setting.wyckoffs[site][-1]):
        images = (rotations @ positions[site] + shifts).round(7) % 1
        point = min(images.tolist(), key=lambda point: (round(sum(point), 5), point[::-1]))
        wyckoff = setting.wyckoffs[site]
        for element, share in zip(cell.elements, _rounded_shares(cell.occupancies[site]), strict=True):
            if share:
                seen[element] += 1
                numbers = [*(f"{x:.6f}" for x in (*point, share)), str(_START_DISPLACEMENT)]
                yield [f"{element}{seen[element]}", element, wyckoff[:-1], wyckoff[-1], *numbers]


def _rounded_shares(shares: Floats) -> list[float]:
    """To six decimals, by largest remainders: sixths rounded one by one would add up to 1.000001."""
    exact = (shares * _MILLION).round(3)
    whole = np.maximum(np.floor(exact), shares > 0).astype(int)
    spare = min(round(exact.sum()), _MILLION) - int(whole.sum())
    whole[np.argsort(whole - exact, kind="stable")[: max(spare, 0)]] += 1
    whole[whole.argmax()] += min(spare, 0)
    # Even 0.33 + 0.56 + 0.11 is over 1 in floating point, and pymatgen refuses a site that is.
    if max(np.cumsum(whole / _MILLION)[-1], math.fsum(whole / _MILLION)) > 1:
        whole[whole.argmax()] -= 1
    return (whole / _MILLION).tolist()


def _all_hydrogen(cell: Crystal, units: float) -> float:
    """For each formula unit: that with sites, and a proton for each unit of charge that the anions lack."""
    located = cell.composition.get("H", 0.0)
    lacking = shortfall(cell).total / units
    return located + max(round(lacking), 1)


def _in_hill_order(formula: Mapping[str, float]) -> str:
    """C, then H, then the alphabet; without carbon, the alphabet alone. A count of 1 is left out."""
    first = ("C", "H") if "C" in formula else ()
    elements = sorted(formula, key=lambda element: (element not in first, element))
    counts = (f"{formula[element]:.6f}".rstrip("0").rstrip(".") for element in elements)
    return " ".join(e + ("" if count == "1" else count) for e, count in zip(elements, counts, strict=True))
