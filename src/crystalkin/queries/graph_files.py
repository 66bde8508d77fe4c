"""The formats of an export. Whole columns are turned into text at once, which is far quicker than rows."""

import csv
import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.sax.saxutils import escape

import pyarrow
from pyarrow import compute, parquet
from pyarrow.csv import CSVWriter

from crystalkin import SIGNATURE
from crystalkin.queries.subgraph import Piece
from crystalkin.schema.arrow import to_arrow
from crystalkin.schema.graph import GEOMETRY, TABLES, Table

_TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}
"""GraphML and Neo4j's importer use the same names."""


def node_ids(table: Table) -> list[tuple[str, str]]:
    """The column and the prefix of a node's id, or of the ids of an edge's ends."""
    ends = zip(("from_key", "to_key"), table.ends, strict=True) if table.ends else [(table.key, table.name)]
    return [(column, f"{name}:") for column, name in ends]


def write_graphml(path: Path, tables: dict[str, Table], pieces: Iterable[Piece]) -> None:
    keys = {
        ("edge" if table.ends else "node", name): kind
        for table in tables.values()
        for name, kind in ({"type": str} | table.properties).items()
    }
    head = [
        '<?xml version="1.0" encoding="utf-8"?>',
        f"<!-- {SIGNATURE} -->",
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *(
            f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{_TYPES[kind]}"/>'
            for (tag, name), kind in keys.items()
        ),
        '<graph edgedefault="directed">\n',
    ]
    with path.open("wb") as file:
        file.write("\n".join(head).encode())
        for name, rows in pieces:
            table = tables[name]
            tag, attributes = ("edge", ["source", "target"]) if table.ends else ("node", ["id"])
            parts: list[Any] = [f"<{tag}"]
            for attribute, (column, prefix) in zip(attributes, node_ids(table), strict=True):
                parts += [f' {attribute}="{prefix}', _text(rows, column, '[&<>"\r\n\t]', _xml_attribute), '"']
            parts.append(f'><data key="{tag}_type">{name}</data>')
            for column in table.properties:
                text = _text(rows, column, "[&<>\r]", _xml_text)
                parts.append(_joined(f'<data key="{tag}_{column}">', text, "</data>"))
            _write_lines(file, [*parts, f"</{tag}>\n"], "")
        file.write(b"</graph>\n</graphml>\n")


def _xml_text(text: str) -> str:
    return escape(text, {"\r": "&#13;"})


def _xml_attribute(text: str) -> str:
    return escape(text, {'"': "&quot;", "\r": "&#13;", "\n": "&#10;", "\t": "&#9;"})


def write_json(path: Path, tables: dict[str, Table], pieces: Iterable[Piece]) -> None:
    """Node-link data. The format takes `id` for itself, so a structure's id becomes `structure_id`."""

    def text(rows: pyarrow.Table, column: str) -> pyarrow.Array:
        return _text(rows, column, r'["\\]|[^ -~]', lambda each: json.dumps(each)[1:-1])

    with path.open("wb") as file:
        graph = json.dumps({"comment": SIGNATURE})
        file.write(f'{{"directed": true, "multigraph": true, "graph": {graph}, "nodes": ['.encode())
        separator, in_edges = b"\n", False
        for name, rows in pieces:
            table = tables[name]
            if table.ends and not in_edges:
                separator, in_edges = b'\n], "edges": [\n', True
            parts: list[Any] = ["{"]
            for field, (column, prefix) in zip(
                ("source", "target") if table.ends else ["id"], node_ids(table), strict=True
            ):
                parts += [f'"{field}": "{prefix}', text(rows, column), '", ']
            parts.append(f'"type": "{name}"')
            for column, kind in table.properties.items():
                field, quote = "structure_id" if column == "id" else column, '"' if kind is str else ""
                parts.append(_joined(f', "{field}": {quote}', text(rows, column), quote))
            file.write(separator)
            _write_lines(file, [*parts, "}"], ",\n")
            separator = b",\n"
        file.write(b"\n]}\n" if in_edges else b'\n], "edges": []}\n')


