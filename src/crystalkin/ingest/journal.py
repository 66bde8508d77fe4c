"""Labelled structures on their way into the graph.

They wait here until their whole chemical system can be written at once. The file outlives an interrupted
ingest, so that the next one does not label them again.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from crystalkin import __version__
from crystalkin.crystal.errors import DatabaseError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest.nodes import IndexEntry, Prepared, Tables
from crystalkin.schema.graph import METHOD
from crystalkin.store import protocol
from crystalkin.store.protocol import Store

_SAVE_EVERY = 100


class Journal:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._unsaved = 0
        self.empty = not connection.execute("SELECT 1 FROM prepared LIMIT 1").fetchall()

    def find(self, digest: str) -> IndexEntry | None:
        row = self._connection.execute("SELECT filing FROM prepared WHERE digest = ?", (digest,)).fetchone()
        return IndexEntry(*json.loads(row[0])) if row else None

    def add(self, prepared: Prepared) -> None:
        values = prepared.index_entry.digest, json.dumps(prepared.index_entry), prepared.tables
        self._connection.execute("INSERT OR REPLACE INTO prepared VALUES (?, ?, ?)", values)
        self.empty = False
        self._unsaved += 1
        if self._unsaved == _SAVE_EVERY:
            self.save()

    def save(self) -> None:
        self._connection.commit()
        self._unsaved = 0

    def tables(self, digest: str) -> Tables:
        rows = self._connection.execute("SELECT tables FROM prepared WHERE digest = ?", (digest,))
        return json.loads(rows.fetchone()[0])


@contextmanager
def open_journal(store: Store, dataset: str, settings: Settings) -> Iterator[Journal]:
    """Holding the journal also keeps other processes on this machine from writing to the dataset."""
    name = f"ingest-{hashlib.sha256(dataset.encode()).hexdigest()[:12]}"
    made_by = f"{__version__} {METHOD} {settings.model_dump_json()}"
    with _errors(store.location):
        while True:
            path = store.scratch_file(name)
            with closing(sqlite3.connect(path, timeout=protocol.BUSY_SECONDS)) as connection:
                connection.execute("PRAGMA locking_mode = EXCLUSIVE")
                try:
                    connection.execute("BEGIN EXCLUSIVE")
                    _start(connection, made_by)
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorname == "SQLITE_READONLY_DBMOVED":  # by the writer we waited for
                        continue
                    raise
                journal = Journal(connection)
                try:
                    yield journal
                except BaseException:
                    if journal.empty:
                        _delete(path)
                    raise
                _delete(path)
                return


@contextmanager
def _errors(location: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise protocol.busy(location) from None
        raise DatabaseError(
            f"cannot write the working files of {location}: {error}; check the free space and permissions"
        ) from error


def _delete(path: Path) -> None:
    path.with_name(path.name + "-journal").unlink(missing_ok=True)
    path.unlink()


def _start(connection: sqlite3.Connection, made_by: str) -> None:
    connection.execute(
        "CREATE TABLE IF NOT EXISTS prepared (digest TEXT PRIMARY KEY, filing TEXT, tables TEXT)"
    )
    connection.execute("CREATE TABLE IF NOT EXISTS origin (made_by TEXT)")
    if connection.execute("SELECT made_by FROM origin").fetchall() != [(made_by,)]:
        connection.execute("DELETE FROM prepared")
    connection.execute("DELETE FROM origin")
    connection.execute("INSERT INTO origin VALUES (?)", (made_by,))
    connection.commit()
