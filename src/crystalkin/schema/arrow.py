"""Nodes and edges as Arrow tables."""

from collections.abc import Collection

import pyarrow

from crystalkin.schema.graph import Values

_TYPES = {str: pyarrow.string(), int: pyarrow.int64(), float: pyarrow.float64(), bool: pyarrow.bool_()}


def to_arrow(columns: dict[str, type], rows: list[Values]) -> pyarrow.Table:
    # Arrow's default allocator reserves a gigabyte of address space, which clusters limit.
    pool = pyarrow.system_memory_pool()
    return pyarrow.table(
        {
            name: pyarrow.array([row.get(name) for row in rows], _TYPES[kind], memory_pool=pool)
            for name, kind in columns.items()
        }
    )


def among(rows: pyarrow.Table, column: str, keys: Collection[str]) -> pyarrow.Table:
    """The rows that have one of the keys in this column."""
    from pyarrow import compute

    return rows.filter(compute.is_in(rows[column], pyarrow.array(keys, pyarrow.string())))