def _text(rows: pyarrow.Table, name: str, special: str, escaped: Callable[[str], str]) -> pyarrow.Array:
    """A column as text. The values in which the pattern `special` is found go through `escaped`."""
    column = rows[name].combine_chunks()
    if pyarrow.types.is_floating(column.type):
        return compute.replace_substring_regex(column.cast("string"), r"^(-?\d+)$", r"\1.0")
    if not pyarrow.types.is_string(column.type) or name in GEOMETRY:  # geometry is base64
        return column.cast("string")
    awkward = compute.match_substring_regex(column, special).fill_null(False)
    replacements = [escaped(each) for each in column.filter(awkward).to_pylist()]
    return (
        compute.replace_with_mask(column, awkward, pyarrow.array(replacements, "string"))
        if replacements
        else column
    )


def _joined(*parts: Any) -> pyarrow.Array:
    """Null where a column is."""
    return compute.binary_join_element_wise(*parts, "")


def _write_lines(file: IO[bytes], parts: list[Any], separator: str) -> None:
    lines = compute.binary_join_element_wise(*parts, "", null_handling="replace")
    (text,) = compute.binary_join(pyarrow.ListArray.from_arrays([0, len(lines)], lines), separator)
    file.write(text.as_buffer())


class FolderFormat(NamedTuple):
    """A format with one file a table."""

    suffix: str
    header: Callable[[Table], list[str]]
    writer: Callable[[Path, pyarrow.Schema], Any]
    read_header: Callable[[Path], list[str]]
    arguments: Callable[[dict[str, Table]], str] | None = None
    """The text of `ARGUMENTS`."""

    def names(self, tables: Iterable[str]) -> list[str]:
        return [name + self.suffix for name in tables] + ([ARGUMENTS] if self.arguments else [])

    def wrote(self, path: Path) -> bool:
        """Whether a file that has one of `names` is an earlier export's, by its first columns."""
        try:
            if path.name == ARGUMENTS:
                return set(_IMPORTER_OPTIONS) <= set(path.read_text(encoding="utf-8").split())
            own, found = self.header(TABLES[path.stem]), self.read_header(path)
        except (ValueError, csv.Error):
            return False
        return found[:2] == own[:2]

    def write(self, paths: dict[str, Path], tables: dict[str, Table], pieces: Iterable[Piece]) -> None:
        """`paths` has one for each of `names`."""
        with ExitStack() as stack:
            files = {}
            for name, table in tables.items():
                schema = to_arrow(table.columns, []).rename_columns(self.header(table)).schema
                files[name] = stack.enter_context(self.writer(paths[name + self.suffix], schema))
            for name, rows in pieces:
                files[name].write_table(rows.rename_columns(self.header(tables[name])))
        if self.arguments:
            paths[ARGUMENTS].write_text(self.arguments(tables), encoding="utf-8")


ARGUMENTS = "import.args"
_IMPORTER_OPTIONS = ("--multiline-fields=true", "--read-buffer-size=64m")


def _importer_arguments(tables: dict[str, Table]) -> str:
    files = [
        f"--{'relationships' if each.ends else 'nodes'}={name}={name}.csv" for name, each in tables.items()
    ]
    return "\n".join([*files, *_IMPORTER_OPTIONS, ""])


def _importer_header(table: Table) -> list[str]:
    typed = [f"{name}:{_TYPES[kind]}" for name, kind in table.properties.items()]
    if table.ends:
        return [f":START_ID({table.ends[0]})", f":END_ID({table.ends[1]})", *typed]
    return [f"{table.key}:ID({table.name})", *typed[1:]]


def _csv_header(path: Path) -> list[str]:
    with path.open(encoding="utf-8", newline="") as file:
        return next(csv.reader(file), [])


def _parquet_writer(path: Path, schema: pyarrow.Schema) -> Any:
    """Geometry is compressed already."""
    packed = [name for name in schema.names if name not in GEOMETRY]
    compression = dict.fromkeys(packed, "snappy")
    return parquet.ParquetWriter(
        path, schema, compression=compression, use_dictionary=packed, write_statistics=packed
    )


FILES = {"graphml": write_graphml, "json": write_json}
FOLDERS = {
    "parquet": FolderFormat(
        ".parquet",
        lambda table: list(table.columns),
        _parquet_writer,
        lambda path: parquet.read_schema(path).names,
    ),
    # Arrow quotes text, so that the importer tells empty from null.
    "neo4j-csv": FolderFormat(".csv", _importer_header, CSVWriter, _csv_header, _importer_arguments),
}
