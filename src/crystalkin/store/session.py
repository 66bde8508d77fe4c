"""One ladybug file while it is open, and the engine's dialect for writing."""

import resource
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ladybug

from crystalkin.crystal.errors import DatabaseError, QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.schema.graph import NODES, TABLES, Change, Table, Values
from crystalkin.store.protocol import (
    Header,
    Reader,
    header_values,
    lookup,
    one_line,
    parse_header,
    shown_properties,
    table_query,
    timed_out,
)

if TYPE_CHECKING:
    import pyarrow

POOL_BYTES = 512 << 20
"""The engine's cache and working memory. Left alone, it takes 80% of the machine's."""

_ARROW_ROWS = 20_000
_FEW_KEYS = 50
"""Up to here, a look-up for each is quicker than one scan for all."""

_TYPES = {str: "STRING", int: "INT64", float: "DOUBLE", bool: "BOOLEAN"}


class Session(Reader):
    """The open file. While it is open for reading, it never changes."""

    header: Header

    def __init__(self, path: Path, *, writable: bool, frugal: bool = False) -> None:
        # A checkpoint holds a column of up to 131,072 rows in memory, which for large cells is more.
        pool = POOL_BYTES + (2 * path.stat().st_size if writable and path.exists() else 0)
        if frugal:  # An ingest reads most pages once, while its workers need the memory.
            pool = min(pool, max(POOL_BYTES // 2, path.stat().st_size // 16))
        self.database = ladybug.Database(
            path,
            read_only=not writable,
            buffer_pool_size=min(pool, _address_space()),
            max_db_size=_address_space(),
            compression=False,  # geometry is compressed already, and trying again doubles a commit's cost
            max_num_threads=1,  # the cores are for the workers, and a look-up is quickest on one
        )
        self._connection = ladybug.Connection(self.database)

    @classmethod
    def of_database(cls, path: Path, location: str, *, frugal: bool = False) -> "Session":
        """Read-only, with its header checked."""
        with ExitStack() as cleanup:
            session = cleanup.enter_context(cls(path, writable=False, frugal=frugal))
            found = []
            with suppress(RuntimeError):
                found = session.rows(lookup("header"))
            if not found:
                raise foreign(location)
            session.header = parse_header(found[0]["node"], location)
            cleanup.pop_all()
        return session

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()
        self.database.close()

    def rows(self, query: str, **parameters: Any) -> list[Values]:
        return list(_run(self._connection, query, parameters))

    def each(self, query: str, keys: Iterable[str]) -> dict[str, list[Values]]:
        """One key at a time: a traversal that starts from `UNWIND` is planned as a scan of every table."""
        return {key: self.rows(query, key=key) for key in keys}

    def keys(self, table: Table) -> list[str]:
        result: Any = self._connection.execute(f"MATCH (n:{table.name}) RETURN n.{table.key}")
        return result.get_as_arrow(_ARROW_ROWS).column(0).to_pylist()

    def table(self, table: Table, keys: Sequence[str]) -> "pyarrow.Table":
        from crystalkin.schema.arrow import to_arrow

        if len(keys) <= _FEW_KEYS:
            return to_arrow(
                table.columns, [row for key in keys for row in self.rows(table_query(table), key=key)]
            )
        # ladybug takes one text far faster than a list. No key holds a control character.
        query = "UNWIND string_split($keys, $separator) AS _key " + table_query(table).replace("$key", "_key")
        result: Any = self._connection.execute(query, {"keys": "\x01".join(keys), "separator": "\x01"})
        return result.get_as_arrow(_ARROW_ROWS).cast(to_arrow(table.columns, []).schema)

    def ask(
        self, query: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None
    ) -> list[Values]:
        """The engine's time limit ends where the fetching of rows begins, which can take longer."""
        deadline = time.monotonic() + seconds
        rows = []
        with ladybug.Connection(self.database) as connection:
            connection.set_query_timeout(max(1, round(seconds * 1000)))
            try:
                for row in islice(_run(connection, query, parameters), max_rows):
                    if time.monotonic() > deadline:
                        raise timed_out(seconds)
                    rows.append({name: _plain(value) for name, value in row.items()})
            except RuntimeError as error:
                if str(error).startswith("Interrupted"):
                    raise timed_out(seconds) from None
                raise QueryError(f"the query failed: {one_line(error)}") from None
            except (ValueError, TypeError, OverflowError, RecursionError) as error:  # from Python's side
                hint = "a list that is a parameter must hold one type of value"
                raise QueryError(f"a value cannot be converted ({one_line(error)}); {hint}") from None
        return rows

    def create_tables(self, settings: Settings) -> None:
        for table in TABLES.values():
            columns = [f"`{name}` {_TYPES[kind]}" for name, kind in table.properties.items()]
            if table.ends:
                parts = ["FROM {} TO {}".format(*table.ends), *columns]
                self.rows(f"CREATE REL TABLE {table.name}({', '.join(parts)})")
            else:
                self.rows(f"CREATE NODE TABLE {table.name}({', '.join(columns)}, PRIMARY KEY({table.key}))")
        self.rows("ALTER TABLE Header ADD revision INT64")
        header = header_values(settings) | {"revision": 0}
        self.rows(f"CREATE (:Header {{{', '.join(f'`{name}`: ${name}' for name in header)}}})", **header)
        self.rows("CHECKPOINT")

    def apply(self, change: Change, revision: int) -> None:
        self.rows("BEGIN TRANSACTION")
        self.rows("MATCH (h:Header) SET h.revision = $revision", revision=revision)
        for name, keys in change.deleted.items():
            for key in sorted(keys):
                self.rows(f"MATCH (n:{name} {{{NODES[name].key}: $key}}) DETACH DELETE n", key=key)
        for name, keys in change.detached.items():
            start = NODES[TABLES[name].ends[0]]
            for key in sorted(keys):
                self.rows(f"MATCH (:{start.name} {{{start.key}: $key}})-[e:{name}]->() DELETE e", key=key)
        for name, rows in change.updated.items():
            key = NODES[name].key
            for row in rows:
                others = (each for each in NODES[name].properties if each in row and each != key)
                assignments = ", ".join(f"n.{each} = ${each}" for each in others)
                self.rows(f"MATCH (n:{name} {{{key}: ${key}}}) SET {assignments}", **row)
        for name, table in TABLES.items():
            if change.added[name]:  # The checkpoint needs the memory that the rows take.
                self._copy(table, change.added.pop(name))
        self.rows("COMMIT")
        self.rows("CHECKPOINT")

    def _copy(self, table: Table, rows: list[Values]) -> None:
        from crystalkin.schema.arrow import to_arrow

        self.rows(f"COPY {table.name} FROM $rows", rows=to_arrow(table.columns, rows))


def _run(connection: ladybug.Connection, query: str, parameters: Mapping[str, Any]) -> Iterator[Values]:
    result: Any = connection.execute(query, dict(parameters))
    return result.rows_as_dict()


def journals(path: Path) -> list[Path]:
    """The files that the engine keeps only while it commits."""
    return [path.with_name(path.name + suffix) for suffix in (".wal", ".wal.checkpoint", ".shadow")]


def _address_space() -> int:
    """The engine reserves its largest file size up front, as a power of two. Clusters limit that."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return 1 << 38 if limit == resource.RLIM_INFINITY else 1 << (limit // 3).bit_length() - 1


def foreign(location: str) -> DatabaseError:
    return DatabaseError(f"{location} is not a crystalkin database; name another file")


def cause(error: Exception) -> str:
    """The engine's own words for a failed write say that it committed, and quote a stale `errno`."""
    text = one_line(error)
    if "Cannot write to file" in text:
        return "there is no space left, or the disk has failed; make room and run the command again"
    if "Cannot read checkpoint" in text:  # it blames a writer, but no writer touches this file
        return "the file is cut off or damaged; copy it again from where it came, or ingest into a new one"
    if "_lbug extension" in text:
        return (
            "ladybug, the embedded engine, does not load here: it needs OpenSSL 3, and on a Mac macOS 15 "
            f"({text.partition('failed to load: ')[2]})"
        )
    return text


def _plain(value: Any) -> Any:
    """A node or an edge as its properties, and a path as lists of those."""
    if isinstance(value, Decimal):  # a sum of integers
        return int(value) if value == int(value) else float(value)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_NODES" in value:
        return {"nodes": _plain(value["_NODES"]), "edges": _plain(value["_RELS"])}
    if "_LABEL" in value:
        return shown_properties({name: item for name, item in value.items() if name[0] != "_"})
    return {name: _plain(item) for name, item in value.items()}
