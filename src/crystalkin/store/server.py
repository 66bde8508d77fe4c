"""The graph on a Neo4j server.

Neo4j has no snapshots: a reader can see part of a commit. So every writer locks the header node for its
whole transaction, and a reader checks under that lock that the revision is the same before and after.
"""

import hashlib
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import urlsplit

import neo4j
from neo4j import exceptions, graph
from platformdirs import user_cache_path

from crystalkin.crystal.errors import DatabaseError, QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.schema.graph import Change, Table, Values
from crystalkin.store import forks, protocol
from crystalkin.store.protocol import Conflict, Header, Reader, Store, one_line
from crystalkin.store.server_statements import INDEXED, LOCK, own_nodes, schema_statements, statements
from crystalkin.store.server_upgrade import Rebuilding

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")

CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1
_ROWS_PER_STATEMENT = 2000


class ServerStore:
    path: Path | None = None

    def __init__(self, address: str) -> None:
        scheme, _, rest = address.partition("://")
        self.location = f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"
        if "@" in rest:
            raise DatabaseError(
                f"give the credentials for {self.location} in NEO4J_USERNAME and NEO4J_PASSWORD, "
                "not in the address"
            )
        password = os.environ.get("NEO4J_PASSWORD")
        try:
            parts = urlsplit(address)
            if parts.scheme.partition("+")[0] not in ("bolt", "neo4j") or parts.port == 0:
                raise ValueError(parts.scheme)
            self._database = parts.path.strip("/") or None
            self._connect = partial(
                neo4j.GraphDatabase.driver,
                parts._replace(path="").geturl(),
                auth=(os.environ.get("NEO4J_USERNAME", "neo4j"), password) if password else None,
                connection_timeout=CONNECT_SECONDS,
                connection_acquisition_timeout=2 * CONNECT_SECONDS,
                liveness_check_timeout=60,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            )
            self._driver = self._connect()
        except (exceptions.ConfigurationError, ValueError):
            raise DatabaseError(
                f"{self.location} is not a Neo4j address such as bolt://localhost:7687"
            ) from None
        self._indexed = False
        forks.watch(self)

    def after_fork(self) -> None:
        forks.abandon(self._driver)
        self._driver = self._connect()

    def header(self) -> Header | None:
        with self._session() as session:
            return self._settled_header(session)

    def create(self, settings: Settings, like: Store | None = None) -> None:
        with self._session() as session:
            if self._settled_header(session) is None:
                self._refuse_shared_labels(session)
                self._index(session)
                with session.begin_transaction() as transaction:
                    # Of two processes that create the database at once, the second waits at this node.
                    transaction.run("MERGE (:CrystalkinLock {name: 'create'})").consume()
                    if not transaction.run(protocol.lookup("header")).data():
                        values = protocol.header_values(settings) | {"revision": 0}
                        transaction.run("CREATE (h:Header) SET h = $values", values=values).consume()
                    transaction.run("MATCH (n:CrystalkinLock) DELETE n").consume()

    def read(self, work: Callable[[Reader], T], *, outdated: bool = False) -> T:
        """Waits for an update that is under way, as for a commit."""
        deadline = time.monotonic() + protocol.BUSY_SECONDS
        while time.monotonic() < deadline:
            with suppress(protocol.Updating):
                return self._read(work, outdated)
            time.sleep(_POLL_SECONDS)
        return self._read(work, outdated)

    def _read(self, work: Callable[[Reader], T], outdated: bool) -> T:
        with self._session() as session:
            header = self._settled_header(session)
            for _ in range(10):
                if header is None:
                    raise protocol.missing(self.location)
                if not outdated:
                    protocol.check_current(header, self.location)
                before = header
                try:
                    result = work(_Reader(session, header))
                except Exception:  # perhaps only for having seen half a commit
                    if (header := self._settled_header(session)) == before:
                        raise
                else:
                    if (header := self._settled_header(session)) == before:
                        return result
        raise protocol.busy(self.location)

    def ask(
        self, query: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None
    ) -> list[Values]:
        def run(_: Reader) -> list[Values]:
            with self._session(neo4j.READ_ACCESS) as session:
                try:
                    records = session.run(neo4j.Query(query, timeout=seconds), dict(parameters))
                    return [
                        {name: _plain(value) for name, value in record.items()}
                        for record in islice(records, max_rows)
                    ]
                except exceptions.Neo4jError as error:
                    if "TimedOut" in str(error.code):
                        raise protocol.timed_out(seconds) from None
                    raise QueryError(f"the query failed: {one_line(error.message)}") from None

        return self.read(run)

    def writing(self) -> AbstractContextManager[Self]:
        return nullcontext(self)

    @contextmanager
    def rebuilding(self) -> Iterator[Rebuilding]:
        """In place. Any number of processes may do this at once, and each may be killed at any time."""
        graph = Rebuilding(self, self.commit)
        graph.clear()
        yield graph
        graph.finish()

    def commit(self, change: Change, revision: int) -> None:
        with self._session() as session:
            self._index(session)  # Neo4j's importer makes none
            with session.begin_transaction() as transaction:
                found = transaction.run(
                    f"{LOCK} SET h.revision = coalesce(h.revision, 0) + 1 RETURN h.revision - 1"
                ).value()
                if found != [revision]:
                    raise Conflict(f"another process has changed {self.location}")
                for statement, rows in statements(change):
                    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
                        transaction.run(statement, rows=rows[start : start + _ROWS_PER_STATEMENT]).consume()

    def scratch_path(self, name: str) -> Path:
        server = hashlib.sha256(self.location.encode()).hexdigest()[:16]
        return user_cache_path("crystalkin", ensure_exists=True) / f"{server}.{name}"

    def scratch_file(self, name: str) -> Path:
        (path := self.scratch_path(name)).touch(0o600)
        return path

    def close(self) -> None:
        self._driver.close()

    def _settled_header(self, session: neo4j.Session) -> Header | None:
        """Waits for a commit that is under way. The lock is taken and given back, and nothing is written."""
        started = time.monotonic()
        try:
            with session.begin_transaction(timeout=protocol.BUSY_SECONDS) as transaction:
                transaction.run(LOCK).consume()
                found = transaction.run(protocol.lookup("header")).data()
                transaction.rollback()
        except exceptions.Neo4jError:
            if time.monotonic() - started < protocol.BUSY_SECONDS:
                raise
            raise protocol.busy(self.location) from None
        return protocol.parse_header(found[0]["node"], self.location) if found else None

    def _refuse_shared_labels(self, session: neo4j.Session) -> None:
        """Our constraints and indexes would apply to other people's nodes too."""
        shared = [name for name in INDEXED if session.run(f"MATCH (n:{name}) RETURN 1 LIMIT 1").value()]
        if shared and self._settled_header(session) is None:
            raise DatabaseError(
                f"{self.location} holds other people's nodes with labels that crystalkin needs "
                f"({', '.join(shared)}); nothing was changed; use another Neo4j database, or a file"
            )

    def _index(self, session: neo4j.Session) -> None:
        if self._indexed:
            return
        for statement in schema_statements():  # The driver retries one that deadlocks with another process's.
            session.execute_write(lambda transaction, text: transaction.run(text).consume(), statement)
        session.run("CALL db.awaitIndexes()").consume()
        self._indexed = True

    @contextmanager
    def _session(self, access: str = neo4j.WRITE_ACCESS) -> Iterator[neo4j.Session]:
        try:
            with self._driver.session(database=self._database, default_access_mode=access) as session:
                yield session
        except exceptions.AuthError:
            raise DatabaseError(
                f"{self.location} refused the credentials; set NEO4J_USERNAME and NEO4J_PASSWORD"
            ) from None
        except exceptions.Neo4jError as error:
            raise DatabaseError(f"{self.location} answered: {one_line(error.message)}") from error
        except (exceptions.DriverError, ValueError) as error:
            if isinstance(error, ValueError) and not isinstance(error.__cause__, socket.gaierror):
                raise
            raise DatabaseError(
                f"cannot reach a Neo4j server at {self.location}: {one_line(error)}"
            ) from error


