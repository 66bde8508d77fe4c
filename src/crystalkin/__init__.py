"""A graph knowledge base of crystallographic lineage.

Names load on first use, so that the command line and worker processes import only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crystalkin.crystal.errors import (
    CrystalkinError,
    DatabaseError,
    LabelError,
    QueryError,
    SourceError,
    StructureError,
)

if TYPE_CHECKING:
    from crystalkin.api import (
        compare,
        diffraction,
        get,
        iter_labels,
        iter_unique,
        label,
        label_many,
        open,
        parent_cif,
        unique,
    )
    from crystalkin.crystal.settings import Settings
    from crystalkin.knowledge_base import KnowledgeBase
    from crystalkin.labels.label import Label
    from crystalkin.readers import ReadOptions

__version__ = "0.1.0"
SIGNATURE = "Written by crystalkin"
"""Stands in every file that we write. No file without it is ever written over."""

__all__ = [
    "CrystalkinError",
    "DatabaseError",
    "KnowledgeBase",
    "Label",
    "LabelError",
    "QueryError",
    "ReadOptions",
    "Settings",
    "SourceError",
    "StructureError",
    "compare",
    "diffraction",
    "get",
    "iter_labels",
    "iter_unique",
    "label",
    "label_many",
    "open",
    "parent_cif",
    "unique",
]

_OUTSIDE_API = {
    "KnowledgeBase": "knowledge_base",
    "Label": "labels.label",
    "ReadOptions": "readers",
    "Settings": "crystal.settings",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'crystalkin' has no attribute {name!r}")
    return getattr(import_module(f"crystalkin.{_OUTSIDE_API.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
