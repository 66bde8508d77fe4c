"""JSON and JSON Lines, streamed: one structure, a list, a mapping of ids, or an object that holds a list."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO, Any

from crystalkin.crystal.errors import SourceError, StructureError
from crystalkin.readers import dictionaries, limits
from crystalkin.readers.columns import id_of, scalars
from crystalkin.readers.records import NoStructures, ReadOptions, Record, refused
from crystalkin.readers.streams import lines_of
from crystalkin.readers.tables.structure_column import holds_structure, in_cell, structure_column

_PATIENCE = 1_000
"""A list with no structure among this many values is a list of something else."""
_CHUNK = 2**18
_SPACE = re.compile(r"[\s,]*")
_FIELD = re.compile(r"(?i)\D{0,30}(?:struct|cif|atoms|attributes|poscar)\D{0,30}")
"""The key of an entry's own structure. Any other key above a structure is its id."""
_NESTS = ("output", "entry", "entries")
_PARTS = (*_NESTS, "input", "orig_inputs")
"""The parts of one document of the Materials Project. The first that has a structure is read."""
_DECODER = json.JSONDecoder(strict=False)
_OWN_LISTS = (
    "sites",
    "coords",
    "elements",
    "lattice_mat",
    "numbers",
    "positions",
    "cell",
    *dictionaries.OPTIMADE_FIELDS,
    *dictionaries.OPTIMADE_SPAN_FIELDS,
)
"""Lists that are part of one structure. Any other list may be a long one of many."""


def find(stream: IO[str], options: ReadOptions) -> Iterator[Record]:
    return _entries(_Stream(stream).values(), options)


def find_lines(stream: IO[str], options: ReadOptions) -> Iterator[Record]:
    """A broken line costs only itself."""
    start = stream.read(1)
    if start == "[":  # One list, despite the extension.
        return _entries(_Stream(stream, start).values(), options)
    lines = lines_of(stream)
    lines = chain([start] if start == "\n" else [start + next(lines, "")], lines)

    def values() -> Iterator[tuple[str | None, Any]]:
        for number, line in enumerate(lines, start=1):
            try:
                if text := line.strip().rstrip(","):
                    yield None, _DECODER.decode(text)
            except (ValueError, RecursionError):
                yield None, refused("is cut off, or is not JSON", f"line {number}")

    return _entries(values(), options)


def _entries(values: Iterable[tuple[str | None, Any]], options: ReadOptions) -> Iterator[Record]:
    """Values with no structure are refused if others have one; if none has, the file is of another kind."""
    waiting: list[Record] = []
    count, started = 0, False
    for key, value in _flattened(values):
        if isinstance(value, dict) and ("x-optimade" in value or _is_other_resource(value)):
            continue
        record = value if isinstance(value, Record) else entry(value, options)
        if record is None and key is not None:
            continue
        count += 1
        started |= record is not None and record is not value
        record = record or replace(refused("has no structure"), id=_id_in(value, options))
        waiting.append(replace(record, place=record.place or f"entry {count}", id=record.id or key or ""))
        if started:
            yield from waiting
            waiting.clear()
        elif count > _PATIENCE:
            break
    if not started:
        raise NoStructures("holds no pymatgen or OPTIMADE structure")


def _flattened(values: Iterable[tuple[str | None, Any]]) -> Iterator[tuple[str | None, Any]]:
    """The Materials Project nests structures: a material has `entries` by functional, and a task an `output`.

    Each inner entry takes the outer one's plain values, and its id if it is the only one.
    """
    for key, value in values:
        inner = _inner_entries(value)
        if not inner:
            yield key, value
            continue
        outer = dictionaries.keys_of(value)
        identity, shared = id_of(outer, None)
        for name, nested in inner.items():
            if len(inner) == 1:
                yield key or ("" if identity or name in _NESTS else name), outer | nested
            else:
                own = scalars(nested).get("entry_id") or "-".join(filter(None, (identity or key, name)))
                yield own, shared | nested | ({"id": own} if identity else {})