class _Reader(Reader):
    def __init__(self, session: neo4j.Session, header: Header) -> None:
        self._session = session
        self.header = header

    def rows(self, query: str, **parameters: Any) -> list[Values]:
        return [dict(record.items()) for record in self._session.run(query, parameters)]

    def each(self, query: str, keys: Iterable[str]) -> dict[str, list[Values]]:
        """All keys in one round trip."""
        found: dict[str, list[Values]] = {key: [] for key in keys}
        if found:
            batched = f"UNWIND $keys AS _key CALL (_key) {{\n{query.replace('$key', '_key')}\n}} RETURN *"
            for row in self.rows(batched, keys=list(found)):
                found[row.pop("_key")].append(row)
        return found

    def keys(self, table: Table) -> list[str]:
        return self._session.run(f"MATCH {own_nodes(table.name)} RETURN n.{table.key}").value()

    def table(self, table: Table, keys: Sequence[str]) -> "pyarrow.Table":
        from crystalkin.schema.arrow import to_arrow

        if table.name == "Dataset":  # somebody else's may have the same name
            return to_arrow(table.columns, [self.datasets[name] for name in keys])
        query = "UNWIND $keys AS _key " + protocol.table_query(table).replace("$key", "_key")
        return to_arrow(table.columns, self.rows(query, keys=keys))


def _plain(value: Any) -> Any:
    """A node or an edge as its properties, and a path as lists of those."""
    if isinstance(value, graph.Path):
        return {"nodes": _plain(list(value.nodes)), "edges": _plain(list(value.relationships))}
    if isinstance(value, graph.Node | graph.Relationship):
        return protocol.shown_properties(dict(value.items()))
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.to_native() if hasattr(value, "to_native") else value
