"""What a SOURCE may be, and the scan that streams one."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from crystalkin.crystal.errors import SourceError, StructureError
from crystalkin.readers import amcsd, objects
from crystalkin.readers.files import Walk
from crystalkin.readers.provenance import EntrySelection
from crystalkin.readers.records import Entry, ReadOptions, Record, located, named, one_line, refused
from crystalkin.readers.tables import json_files
from crystalkin.readers.tables.structure_column import find_rows, holds_structure, in_cell, in_text

_DEFAULTS = ReadOptions()
_REMOTE = ("optimade:", "cod:", "http://", "https://")
_FILE_NAME = re.compile(r".*(?:[/\\].*|\.[A-Za-z][A-Za-z0-9]{0,8})")
"""One line with a folder or an extension."""


class Scan:
    """The records of a source, streamed in a fixed order. Each iteration reads the source afresh."""

    def __init__(
        self, name: str, read: Callable[[Walk], Iterator[Record]], options: ReadOptions, batch: bool = False
    ) -> None:
        self.name = name
        self._read = read
        self._walk = Walk(options)
        self._batch = batch

    @property
    def passed_over(self) -> int:
        """How many files in folders and archives held no structures, so far."""
        return self._walk.passed_over

    @property
    def cut_short(self) -> list[str]:
        """The files and folders that could not be read to their end, so far."""
        return self._walk.cut_short

    @property
    def passed_over_names(self) -> list[str]:
        """The first of the files that were passed over."""
        return self._walk.passed_over_names

    def __iter__(self) -> Iterator[Record]:
        return self._pass(Walk(self._walk.options))

    def references(self, selection: EntrySelection) -> Iterator[Record]:
        """The records that may serve as references. `selection` counts the others."""
        for record in self._pass(Walk(self._walk.options, selection)):
            if selection.admits(record.id, record.reason):
                yield record

    def _pass(self, walk: Walk) -> Iterator[Record]:
        self._walk = walk
        empty = True
        for record in self._read(walk):
            empty = False
            yield record
        # That a service has nothing in a chemical system is an answer.
        searched = walk.selection and walk.selection.coverage and walk.selection.coverage.scope != "all"
        if empty and not self._batch and not searched:
            others = f" (passed over: {self.passed_over} of other kinds)" if self.passed_over else ""
            raise SourceError(f"{self.name} holds no structure{others}")

    def only(self) -> Record:
        """The record of a source that must hold one structure."""
        records = iter(self)
        record = next(records, None)
        if record is None:
            raise SourceError("the batch holds no structure, and this takes one")
        if next(records, None):
            raise SourceError(f"{self.name} holds several structures, and this takes one")
        return record


def scan(source: Any, options: ReadOptions = _DEFAULTS) -> Scan:
    """Stream a path, a named or remote source, text, a structure in memory, or a batch of these.

    A source that is missing fails here. One that is ambiguous or empty fails when it is iterated.
    A batch in memory never fails: each sample is one record, and no samples are no records.
    """
    if isinstance(source, Scan):
        return source
    members = source if isinstance(source, list | tuple) else [source]
    names = bool(members) and (_is_path(source) or all(map(_is_meant_as_name, members)))
    for member in members if names else ():
        check_exists(member)
    name = _name(members[0]) if names and len(members) == 1 else "structures"
    return Scan(name, lambda walk: _records(source, walk), options, batch=not names)


def scan_upload(name: str, data: bytes) -> Scan:
    """A file's bytes. Its name only chooses the format: it is never taken for a path or an address."""
    name = one_line(name.replace("\\", "/").rsplit("/", 1)[-1]) or "upload"
    return Scan(name, lambda walk: walk.upload(name, data), _DEFAULTS)


def read_one(source: Any, options: ReadOptions = _DEFAULTS) -> Entry:
    """The source's only structure, or an error."""
    entry = scan(source, options).only().read()
    if entry.error:
        raise StructureError(entry.error)
    return entry


def check_exists(source: Any) -> None:
    """For a path or a named source. A remote one is not asked."""
    if is_remote(source):
        return
    if named_kind(source):
        amcsd.locate()
    elif not _is_stored(source):
        raise SourceError(one_line(f"{source}: no such file or folder"))


def names_nothing(source: Any) -> bool:
    """Text that has the form of a file's name, though there is no such file. It may be a stored id."""
    return isinstance(source, str) and _is_path(source) and not _is_stored(source)


def named_kind(source: Any) -> Literal["experimental"] | None:
    """The kind of a named source. A folder of the same name is `./amcsd`, or a Path."""
    is_named = isinstance(source, str) and (source in ("amcsd", "cod") or source.startswith("cod:"))
    return "experimental" if is_named else None


def is_remote(source: Any) -> bool:
    return isinstance(source, str) and (source == "cod" or source.lower().startswith(_REMOTE))


def _is_path(source: Any) -> bool:
    if isinstance(source, str):
        return bool(source.strip()) and "\n" not in source and source[0] != "{" and len(source) < 4096
    return isinstance(source, os.PathLike)


