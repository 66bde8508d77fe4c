"""A parent's exactly symmetric structure, which all the parents of one group share, and its stored form."""

import base64
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from crystalkin.crystal.lattice import Floats
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.masks import Masks, members
from crystalkin.labels.parent_cell import ParentCell, Placement


class FoundIdealisation:
    """From a search. Nothing is worked out until it is asked for."""

    def __init__(self, cell: Callable[[], ParentCell], occupancies: Floats) -> None:
        self._make_cell, self._occupancies = cell, occupancies

    @cached_property
    def _cell(self) -> ParentCell:
        return self._make_cell()

    @property
    def shift(self) -> float:
        return round(self._cell.shift, 4)

    @property
    def borne_out(self) -> bool:
        return self._cell.borne_out

    @property
    def placement(self) -> Placement:
        return Placement(self._cell.matrix, self._cell.origin)

    @cached_property
    def crystal(self) -> Crystal:
        """The primitive cell in a reduced basis, with occupancies averaged within each orbit."""
        cell, child = self._cell, self._cell.child.crystal
        if cell is cell.child.cell and self._occupancies is child.occupancies:
            return child
        occupancies = cell.averaged(self._occupancies)
        return replace(child, lattice=cell.lattice, positions=cell.positions, occupancies=occupancies)

    @property
    def stored(self) -> list[Any]:
        """For JSON: shift, whether it is borne out, the placement, and the cell unless it is the child's."""
        own = self.crystal is self._cell.child.crystal
        packed = None if own else base64.b64encode(zlib.compress(self.crystal.to_bytes(), 1)).decode()
        return [self.shift, self.borne_out, *(part.tolist() for part in self.placement), packed]


class StoredIdealisation:
    """The same, read back."""

    def __init__(self, stored: list[Any], child: Crystal) -> None:
        self.stored, self._child = stored, child
        self.shift: float = stored[0]
        self.borne_out: bool = stored[1]

    @cached_property
    def placement(self) -> Placement:
        return Placement(np.array(self.stored[2]), np.array(self.stored[3]))

    @cached_property
    def crystal(self) -> Crystal:
        packed = self.stored[4]
        return Crystal.from_bytes(zlib.decompress(base64.b64decode(packed))) if packed else self._child


Idealisation = FoundIdealisation | StoredIdealisation


def spread(crystal: Crystal, masks: Masks) -> Crystal:
    """Give every site of a mask that mask's mean composition, and keep each site's total."""
    if not masks:
        return crystal
    occupancies = crystal.occupancies.copy()
    for mask in map(members, masks):
        columns = crystal.occupancies[:, mask]
        occupancies[:, mask] = columns.sum(axis=1, keepdims=True) * (columns.sum(axis=0) / columns.sum())
    return replace(crystal, occupancies=occupancies)
