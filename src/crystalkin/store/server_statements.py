"""Neo4j's dialect for writing. A server may hold other people's data, which these statements leave alone."""

from collections.abc import Iterator
from typing import Any

from crystalkin.schema.graph import EDGES, NODES, TABLES, Change

INDEXED = [name for name in NODES if name not in ("Header", "Dataset")]
"""Headers and datasets are few and need no index, so their labels can be shared with other people."""

_INDEXES = {
    "Structure": ("id", "dataset", "formula", "chemical_system"),
    "Label": ("chemical_system",),
    "Phase": ("sword", "chemical_system"),
}
# What tells our nodes from others with their label. Those of any other table have a key and a `sword`.
_OWN = {
    "Header": "{0}.name = 'crystalkin' AND {0}.settings IS NOT NULL",
    "Dataset": "{0}.complete IS NOT NULL "
    "AND {0}.kind IN ['experimental', 'computed', 'generated', 'unspecified']",
    "ChemicalSystem": "{0}.name IS NOT NULL AND {0}.size IS NOT NULL",
    "StructureType": "{0}.key IS NOT NULL AND {0}.space_group IS NOT NULL AND {0}.inferred IS NOT NULL",
    "TypeCatalogue": "{0}.key IS NOT NULL AND {0}.wyckoff_set IS NOT NULL",
}


def own_nodes(name: str, variable: str = "n", key: str | None = None) -> str:
    """The pattern of a table's nodes, or of the one whose key is the expression `key`."""
    identity = f" {{{NODES[name].key}: {key}}}" if key else ""
    condition = _OWN.get(name, f"{{0}}.{NODES[name].key} IS NOT NULL AND {{0}}.sword IS NOT NULL")
    return f"({variable}:{name}{identity} WHERE {condition.format(variable)})"


LOCK = f"MATCH {own_nodes('Header', 'h')} SET h.locked = true REMOVE h.locked"


def schema_statements() -> Iterator[str]:
    yield "CREATE CONSTRAINT IF NOT EXISTS FOR (n:CrystalkinLock) REQUIRE n.name IS UNIQUE"
    for name in INDEXED:
        yield f"CREATE CONSTRAINT IF NOT EXISTS FOR (n:{name}) REQUIRE n.{NODES[name].key} IS UNIQUE"
        for column in _INDEXES.get(name, ()):
            yield f"CREATE INDEX IF NOT EXISTS FOR (n:{name}) ON (n.{column})"


def statements(change: Change) -> Iterator[tuple[str, list[Any]]]:
    """Each statement with its `$rows`.

    People annotate our nodes with properties and edges of their own. So a node that is deleted and added
    again stays in place, and one that goes for good leaves a stub wherever such an edge needs it.
    """
    added = dict(change.added)
    updated = dict(change.updated)
    for name, keys in change.deleted.items():
        table = NODES[name]
        again = [row for row in added.get(name, ()) if row[table.key] in keys]
        added[name] = [row for row in added.get(name, ()) if row[table.key] not in keys]
        updated[name] = [*updated.get(name, ()), *map(table.row, again)]
        match = f"UNWIND $rows AS key MATCH {own_nodes(name, key='key')}"
        if edges := "|".join(each.name for each in EDGES.values() if name in each.ends):
            yield f"{match} MATCH (n)-[edge:{edges}]-() DELETE edge", sorted(keys)
        gone = sorted(keys - {row[table.key] for row in again})
        yield f"{match} WHERE NOT EXISTS {{ (n)--() }} DELETE n", gone
        emptied = ", ".join(f"n.{each}" for each in table.properties if each != table.key)
        yield f"{match} SET n:Removed{name} REMOVE n:{name}, {emptied}", gone
    for name, keys in change.detached.items():
        start = own_nodes(EDGES[name].ends[0], key="key")
        yield f"UNWIND $rows AS key MATCH {start}-[edge:{name}]->() DELETE edge", sorted(keys)
    for name, rows in updated.items():
        yield f"UNWIND $rows AS row MATCH {own_nodes(name, key=f'row.{NODES[name].key}')} SET n += row", rows
    for name, table in TABLES.items():
        if table.ends:
            start = own_nodes(table.ends[0], "a", "row.from_key")
            end = own_nodes(table.ends[1], "b", "row.to_key")
            values = ", ".join(f"{each}: row.{each}" for each in table.properties)
            creation = f"MATCH {start} MATCH {end} CREATE (a)-[:{name} {{{values}}}]->(b)"
        else:
            creation = f"CREATE (n:{name}) SET n = row"
        yield f"UNWIND $rows AS row {creation}", added.get(name, [])
