"""What services have sent, kept on disk so that it is not asked for twice."""

import math
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


class Cache:
    """One version of each answer. If the file cannot be read or written, the work is only slower."""

    def __init__(self) -> None:
        folder = Path(os.environ.get("CRYSTALKIN_CACHE") or user_cache_path("crystalkin")) / "remote"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(folder / "answers.sqlite", check_same_thread=False)
        except (OSError, sqlite3.Error):
            self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        self._write(
            "CREATE TABLE IF NOT EXISTS answers (url TEXT PRIMARY KEY, version TEXT, fetched REAL, body)",
            [()],
        )

    def get(self, url: str, version: str | None = None, seconds: float = math.inf) -> bytes | None:
        """The answer, if it is no older than `seconds`, and of the `version` where one is given."""
        for stored, fetched, body in self._read(
            "SELECT version, fetched, body FROM answers WHERE url = ?", url
        ):
            if version in (None, stored) and time.time() - fetched < seconds:
                with suppress(zlib.error):
                    return zlib.decompress(body)
        return None

    def put(self, answers: Iterable[tuple[str, str, bytes]]) -> None:
        """Each is an address, a version and a body."""
        rows = [(url, version, time.time(), zlib.compress(body, 3)) for url, version, body in answers]
        self._write("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)

    def set_version(self, urls: Iterable[str], version: str) -> None:
        self._write(
            "UPDATE answers SET version = ?1 WHERE url = ?2 AND version != ?1", [(version, u) for u in urls]
        )

    def forget(self, urls: Iterable[str]) -> None:
        self._write("DELETE FROM answers WHERE url = ?", [(url,) for url in urls])

    def close(self) -> None:
        self._connection.close()

    def _read(self, query: str, *values: str) -> list[Any]:
        try:
            return self._connection.execute(query, values).fetchall()
        except sqlite3.Error:
            return []

    def _write(self, statement: str, rows: list[Any]) -> None:
        with suppress(sqlite3.Error), self._connection:
            for row in rows:
                self._connection.execute(statement, row)
