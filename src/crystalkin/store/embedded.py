"""The graph in one file, with ladybug.

The file is never changed in place. ladybug's readers do not notice a writer, and a commit that is cut short
keeps its deletions but loses its `COPY`s. So a writer works on a copy, which takes the file's name when all
is done. A reader never waits, and keeps the file that it opened until it sees a new one.
"""

import ctypes
import errno
import fcntl
import os
import shlex
import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from crystalkin.crystal.errors import DatabaseError
from crystalkin.crystal.settings import Settings
from crystalkin.schema.graph import TABLES, Change, Values
from crystalkin.store import forks, protocol
from crystalkin.store.outputs import DATABASE_MAGIC
from crystalkin.store.permissions import take_permissions
from crystalkin.store.protocol import (
    Header,
    Reader,
    Store,
    missing,
)
from crystalkin.store.session import Session, cause, foreign, journals

T = TypeVar("T")


class EmbeddedStore:
    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._path = path.expanduser().resolve()
        self.path: Path | None = self._path
        self._threads = threading.RLock()
        self._reader: Session | None = None
        self._opened: tuple[int, ...] = ()
        forks.watch(self)

    def after_fork(self) -> None:
        forks.abandon(self._reader)
        self._threads, self._reader = threading.RLock(), None

    def header(self) -> Header | None:
        return self.read(lambda reader: reader.header, outdated=True) if self._exists() else None

    def create(self, settings: Settings, like: Store | None = None) -> None:
        if self._exists():
            return
        with self._errors("create"):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if like and not self._path.exists():
                self._path.touch(0o600)
                if like.path:
                    take_permissions(self._path, like.path, own=True)
            with self._locked():
                if not self._exists():
                    with self._replacement() as path, Session(path, writable=True) as session:
                        session.create_tables(settings)

    def read(self, work: Callable[[Reader], T], *, outdated: bool = False) -> T:
        with self._threads, self._errors("read"):
            reader = self._current_reader()
            if not outdated:
                protocol.check_current(reader.header, self.location)
            return work(reader)

    def ask(
        self, query: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None
    ) -> list[Values]:
        with self._threads, self._errors("read"):
            reader = self._current_reader()
            protocol.check_current(reader.header, self.location)
            return reader.ask(query, parameters, seconds, max_rows)

    @contextmanager
    def writing(self) -> Iterator["_Draft"]:
        with self._errors("write to"), self._locked(), self._replacement() as path:
            self.close()  # two open files would reserve the address space twice
            shutil.copyfile(self._path, path)
            yield _Draft(path, self.location)

    @contextmanager
    def rebuilding(self) -> Iterator["_Draft"]:
        if not (os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)):
            copy = shlex.quote(f"{self._path.stem}-upgraded.db")
            raise DatabaseError(
                f"{self.location} is of an earlier release, and you cannot write there to upgrade it; run "
                f"`crystalkin copy {copy} --db {shlex.quote(str(self._path))}` and then use --db {copy}"
            )
        with self._errors("upgrade"), self._locked(), self._replacement() as path:
            header = self.header()
            if header is None or not header.outdated:
                raise protocol.Upgraded(f"{self.location} is up to date")
            with Session(path, writable=True) as session:
                session.create_tables(header.settings)
            yield _Draft(path, self.location)

    def scratch_path(self, name: str) -> Path:
        return self._path.with_name(f"{self._path.name}.{name}")

    def scratch_file(self, name: str) -> Path:
        path = self.scratch_path(name)
        with self._errors("write to"), suppress(FileExistsError):
            if self._path.exists() and not os.access(self._path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            path.touch(0o600 if self._path.exists() else 0o666, exist_ok=False)
            if self._path.exists():
                take_permissions(path, self._path)
        return path

    def close(self) -> None:
        with self._threads:
            if self._reader is not None:
                self._reader.close()
                self._reader = None

    def _exists(self) -> bool:
        """An empty file, as `mktemp` leaves, is a database still to be made."""
        with self._errors("open"):
            try:
                with self._path.open("rb") as file:
                    start = file.read(len(DATABASE_MAGIC))
            except FileNotFoundError:
                return False
        if start not in (b"", DATABASE_MAGIC):
            raise foreign(self.location)
        return bool(start)

    def _current_reader(self) -> "Session":
        """Opens the file anew if it has been replaced, also while it was being opened."""
        while True:
            self._refuse_other_writers()
            identity: tuple[int, ...] = ()
            with suppress(OSError):
                status = self._path.stat()
                identity = (status.st_ino, status.st_size, status.st_mtime_ns)
            if self._reader is not None and identity == self._opened:
                return self._reader
            if not self._exists():
                raise missing(self.location)
            self.close()
            self._reader, self._opened = Session.of_database(self._path, self.location), identity

    def _refuse_other_writers(self) -> None:
        for path in journals(self._path):
            if path.exists():
                raise DatabaseError(
                    f"{self.location} is busy: another program is writing to it, or left {path.name} behind"
                )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keeps other writers out. The lock ends with its process."""
        deadline = time.monotonic() + protocol.BUSY_SECONDS
        lock = self.scratch_file("lock")  # it may be another user's, from before the database was shared
        with lock.open("a" if os.access(lock, os.W_OK) else "r") as file:
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        raise protocol.busy(self.location) from None
                    time.sleep(0.05)
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # a child that was forked meanwhile has the file open too

    @contextmanager
    def _replacement(self) -> Iterator[Path]:
        """A path whose file becomes the database, if the block ends well."""
        self._refuse_other_writers()
        folder = self.scratch_path("draft")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield (path := folder / "graph")
            if any(each.exists() for each in journals(path)):
                raise RuntimeError("the engine did not finish its checkpoint; check the free space")
            if self._path.exists():
                take_permissions(path, self._path)
            with path.open("rb") as file:
                os.fsync(file.fileno())
            path.replace(self._path)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DatabaseError(f"cannot {action} {self.location}: {error.strerror}") from error
        except (RuntimeError, IndexError, MemoryError) as error:  # as pybind11 translates the engine's
            raise DatabaseError(f"cannot {action} {self.location}: {cause(error)}") from error


class _Draft:
    """A writer's own copy. It is opened anew for each step, which frees the engine's memory."""

    def __init__(self, path: Path, location: str) -> None:
        self._path = path
        self.location = location

    def read(self, work: Callable[[Reader], T]) -> T:
        with _freeing_memory(), Session.of_database(self._path, self.location, frugal=True) as session:
            return work(session)

    def commit(self, change: Change, revision: int) -> None:
        """Nobody else writes here, so there is no conflict. Nobody reads here either, so a large change can
        go in table by table: a checkpoint needs up to a gigabyte for each table that it rewrites."""
        tables = [name for name in TABLES if change.added[name]] if change.is_large else []
        steps = [
            change,
            *(Change(added=defaultdict(list, {name: change.added.pop(name)})) for name in tables[1:]),
        ]
        for step in steps:
            with _freeing_memory(), Session(self._path, writable=True) as session:
                session.apply(step, revision + 1)


@contextmanager
def _freeing_memory() -> Iterator[None]:
    """glibc would keep the hundreds of MB that the engine has freed. Other C libraries have no such call."""
    yield
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
