"""The symmetry operations that a CIF block lists: ordinary, magnetic, or those of superspace."""

import re

from crystalkin.crystal.errors import StructureError
from crystalkin.readers.cif.syntax import TRIPLETS, Block
from crystalkin.readers.operations import Operations, from_triplets

_SUPERSPACE = (
    "_space_group_symop_ssg_operation_algebraic",
    "_space_group_symop_magn_ssg_operation_algebraic",
    "_space_group_symop_magn_ssg_centering_algebraic",
)


def listed_operations(block: Block, repairs: list[str]) -> Operations | None:
    """The group that they generate, or None if none is listed."""
    columns = [tuple(values) for tag in TRIPLETS if (values := block.raw(tag))]
    centrings = tuple(block.raw("_space_group_symop_magn_centering_xyz"))
    if external := _external_parts(block, repairs):
        columns.append(external)
    if not columns:
        return None
    # Programs write the list under the old name and the new. Under one of them it may be only x,y,z.
    operations = max((from_triplets(column + centrings) for column in columns), key=len)
    if operations.added and len(columns) > 1:
        operations = from_triplets(tuple(dict.fromkeys(sum(columns, centrings))))
    if operations.added and not centrings and not external:
        repairs.append(f"{operations.added} symmetry operations added to complete the group")
    return operations


def _external_parts(block: Block, repairs: list[str]) -> tuple[str, ...]:
    """The first three parts of the superspace operations form the space group of the average structure."""
    listed = [operation for tag in _SUPERSPACE for operation in block.texts(tag)]
    if not listed and block.text("_cell_modulation_dimension") in ("", "0"):
        return ()
    if len({*block.texts("_cell_subsystem_code"), *block.texts("_atom_site_subsystem_code")}) > 1:
        raise StructureError("is a modulated composite, whose subsystems have no cell in common")
    repairs.append("modulation ignored: this is the average structure")
    return tuple(
        dict.fromkeys(
            re.sub(r"(?i)x([123])", lambda axis: "xyz"[int(axis[1]) - 1], ",".join(operation.split(",")[:3]))
            for operation in listed
        )
    )
