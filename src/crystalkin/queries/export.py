"""Give the graph to other tools. Files are streamed, and get their names only once they are whole."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.queries.graph_files import FILES, FOLDERS, FolderFormat, node_ids
from crystalkin.queries.subgraph import Piece, Scope, read_pieces
from crystalkin.schema.graph import EDGES, GEOMETRY, NODES, TABLES, Values
from crystalkin.schema.rows import GraphCounts
from crystalkin.store import outputs
from crystalkin.store.protocol import Reader

if TYPE_CHECKING:
    import networkx
    import py2neo


class Element(NamedTuple):
    """A node, which has one id, or an edge, which has those of its ends."""

    type: str
    ids: tuple[str, ...]
    properties: Values


def export(reader: Reader, scope: Scope, path: Path, format: str | None) -> GraphCounts:
    """Without a format, the path's suffix names it."""
    if not path.is_dir():
        outputs.check_output(path)
    format = format or path.suffix[1:].lower()
    sizes: Counter[str] = Counter()

    def pieces(scope: Scope) -> Iterator[Piece]:
        for name, rows in read_pieces(reader, scope):
            sizes[name] += len(rows)
            yield name, rows

    if format in FILES:
        scope = replace(scope, described=True)
        with outputs.writing(path) as draft:
            FILES[format](draft, scope.tables, pieces(scope))
    elif format in FOLDERS:
        _fill_folder(path, FOLDERS[format], scope, pieces(scope))
    else:
        raise QueryError(f"name the format of {path}: one of {', '.join([*FILES, *FOLDERS])}")
    return graph_counts(sizes)


def graph_counts(sizes: Counter[str]) -> GraphCounts:
    return GraphCounts(nodes=sum(sizes[name] for name in NODES), edges=sum(sizes[name] for name in EDGES))


def _fill_folder(folder: Path, format: FolderFormat, scope: Scope, pieces: Iterable[Piece]) -> None:
    """It replaces an earlier export of this format whole, lest the two be mixed. Other files stay."""

    def earlier(format: FolderFormat, tables: Iterable[str]) -> list[Path]:
        paths = map(folder.joinpath, format.names(tables))
        return [path for path in paths if path.is_file() and format.wrote(path)]

    if scope.labels_only or scope.dataset is not None:
        with_geometry = [name for name, table in TABLES.items() if GEOMETRY & table.properties.keys()]
        for other in FOLDERS.values():
            for path in earlier(other, with_geometry) if other is not format else ():
                raise QueryError(
                    f"{folder} holds another export ({path.name}), which may have coordinates that this one "
                    "leaves out; name another folder"
                )
    names = format.names(scope.tables)
    with outputs.naming_faults(folder):
        folder.mkdir(exist_ok=True)
        with ExitStack() as stack:
            drafts = {
                name: stack.enter_context(outputs.writing(folder / name, format.wrote)) for name in names
            }
            format.write(drafts, scope.tables, pieces)
        for path in earlier(format, TABLES):
            if path.name not in names:
                path.unlink()


def _elements(reader: Reader, scope: Scope) -> Iterator[Element]:
    scope = replace(scope, described=True)
    tables = scope.tables
    for name, rows in read_pieces(reader, scope):
        table, ids = tables[name], node_ids(tables[name])
        for row in rows.to_pylist():
            properties = {key: row[key] for key in table.properties if row[key] is not None}
            yield Element(name, tuple(prefix + row[column] for column, prefix in ids), properties)


def to_networkx(reader: Reader, scope: Scope) -> "networkx.MultiDiGraph":
    import networkx

    graph = networkx.MultiDiGraph()
    for type, ids, properties in _elements(reader, scope):
        (graph.add_node if type in NODES else graph.add_edge)(*ids, type=type, **properties)
    return graph


def to_py2neo(reader: Reader, scope: Scope) -> "py2neo.Subgraph":
    try:
        from py2neo import Node, Relationship, Subgraph
    except ImportError:
        raise QueryError("this needs py2neo: install crystalkin's `py2neo` extra") from None

    nodes, edges = {}, []
    for type, ids, properties in _elements(reader, scope):
        if type in NODES:
            nodes[ids[0]] = Node(type, **properties)
        else:
            edges.append(Relationship(nodes[ids[0]], type, nodes[ids[1]], **properties))
    if not nodes:
        raise QueryError("nothing is selected, and py2neo has no empty subgraph")
    return Subgraph(nodes.values(), edges)
