"""What the rest of crystalkin asks of a store. Reads are Cypher that both engines run; writes are data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from crystalkin.crystal.errors import DatabaseError, QueryError
from crystalkin.crystal.settings import DEFAULT_SETTINGS, Settings
from crystalkin.schema.graph import FORMAT, GEOMETRY, METHOD, NODES, Change, Table, Values
from crystalkin.schema.migrations import upgraded_settings

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")

BUSY_SECONDS = 30.0
"""How long to wait for another process to finish its transaction."""

HEADER_NAME = "crystalkin"


class Conflict(DatabaseError):
    """Another process committed after the revision that a change was made from."""


class Updating(QueryError):
    """A dataset is between two commits of an update, which may be under way or have been cut short."""


class Upgraded(DatabaseError):
    """Another process has finished the upgrade that this one set out on."""


@dataclass(frozen=True)
class Header:
    settings: Settings
    revision: int
    """The number of commits so far."""
    outdated: bool = False
    """An earlier release made the database. `settings` are those that it has once it is upgraded."""


class Reader(Protocol):
    """The graph at one revision."""

    header: Header

    def rows(self, query: str, **parameters: Any) -> list[Values]: ...

    def each(self, query: str, keys: Iterable[str]) -> dict[str, list[Values]]:
        """The rows of a query that starts from the node with key `$key`, for each of many keys."""

    def keys(self, table: Table) -> list[str]:
        """Those of all its nodes."""

    def table(self, table: Table, keys: Sequence[str]) -> "pyarrow.Table":
        """The table's columns, for the nodes with these keys or the edges that lead from them."""

    @cached_property
    def datasets(self) -> dict[str, Values]:
        """By name. Nearly every read starts with these, so they are read once."""
        return {
            row["node"]["name"]: NODES["Dataset"].row(row["node"]) for row in self.rows(lookup("datasets"))
        }

    @cached_property
    def unlinked(self) -> dict[str, str]:
        """The cause, for each chemical system whose linking failed. Its phases say nothing of relations."""
        return {row["name"]: row["cause"] for row in self.rows(lookup("unlinked_systems"))}


class Writing(Protocol):
    """The graph as a writer sees it."""

    location: str

    def read(self, work: Callable[[Reader], T]) -> T: ...

    def commit(self, change: Change, revision: int) -> None:
        """Apply all of the change or none of it, and use it up. `Conflict` unless the graph is still at
        `revision`."""


class Store(Protocol):
    location: str
    """Safe to print."""
    path: Path | None
    """The file, if the graph is in one."""

    def header(self) -> Header | None:
        """None until the database has been created."""

    def create(self, settings: Settings, like: "Store | None" = None) -> None:
        """Make an empty database, unless there is one. A file is no less private than the database `like`."""

    def read(self, work: Callable[[Reader], T], *, outdated: bool = False) -> T:
        """Run `work` on one revision. It may be run again if a writer overtakes it.

        An outdated database is refused, unless `outdated` says that `work` can read it.
        """

    def writing(self) -> AbstractContextManager[Writing]:
        """Others see the block's commits one by one on a server, and all at its end in a file."""

    def rebuilding(self) -> AbstractContextManager[Writing]:
        """An outdated graph in this release's format, with no label or phase, to write its structures into.

        The database is up to date when the block ends well. Until then `read` finds every structure.
        """

    def ask(
        self, query: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None
    ) -> list[Values]:
        """Run a user's query, which `guard.read_query` has passed. Nodes and edges come as dictionaries."""

    def scratch_path(self, name: str) -> Path:
        """Where unfinished work for this database is kept."""

    def scratch_file(self, name: str) -> Path:
        """`scratch_path`, made if it is missing, so that only those who may read the database can read it."""

    def close(self) -> None: ...


def stored_settings(store: Store, asked: Settings | None) -> Settings | None:
    """None if there is no database yet."""
    header = store.header()
    if header and asked and asked != header.settings:
        names = ", ".join(f"{k} = {v}" for k, v in header.settings if v != getattr(asked, k))
        raise DatabaseError(f"{store.location} was made with other settings ({names}); use a new database")
    return header.settings if header else None


