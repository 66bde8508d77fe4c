"""Write a crystal as a CIF with partial occupancies, in its standard setting."""

from collections import Counter

import gemmi
import moyopy
import numpy as np

from crystalkin.crystal.lattice import parameters, volume
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.standard import exact_search, standard_setting
from crystalkin.labels.symmetry import SETTING, own_symmetry

_START_DISPLACEMENT = 0.01  # Å², a usual starting value for a refinement.
_SITE_TAGS = (
    "label type_symbol symmetry_multiplicity Wyckoff_symbol fract_x fract_y fract_z occupancy U_iso_or_equiv"
)


def to_cif(crystal: Crystal, settings: Settings) -> str:
    """The asymmetric unit, with every operation listed and the Wyckoff letters of its label."""
    cell, _ = own_symmetry(crystal, settings)
    setting = standard_setting(cell, exact_search(cell))
    number = setting.label.space_group
    listed = moyopy.operations_from_number(number, setting=SETTING)
    rotations, shifts = np.array(listed.rotations), np.array(listed.translations)
    triplets = []
    for rotation, shift in zip(rotations, shifts, strict=True):
        operation = gemmi.Op()
        operation.rot = (rotation * gemmi.Op.DEN).tolist()
        operation.tran = np.rint(shift % 1 * gemmi.Op.DEN).astype(int).tolist()
        triplets.append(operation.triplet())
    group = gemmi.find_spacegroup_by_ops(gemmi.GroupOps([gemmi.Op(triplet) for triplet in triplets]))
    lattice = setting.basis @ cell.lattice
    units = volume(lattice) / volume(cell.lattice) * cell.occupancies.sum() / sum(cell.composition.values())

    document = gemmi.cif.Document()
    block = document.add_new_block(cell.formula)
    names = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
    items = {
        "_chemical_name_common": setting.label.text,
        "_chemical_formula_sum": " ".join(f"{e}{n:g}" for e, n in sorted(cell.composition.items())),
        **{f"_cell_{name}": f"{value:.6f}" for name, value in zip(names, parameters(lattice), strict=True)},
        "_cell_volume": f"{volume(lattice):.4f}",
        "_cell_formula_units_Z": str(round(units)),
        "_space_group_IT_number": str(number),
        "_space_group_name_H-M_alt": group.xhm(),
        "_space_group_name_Hall": group.hall.strip(),
    }
    for tag, value in items.items():
        block.set_pair(tag, gemmi.cif.quote(value))
    loop = block.init_loop("_space_group_symop_", ["id", "operation_xyz"])
    for count, triplet in enumerate(triplets, start=1):
        loop.add_row([str(count), f"'{triplet}'"])

    loop = block.init_loop("_atom_site_", _SITE_TAGS.split())
    positions = (cell.positions - setting.origin) @ np.linalg.inv(setting.basis)
    seen: Counter[str] = Counter()
    for site in sorted(set(setting.orbits), key=lambda site: setting.wyckoffs[site][-1]):
        images = (rotations @ positions[site] + shifts).round(7) % 1
        place = [
            f"{x:.6f}" for x in min(images.tolist(), key=lambda point: (round(sum(point), 5), point[::-1]))
        ]
        wyckoff = setting.wyckoffs[site]
        for element, share in zip(cell.elements, cell.occupancies[site], strict=True):
            if share > 0:
                seen[element] += 1
                name = f"{element}{seen[element]}"
                loop.add_row(
                    [
                        name,
                        element,
                        wyckoff[:-1],
                        wyckoff[-1],
                        *place,
                        f"{share:.6f}",
                        str(_START_DISPLACEMENT),
                    ]
                )
    return document.as_string()
