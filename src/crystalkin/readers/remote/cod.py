"""The Crystallography Open Database, through its REST interface (wiki.crystallography.net/RESTful_API).

Its index says which entries to take and at which revision each is. Only those that the cache lacks at that
revision are fetched, in zip archives.
"""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import IO
from urllib.parse import urlencode

from crystalkin.crystal.errors import SourceError, StructureError
from crystalkin.readers import limits
from crystalkin.readers.cif import blocks
from crystalkin.readers.coverage import Coverage, searches
from crystalkin.readers.provenance import EntrySelection
from crystalkin.readers.records import Record, one_line, refused
from crystalkin.readers.remote import cod_index
from crystalkin.readers.remote.client import BULK, ORDINARY, Client, Refusal, Unavailable
from crystalkin.readers.remote.cod_index import IndexRow

HOME = "https://www.crystallography.net/cod"
PAUSE = 1.0
"""Seconds between requests."""
ARCHIVE_ENTRIES = 300
"""The most that COD puts in one zip. Asked for more, it sends a page of HTML."""
MOST_SEARCHES = 120
"""Beyond this, reading the whole index is quicker."""
_ARCHIVE_BYTES = 4 * limits.STRUCTURE_BYTES
"""Unpacked. A larger archive is asked for again in halves, which bounds memory."""
_ELEMENT_FIELDS = 8
_FLAGGED = dict.fromkeys(("include_duplicates", "include_errors", "include_theoretical"), "1")
"""Flagged entries are listed too, so that they are counted, and dropped if they were stored before."""
_SHORTFALL = 0.001
"""The share of the entries that COD counts which its index may lack, as when a row is misquoted."""