@cache
def lookup(name: str) -> str:
    """The text of a query in `cypher/`."""
    return (Path(__file__).parent / "cypher" / f"{name}.cypher").read_text(encoding="utf-8")


def all_rows(reader: Reader, name: str, keys: Iterable[str]) -> list[Values]:
    """The rows of a look-up for all of these keys."""
    return [row for rows in reader.each(lookup(name), keys).values() for row in rows]


def table_rows(reader: Reader, table: Table, keys: Iterable[str]) -> list[Values]:
    """`Reader.table` as a list."""
    wanted = sorted(keys)
    return reader.table(table, wanted).to_pylist() if wanted else []


def table_query(table: Table) -> str:
    """The rows of a table that start from the node with key `$key`."""
    start, *end = (NODES[name] for name in table.ends or [table.name])
    pattern = f"(a:{start.name} {{{start.key}: $key}})"
    values = [f"a.`{name}`" for name in table.properties]
    if end:
        pattern += f"-[r:{table.name}]->(b:{end[0].name})"
        values = [f"a.{start.key}", f"b.{end[0].key}", *(f"r.`{name}`" for name in table.properties)]
    columns = ", ".join(f"{value} AS `{name}`" for value, name in zip(values, table.columns, strict=True))
    return f"MATCH {pattern} RETURN {columns}"


def read_datasets(reader: Reader) -> dict[str, Values]:
    return reader.datasets


def unlinked_datasets(reader: Reader) -> set[str]:
    """Those with a structure in a chemical system whose linking failed."""
    return {
        row["dataset"]
        for name in ("system_entries", "system_hosts")
        for row in all_rows(reader, name, reader.unlinked)
    }


def check_linked(reader: Reader, systems: Iterable[str]) -> None:
    """Refuse an answer that would rest on links that were never made."""
    for system in sorted(reader.unlinked.keys() & systems):
        raise QueryError(
            f"the references in {system} are not linked ({reader.unlinked[system]}); "
            "run their ingest again to link them"
        )


def no_such_dataset(name: str, datasets: Iterable[str]) -> QueryError:
    return QueryError(f"there is no dataset {name!r}; the database has {', '.join(datasets) or 'none'}")


def header_values(settings: Settings) -> Values:
    return {
        "name": HEADER_NAME,
        "format": FORMAT,
        "method": METHOD,
        "settings": settings.model_dump_json(),
        "defaults": DEFAULT_SETTINGS.model_dump_json(),
    }


def parse_header(values: Mapping[str, Any], location: str) -> Header:
    versions = {"format": (values["format"], FORMAT), "method": (values.get("method", 1), METHOD)}
    for name, (stored, own) in versions.items():
        if stored > own:
            raise DatabaseError(
                f"{location} has {name} {stored}, which is newer than this release's {own}; "
                "upgrade crystalkin"
            )
    outdated = any(stored < own for stored, own in versions.values())
    try:
        settings = (
            upgraded_settings(dict(values)) if outdated else Settings.model_validate_json(values["settings"])
        )
    except ValueError:
        raise DatabaseError(
            f"{location} has settings that this release does not know; upgrade crystalkin"
        ) from None
    return Header(settings, values.get("revision") or 0, outdated)


def check_current(header: Header, location: str) -> None:
    if header.outdated:
        raise DatabaseError(f"{location} is being upgraded, or is of an earlier release; open it again")


def missing(location: str) -> DatabaseError:
    return DatabaseError(f"there is no crystalkin database at {location}; ingest some references first")


def busy(location: str) -> DatabaseError:
    return DatabaseError(f"{location} is busy: another process is using it; try again when that has finished")


def timed_out(seconds: float) -> QueryError:
    return QueryError(f"the query was stopped at its time limit of {seconds:g} s")


def shown_properties(values: Values) -> Values:
    """What a user's query gives for a whole node or edge: all but the packed coordinates."""
    return {name: values[name] for name in sorted(values.keys() - GEOMETRY) if values[name] is not None}


def one_line(error: object) -> str:
    return " ".join(str(error).split())
