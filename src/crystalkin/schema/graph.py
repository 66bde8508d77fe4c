"""The graph model. Both stores, the exports and the copy to a server are driven by these tables."""

import base64
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

FORMAT = 2
"""Goes up when a release stores something that an older one would misread."""

METHOD = 3
"""Goes up when a release reads, labels or links differently, or changes a setting's default.

A database of an earlier format or method is upgraded on its first use.
"""

Values = dict[str, Any]
"""The properties of one node or edge. An edge also has `from_key` and `to_key`."""


@dataclass(frozen=True)
class Table:
    """One type of node or edge."""

    name: str
    properties: dict[str, type]
    ends: tuple[str, ...] = ()
    """For an edge, the tables that it leads from and to."""

    @property
    def key(self) -> str:
        """The property that identifies a node."""
        return next(iter(self.properties))

    @property
    def columns(self) -> dict[str, type]:
        return {"from_key": str, "to_key": str, **self.properties} if self.ends else self.properties

    def only(self, *properties: str) -> "Table":
        """For reading some of the properties, beside a node's key or an edge's ends."""
        names = properties if self.ends else (self.key, *properties)
        return Table(self.name, {name: self.properties[name] for name in names}, self.ends)

    def row(self, stored: Mapping[str, Any]) -> Values:
        """This table's properties of a whole node from either engine, with None for those that it lacks."""
        return {name: stored.get(name) for name in self.properties}


_LABEL: dict[str, type] = {"sword": str, "space_group": int, "chemical_system": str, "ordered": bool}
_STRUCTURE: dict[str, type] = {
    "key": str,
    "id": str,
    "dataset": str,
    "formula": str,
    **_LABEL,
    "source": str,
    "name": str,
    "citation": str,
    "doi": str,
    "repairs": str,
    "stated_group": int,
    "cell_multiple": int,
    "understated": bool,
    "properties": str,
    "fractions": str,
    "digest": str,
    "named_after": str,
    "host_system": str,
    "crystal": str,
    "specimen": str,
    "host": str,
}
_DESCENT = {
    "direct": bool,
    "subgroup_index": int,
    "subgroup_kind": str,
    "shift": float,
    "strain": float,
    "transformation": str,
    "splitting": str,
}
_TYPE: dict[str, type] = {
    "key": str,
    "name": str,
    "space_group": int,
    "wyckoff": str,
    "inferred": bool,
    "formula": str,
    "phases": int,
    "systems": int,
    "size": int,
    "wyckoff_set": str,
    "parent_sets": str,
    "leader": str,
    "crystal": str,
    "specimen": str,
}
_DERIVATION: dict[str, type] = {
    name: kind for name, kind in _DESCENT.items() if name not in ("transformation", "splitting")
}

_NODE_PROPERTIES: dict[str, dict[str, type]] = {
    "Header": {"name": str, "format": int, "method": int, "settings": str, "defaults": str},
    "Dataset": {
        "name": str,
        "kind": str,
        "complete": bool,
        "updating": bool,
        "fingerprint": str,
        "coverage": str,
        "site_sharing": str,
        "refused": str,
    },
    "ChemicalSystem": {"name": str, "size": int, "unlinked": str, "mapped": str},
    "Label": _LABEL,
    "Structure": _STRUCTURE,
    "Phase": {"key": str, **_LABEL, "inferred": bool, "wyckoff_set": str, "crystal": str},
    "StructureType": _TYPE,
    "TypeCatalogue": {"key": str, "dataset": str, "wyckoff_set": str, "failure": str, "catalogue": str},
}
NODES = {name: Table(name, properties) for name, properties in _NODE_PROPERTIES.items()}
EDGES = {
    table.name: table
    for table in [
        Table("IN_DATASET", {}, ("Structure", "Dataset")),
        Table("HAS_LABEL", {}, ("Structure", "Label")),
        Table(
            "HAS_PARENT",
            {
                "paper": bool,
                "method": str,
                "mask": str,
                "subgroup_index": int,
                "shift": float,
                "strain": float,
                "cell_multiple": int,
            },
            ("Structure", "Label"),
        ),
        Table("IS_PHASE", {}, ("Structure", "Phase")),
        Table("HOST_IS_PHASE", {}, ("Structure", "Phase")),
        Table("DESCENDS_FROM", _DESCENT, ("Phase", "Phase")),
        Table("IN_SYSTEM", {}, ("Phase", "ChemicalSystem")),
        Table("HAS_TYPE", {}, ("Phase", "StructureType")),
        Table("DERIVES_FROM", _DERIVATION | {"mixes_ions": bool}, ("StructureType", "StructureType")),
    ]
}
TABLES = NODES | EDGES

GEOMETRY = frozenset({"crystal", "specimen", "host", "catalogue", "mapped"})
"""The properties that hold coordinates or what follows from them, in the form that `pack` gives."""


LARGE_CHANGE = 20_000
"""Nodes and edges."""


@dataclass
class Change:
    """One transaction, applied in this order. Each field is by table."""

    deleted: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Keys of nodes. Their edges go with them."""
    detached: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For a table of edges, the keys of the nodes from which none is to lead any more."""
    updated: defaultdict[str, list[Values]] = field(default_factory=lambda: defaultdict(list))
    """Each with its key and the properties to set. The engine rewrites a whole piece of each such column."""
    added: defaultdict[str, list[Values]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_large(self) -> bool:
        """Committing it takes seconds, and memory that is worth a second to save."""
        return sum(map(len, self.added.values())) > LARGE_CHANGE

    def add(self, tables: dict[str, list[Values]]) -> None:
        for name, rows in tables.items():
            self.added[name] += rows


def edge(from_key: str, to_key: str, **properties: Any) -> Values:
    return {"from_key": from_key, "to_key": to_key, **properties}


def grouped(rows: Iterable[Values], column: str) -> defaultdict[str, list[Values]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def structure_key(dataset: str, id: str) -> str:
    return f"{quote(dataset, safe='')}/{id}"


def pack(data: bytes, *, quickly: bool = False) -> str:
    """Geometry is kept as text, which both stores and every export format carry unchanged."""
    return base64.b64encode(zlib.compress(data, 1 if quickly else 6)).decode()


def unpack(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