def _is_stored(source: Any) -> bool:
    """A file, a folder, or a named or remote source, as against a value in memory."""
    if not _is_path(source):
        return False
    # Path.expanduser raises on an unknown user, and Path.exists on too long a name.
    return is_remote(source) or bool(named_kind(source)) or os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111


def _is_meant_as_name(member: Any) -> bool:
    """Among file names a missing one is a slip. Among a model's samples, a line of nonsense is a sample."""
    if isinstance(member, str) and _is_path(member) and not _is_stored(member):
        return bool(_FILE_NAME.fullmatch(member)) and "\\n" not in member
    return _is_path(member)


def _name(source: Any) -> str:
    if is_remote(source) or named_kind(source):
        return str(source)
    return one_line(Path(os.path.abspath(source)).name)  # noqa: PTH100


def _records(source: Any, walk: Walk, label: str = "structure") -> Iterator[Record]:
    options = walk.options
    if isinstance(source, Record):
        yield source
    elif _is_stored(source):
        yield from _stored(source, walk)
    elif isinstance(source, str):
        yield from _from_memory(in_text(source, options), label, walk)
    elif _is_data_frame(source):
        rows = ({str(k): v for k, v in row.items()} for row in source.to_dict("records"))
        yield from _from_memory(find_rows(rows, options, in_memory=True), label, walk)
    elif record := _structure(source, options):
        yield from _from_memory([record], label, walk)
    elif isinstance(source, Mapping):
        for key, member in source.items():
            yield from _under_id(str(key), member, walk)
    elif isinstance(source, Iterable):
        for position, member in enumerate(source, start=1):
            if _is_stored(member) or _is_batch(member, options):
                yield from _records(member, walk, f"{label} {position}")
            else:
                yield from _from_memory([_sample(member, options)], f"{label} {position}", walk)
    else:
        raise SourceError(
            f"cannot read a {type(source).__name__}: give a path, CIF text, a Structure or Atoms"
        )


def _stored(source: Any, walk: Walk) -> Iterator[Record]:
    if is_remote(source):
        from crystalkin.readers import remote

        return remote.records(source, walk.options.systems, walk.selection or EntrySelection())
    if named_kind(source):
        if walk.selection:
            walk.selection.total = amcsd.size(amcsd.locate())
        return amcsd.records(amcsd.locate())
    return walk.path(Path(os.path.expanduser(source)))  # noqa: PTH111


def _under_id(identity: str, member: Any, walk: Walk) -> Iterator[Record]:
    """The caller's id replaces any other. The structures of a file that holds several are `id#1`, `id#2`."""
    if _is_stored(member) or _is_batch(member, walk.options):
        records = _or_refused(_records(member, walk, identity), identity)
    else:
        records = located([_sample(member, walk.options)], "memory", identity)
    return named((replace(record, id="") for record in records), identity)


def _or_refused(records: Iterator[Record], place: str) -> Iterator[Record]:
    """An id always has a row, also when its file holds no structure."""
    try:
        yield next(records)
    except (SourceError, StopIteration) as failure:
        yield replace(refused(str(failure) or "holds no structure", place), source="memory")
    else:
        yield from records


def _from_memory(records: Iterable[Record], label: str, walk: Walk) -> Iterator[Record]:
    """Named by content. By position, the first structure of the next call would replace this one."""
    for record in located(records, "memory", label):
        identity = record.id or walk.distinct("structure-" + replace(record, properties={}).digest()[:10])
        yield replace(record, id=identity)


def _is_data_frame(value: Any) -> bool:
    return hasattr(type(value), "itertuples")


def _structure(value: Any, options: ReadOptions) -> Record | None:
    """The record of an object that is one structure, or of a serialised entry."""
    if isinstance(value, bytes):
        return in_cell(value, options)
    if isinstance(value, Mapping) and ("@class" in value or value.get("type") == "structures"):
        return json_files.entry(dict(value), options)
    return objects.find(value, options)


def _is_batch(value: Any, options: ReadOptions) -> bool:
    """Inside a batch, a container is another batch only if it holds structures and nothing else."""
    if _is_data_frame(value):
        return True
    if isinstance(value, Mapping):
        members = [] if any(map(json_files.names_a_structure, value)) else list(value.values())
    else:
        members = list(value) if isinstance(value, list | tuple) else []
    return isinstance(value, Iterator | Scan | Record) or (
        bool(members) and all(_is_stored(m) or holds_structure(m) for m in members)
    )


def _sample(value: Any, options: ReadOptions) -> Record:
    """One record, whatever the value is."""
    try:
        if _is_meant_as_name(value):
            return refused(f"{value}: no such file or folder")
        if isinstance(value, str):
            return in_cell(value, options)
        record = _structure(value, options)
        if record is None and isinstance(value, Mapping):  # A table's row, with a structure in one field.
            record = json_files.entry({str(key): cell for key, cell in value.items()}, options)
    except Exception as failure:  # The caller's object may fail in any way.
        return refused(f"cannot be read: {failure}")
    return record or refused(f"is a {type(value).__name__}, not a structure")