def _inner_entries(value: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(value, dict) or not any(name in value for name in _NESTS) or _has_structure(value):
        return {}
    for name in _NESTS:
        nest = value.get(name)
        if isinstance(nest, dict) and holds_structure(nest):
            return {name: nest if "structure" in nest else {"structure": nest}}
        if isinstance(nest, dict | list):
            members = nest.items() if isinstance(nest, dict) else enumerate(nest, start=1)
            if found := {str(k): v for k, v in members if isinstance(v, dict) and holds_structure(v)}:
                return found
    return {}


def _has_structure(value: dict[str, Any]) -> bool:
    """In itself or in a field of its own, as against one level further down."""
    fields = (cell for name, cell in value.items() if name not in _PARTS)
    return holds_structure(value) or any(map(holds_structure, fields))


def names_a_structure(key: Any) -> bool:
    """Such as `cif` or `final_structure`."""
    return isinstance(key, str) and bool(_FIELD.fullmatch(key))


def _is_other_resource(value: dict[str, Any]) -> bool:
    return value.get("type") in ("info", "references", "links", "files", "calculations") and "id" in value


def _id_in(value: Any, options: ReadOptions) -> str:
    return id_of(scalars(value), options.id_column)[0] if isinstance(value, dict) else ""


def entry(value: Any, options: ReadOptions) -> Record | None:
    """A structure, or an object with a structure in one of its fields and properties in the others."""
    if isinstance(value, list):  # A row of a table, as in Matbench.
        value = {f"column {number}": cell for number, cell in enumerate(value, start=1)}
    if not isinstance(value, dict):
        return in_cell(value, options) if holds_structure(value) else None
    if value.get("type") == "structures" and isinstance(value.get("attributes"), dict):
        value = {"cartesian_site_positions": None, **value["attributes"], "id": value.get("id")}
    if dictionaries.is_structure(value):
        record, keys = Record(dictionaries.parse, value), value
    else:
        try:
            column = structure_column(list(value), [value], options)
        except NoStructures:
            return None
        except SourceError:
            if not options.structure_column:
                raise
            return None
        record, keys = in_cell(value[column], options), {k: v for k, v in value.items() if k != column}
    identity, properties = id_of(dictionaries.keys_of(keys), options.id_column)
    if not isinstance(record.content, str):  # Text is quicker to hash and to send to a worker.
        try:
            record = replace(record, content=json.dumps(record.content))
        except RecursionError:
            record = refused("is nested too deeply to be a structure")
    return replace(record, id=identity or record.id, properties=record.properties | properties)


class _Stream:
    """Walks the outer levels of a JSON text, and decodes what is inside one value at a time."""

    def __init__(self, stream: IO[str], start: str = "") -> None:
        self._stream = stream
        self._text = start
        self._position = 0

    def values(self) -> Iterator[tuple[str | None, Any]]:
        """Each candidate with its key: None in a plain list, where all should be structures, else text."""
        while start := self._next():
            if start == "[":
                yield from ((None, value) for value in self._list())
            elif start == "{":
                yield from self._object()
            else:
                raise NoStructures("is not a JSON list or object: something other than { or [ starts a value")

    def _object(self) -> Iterator[tuple[str | None, Any]]:
        """Either one entry, or a container of them. Which, is known once a member proves to be an entry."""
        self._position += 1
        members: dict[str, Any] = {}
        container = False
        while self._next() != "}":
            key = self._value()
            if self._next() != ":" or not isinstance(key, str):
                raise StructureError("is cut off, or is not JSON")
            self._position += 1
            if self._next() == "[" and key not in _OWN_LISTS:
                for value in _from_first_entry(self._list()):
                    container = True
                    yield None, value
                continue
            value = self._value()
            if not names_a_structure(key) and key not in _PARTS and _is_entry(value):
                container = True
                yield ("" if key == "data" or "numbers" in value else key), value
            elif len(members) < 10_000:
                members[key] = value
        self._position += 1
        if not container or _is_entry(members):
            yield from _rows_of(members)

    def _list(self) -> Iterator[Any]:
        self._position += 1
        while self._next() != "]":
            yield self._value()
        self._position += 1

    def _next(self) -> str:
        """The next character that matters, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._position)
            self._position = space.end() if space else self._position
            if self._position < len(self._text) or not self._fill():
                return self._text[self._position : self._position + 1]

    def _value(self) -> Any:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except RecursionError:
                raise StructureError("is nested too deeply to be a file of structures") from None
            except ValueError as failure:
                if not self._fill():
                    raise StructureError(
                        f"is cut off, or is not JSON ({getattr(failure, 'msg', failure)})"
                    ) from None
            else:
                # A number at the end of the buffer may go on in the next chunk.
                if end + 3 < len(self._text) or not self._fill():
                    self._position = end
                    return value

    def _fill(self) -> bool:
        pending = len(self._text) - self._position
        if pending > limits.STRUCTURE_BYTES:
            raise StructureError(
                f"a JSON value is broken, or longer than the limit of {limits.STRUCTURE_BYTES >> 20} MiB"
            )
        more = self._stream.read(max(_CHUNK, pending))
        if more:
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)


def _is_entry(value: Any) -> bool:
    if not isinstance(value, dict):
        return any(map(holds_structure, value)) if isinstance(value, list) else holds_structure(value)
    return (
        value.get("type") == "structures"
        or holds_structure(value)
        or any(map(holds_structure, value.values()))
        or bool(_inner_entries(value))
    )


def _from_first_entry(values: Iterable[Any]) -> Iterator[Any]:
    """All of a list if it proves to be one of entries, and otherwise nothing."""
    waiting: list[Any] | None = []
    for value in values:
        if waiting is not None and _is_entry(value):
            yield from waiting
            waiting = None
        if waiting is None:
            yield value
        elif len(waiting) < _PATIENCE:
            waiting.append(value)


def _rows_of(members: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The object itself, unless it is a table by columns, as pandas writes by default."""
    columns = {name: cells for name, cells in members.items() if isinstance(cells, dict)}
    for cells in () if _is_entry(members) else columns.values():
        if any(map(holds_structure, cells.values())):
            for key in cells:
                yield (
                    "" if key.isdecimal() else key,
                    {name: other.get(key) for name, other in columns.items()},
                )
            return
    yield "", members
