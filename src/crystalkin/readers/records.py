"""The two forms of a structure in the readers: a `Record`, not yet parsed, and an `Entry`, as read."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, NoReturn

from crystalkin.crystal.errors import SourceError, StructureError
from crystalkin.crystal.structure import Crystal
from crystalkin.readers.assembly import NO_SITE
from crystalkin.readers.columns import doi_in, name_in
from crystalkin.readers.hydrogen import unmarked_hydrogen
from crystalkin.readers.provenance import Reason, reason_of


@dataclass(frozen=True)
class ReadOptions:
    """What cannot always be worked out from a source."""

    structure_column: str | None = None
    id_column: str | None = None
    systems: frozenset[str] | None = None
    """Chemical systems, such as `Cu-Ge-S`, that limit a remote source."""


@dataclass(frozen=True)
class Entry:
    """One structure as read. It has either a crystal or an error.

    A parser gives what the structure's own text says. `Record.read` adds where that text came from.
    """

    crystal: Crystal | None = None
    repairs: tuple[str, ...] = ()
    name: str | None = None
    """The mineral's or the compound's name."""
    citation: str | None = None
    doi: str | None = None
    """Of the publication, without a prefix: `10.2138/am.2006.2168`."""
    stated_group: int | None = None
    """The number of the space group whose operations the file gave, where it gave any."""
    properties: dict[str, str] = field(default_factory=dict)
    """The table's other columns, the frame's other keys, or a calculation's results."""
    id: str = ""
    source: str = ""
    place: str = ""
    error: str | None = None
    """The place, then the cause."""


@dataclass(frozen=True)
class Record:
    """One structure, not yet parsed, so that the parsing can run in another process.

    A format gives what the file's own text says. `located` and `named` add which file that is.
    """

    parse: Callable[[Any], Entry]
    content: Any = field(repr=False)
    """Text, bytes or plain JSON values."""
    place: str = ""
    """`row 12` from the format, and then `refs.csv, row 12`."""
    id: str = ""
    properties: dict[str, str] = field(default_factory=dict)
    source: str = ""
    """The file's name, or its path inside the folder or archive."""
    named_after: str | None = None
    """Where the source gave no id: the full path of the file whose name was taken for one."""

    def digest(self) -> str:
        """Changes when the content or the properties do, and not when the file is moved."""
        content = self.content
        if not isinstance(content, bytes):
            text = content if isinstance(content, str) else json.dumps(content, default=_plain)
            content = text.encode(errors="replace")
        columns = json.dumps(self.properties, sort_keys=True).encode()
        return hashlib.blake2b(columns + content, digest_size=16).hexdigest()

    @property
    def reason(self) -> Reason | None:
        """Why its database says that it is no reference, if it does."""
        return reason_of(self.content, self.place, self.properties)

    def read(self) -> Entry:
        """Parse and check the structure. A failure is the entry's `error`, never an exception."""
        try:
            entry = self.parse(self.content)
        except Exception as failure:
            cause = str(failure) if isinstance(failure, StructureError) else f"cannot be read: {failure!r}"
            entry = Entry(error=one_line(f"{self.place}: {cause}"))
        entry = replace(
            entry,
            name=name_in(self.properties) or entry.name,
            doi=doi_in(self.properties) or entry.doi,
            properties=entry.properties | self.properties,
            id=self.id,
            source=self.source,
            place=self.place,
        )
        return _with_unmarked_hydrogen(entry, self)


def _with_unmarked_hydrogen(entry: Entry, record: Record) -> Entry:
    crystal = entry.crystal
    if any(NO_SITE in repair for repair in entry.repairs):  # The atom left out explains any missing charge.
        return entry
    evidence = crystal and unmarked_hydrogen(crystal, entry.name, entry.citation, entry.properties)
    if not crystal or not evidence:
        return entry
    if record.reason == "theoretical":
        return entry
    repair = one_line(f"taken to hold hydrogen that it does not list: {evidence}")
    crystal = replace(crystal, unlocated_hydrogen=True, hydrogen_inferred=True)
    return replace(entry, crystal=crystal, repairs=(*entry.repairs, repair))


class NoStructures(SourceError):
    """A file of some other kind. Inside a folder or archive it is counted and passed over."""


def refused(cause: str, place: str = "") -> Record:
    """A record that reads as this error."""
    return Record(_refuse, cause, place)


def _refuse(cause: str) -> NoReturn:
    raise StructureError(cause)


def located(records: Iterable[Record], source: str, place: str) -> Iterator[Record]:
    """Tell each record which file it is in."""
    for record in records:
        yield replace(record, source=source, place=", ".join(filter(None, (place, record.place))))


def named(records: Iterable[Record], stem: str, path: str | None = None) -> Iterator[Record]:
    """A record without an id becomes `stem`, or `stem#3` if it is not alone."""
    records = iter(records)
    first = list(islice(records, 2))
    for position, record in enumerate(chain(first, records), start=1):
        identity = stem if len(first) == 1 else f"{stem}#{position}"
        yield record if record.id else replace(record, id=identity, named_after=path)


def _plain(value: Any) -> Any:
    """An array's repr leaves out its middle."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def one_line(text: str) -> str:
    """Messages quote files, which may hold line breaks, terminal escapes or a megabyte of noise."""
    return "".join(c if c.isprintable() else " " for c in text[:600])
