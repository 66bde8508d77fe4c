"""Mark the duplicates in a source, with no database."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.ingest.progress import Progress
from crystalkin.parallel.workers import Workers
from crystalkin.queries.duplicate_search import DuplicateSearch, Sample
from crystalkin.queries.structure_files import check_structure_file, write_structures
from crystalkin.readers import Entry, Record
from crystalkin.schema.rows import UniqueRow


class _Read(NamedTuple):
    fields: dict[str, Any]
    """Those of its row."""
    place: str
    sample: Sample | None


def unique_rows(
    records: Iterable[Record],
    workers: Workers,
    settings: Settings,
    *,
    exact: bool,
    output: Path | None,
    progress: Progress,
) -> Iterator[UniqueRow]:
    """All the records are read, and `output` is written, before the first row comes."""
    if output:
        check_structure_file(output)
    ids: list[str] = []
    with tempfile.TemporaryFile() as spool:
        with closing(DuplicateSearch(workers, settings, progress, exact)) as search:
            total = 0
            for total, read in enumerate(workers.map(_read, records, _unread, chunk=128), start=1):
                progress("reading", total)
                if read.sample:
                    ids.append(read.fields["id"])
                number = search.add(read.sample) if read.sample else None
                pickle.dump((read.fields, read.place, number, output and read.sample), spool)
            repeats = {repeat.number: repeat for repeat in search.repeats()}

        def answered() -> Iterator[tuple[UniqueRow, Sample | None]]:
            spool.seek(0)
            for _ in range(total):
                fields, place, number, sample = pickle.load(spool)
                if repeat := repeats.get(number):
                    fields["duplicate_of"] = None if repeat.first is None else ids[repeat.first]
                    fields["error"] = repeat.error and f"{place}: {repeat.error}"
                yield UniqueRow(**fields), None if repeat else sample

        if output:
            write_structures(output, _kept(answered))
        yield from (row for row, _ in answered())


def _kept(answered: Callable[[], Iterator[tuple[UniqueRow, Sample | None]]]) -> Callable[[], Iterator[Entry]]:
    return lambda: (
        Entry(Crystal.from_bytes(sample.data), id=row.id, properties=row.properties)
        for row, sample in answered()
        if sample
    )


def _read(record: Record) -> _Read:
    entry = record.read()
    fields: dict[str, Any] = {"id": entry.id, "source": entry.source, "properties": entry.properties}
    if entry.crystal is None:
        return _Read(fields | {"error": entry.error}, entry.place, None)
    fields |= {"formula": entry.crystal.formula, "repairs": list(entry.repairs)}
    return _Read(fields, entry.place, Sample.of(entry.crystal))


def _unread(record: Record, cause: str) -> _Read:
    fields = {"id": record.id, "source": record.source, "properties": record.properties}
    return _Read(fields | {"error": f"{record.place}: {cause}"}, record.place, None)