class Cod:
    def __init__(self, client: Client, selection: EntrySelection) -> None:
        client.pause = PAUSE
        self._client = client
        self._selection = selection
        self._base = client.base._replace(query="", fragment="").geturl().rstrip("/")
        self._archive_entries = ARCHIVE_ENTRIES
        self._good_archives = 0

    def records(self, coverage: Coverage) -> Iterator[Record]:
        """Those in the cache come first, so that the others fill whole archives."""
        rows = self._choose(coverage)
        self._selection.total = len(rows)
        missing = []
        for row in rows:
            if data := self._client.cache.get(self._address(row), row.revision):
                yield _record(row, _found(data))
            else:
                missing.append(row)
        while missing:
            batch = missing[: self._archive_entries]
            files = self._archive(batch) if len(batch) > 1 else {}
            self._resize(len(batch), worked=files is not None)
            if files is not None:
                del missing[: len(batch)]
                for row in batch:
                    yield _record(
                        row, _found(files.pop(row.code)) if row.code in files else self._single(row)
                    )

    def _choose(self, coverage: Coverage) -> list[IndexRow]:
        """The entries to take, in order of their numbers."""
        chosen = {}
        for row in self._listed(coverage):
            if coverage.scope == "inorganic":
                reason = "molecular" if row.molecular else row.reason
            elif any(coverage.includes(system, row.molecular) for system in row.systems):
                reason = row.reason
            else:
                continue
            repeated = row.code in chosen or row.code in self._selection.withdrawn
            if not repeated and self._selection.admits(row.code, reason):
                chosen[row.code] = row
        return [chosen[code] for code in sorted(chosen)]

    def _listed(self, coverage: Coverage) -> Iterator[IndexRow]:
        wanted = list(islice(searches(coverage.systems), MOST_SEARCHES + 1))
        if coverage.scope == "inorganic" or len(wanted) > MOST_SEARCHES:
            yield from cod_index.rows(self._index())
            return
        for done, symbols in enumerate(wanted):
            self._selection.progress("searching COD", done)
            query = {f"el{n}": symbol for n, symbol in enumerate(symbols[:_ELEMENT_FIELDS], start=1)}
            query |= dict.fromkeys(("strictmin", "strictmax"), str(len(symbols)))
            allowance = ORDINARY._replace(size=BULK.size)
            yield from cod_index.rows(
                self._client.listing(self._search(query, "csv"), cod_index.condense, allowance)
            )

    def _index(self) -> bytes:
        lines = 0

        def count_lines(chunk: bytes) -> None:
            nonlocal lines
            lines += chunk.count(b"\n")
            self._selection.progress("fetching the index", lines)

        self._client.on_data = count_lines
        try:
            return self._client.listing(self._search({"id": "%"}, "csv"), self._whole_index, BULK)
        finally:
            self._client.on_data = lambda chunk: None

    def _whole_index(self, answer: IO[bytes]) -> bytes:
        """A server that gives up part-way may end its answer as if it were whole, so it is asked to count."""
        condensed = cod_index.condense(answer, partial(self._selection.progress, "reading the index"))
        try:
            with self._client.download(self._search({"id": "%"}, "count")) as counted:
                expected = int(counted.read(100))
        except (Refusal, Unavailable, ValueError):  # COD does not document the form of this answer.
            expected = 1
        if (listed := condensed.count(b"\n")) < expected * (1 - _SHORTFALL):
            raise ValueError(f"the index is cut off after {listed:,} entries; run again")
        return condensed

    def _search(self, query: dict[str, str], format: str) -> str:
        return f"{self._base}/result?{urlencode(query | _FLAGGED | {'format': format})}"

    def _address(self, row: IndexRow) -> str:
        return f"{self._base}/{row.code}.cif"

    def _archive(self, batch: Sequence[IndexRow]) -> dict[str, bytes] | None:
        """The CIFs that the zip holds, by number. None if a smaller request may do better."""
        rows = {row.code: row for row in batch}
        form = {"id": ",".join(rows), "format": "zip", **_FLAGGED}
        files: dict[str, bytes] = {}
        try:
            with (
                self._client.download(f"{self._base}/result", BULK, form) as answer,
                zipfile.ZipFile(answer) as archive,
            ):
                members = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
                wanted = {code: members[f"{code}.cif"] for code in rows if f"{code}.cif" in members}
                if sum(member.file_size for member in wanted.values()) > _ARCHIVE_BYTES:
                    return None
                for code, member in wanted.items():
                    with archive.open(member) as file:
                        if _is_cif(data := file.read(member.file_size)):
                            files[code] = data
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
            return None
        except (Refusal, Unavailable) as failure:
            if failure.status not in (400, 405, 413, 500, 501, 504):  # Others are not about this request.
                raise
            return None
        self._client.cache.put(
            (self._address(rows[code]), rows[code].revision, files[code]) for code in files
        )
        return files

    def _resize(self, entries: int, worked: bool) -> None:
        """Halve after a failure, and double again after ten archives that came."""
        self._good_archives = self._good_archives + 1 if worked else 0
        if not worked:
            self._archive_entries = entries // 2
        elif self._good_archives % 10 == 0:
            self._archive_entries = min(2 * self._archive_entries, ARCHIVE_ENTRIES)

    def _single(self, row: IndexRow) -> Record:
        try:
            with self._client.download(self._address(row)) as answer:
                data = answer.read()
        except Refusal as refusal:
            if refusal.status not in (0, 404, 410):  # Too large or withdrawn is one entry's fault.
                raise
            return refused(str(refusal))
        if not _is_cif(data):
            raise SourceError(one_line(f"{self._address(row)}: the answer is not a CIF; run again to resume"))
        self._client.cache.put([(self._address(row), row.revision, data)])
        return _found(data)


def _is_cif(data: bytes) -> bool:
    return b"data_" in data and not data.lstrip().startswith(b"<")


def _found(data: bytes) -> Record:
    try:
        return next(blocks.find(data.decode(errors="replace").splitlines(keepends=True)))
    except StructureError as failure:
        return refused(str(failure))


def _record(row: IndexRow, found: Record) -> Record:
    return replace(found, id=row.code, source="cod", place=f"cod, entry {row.code}")
