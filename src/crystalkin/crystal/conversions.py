"""A crystal as the objects of pymatgen and ASE, which are imported only here."""

from typing import TYPE_CHECKING, Any

import numpy as np

from crystalkin.crystal.errors import CrystalkinError
from crystalkin.crystal.structure import Crystal

if TYPE_CHECKING:
    import ase
    import pymatgen.core


def to_pymatgen(crystal: Crystal, properties: dict[str, Any]) -> "pymatgen.core.Structure":
    try:
        from pymatgen.core import Structure
    except ImportError:
        raise CrystalkinError("to_pymatgen needs pymatgen: install crystalkin's extra `pymatgen`") from None
    species = [_shares(crystal, row) for row in crystal.occupancies.tolist()]
    return Structure(crystal.lattice, species, crystal.positions, properties=properties)


def to_ase(crystal: Crystal, info: dict[str, Any]) -> "ase.Atoms":
    """A disordered site is its main element, with the shares where ASE's own CIF reader puts them."""
    from ase import Atoms

    symbols = [crystal.elements[column] for column in crystal.occupancies.argmax(axis=1)]
    atoms = Atoms(symbols, scaled_positions=crystal.positions, cell=crystal.lattice, pbc=True, info=info)
    if not np.isin(crystal.occupancies, (0, 1)).all():
        rows, kinds = np.unique(crystal.occupancies, axis=0, return_inverse=True)
        atoms.new_array("spacegroup_kinds", kinds.reshape(-1))
        atoms.info["occupancy"] = {str(kind): _shares(crystal, row) for kind, row in enumerate(rows.tolist())}
    return atoms


def _shares(crystal: Crystal, row: list[float]) -> dict[str, float]:
    return {element: share for element, share in zip(crystal.elements, row, strict=True) if share}
