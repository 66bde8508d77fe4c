"""Ingest the source that is named as the `reference` of a match, if it is new or has changed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crystalkin.crystal.errors import SourceError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest.datasets import earlier_refusals, ingest, is_ingested, remove
from crystalkin.ingest.fingerprints import reference_target
from crystalkin.ingest.moved_references import earlier_places
from crystalkin.ingest.progress import Progress, expected_count
from crystalkin.parallel.workers import Workers
from crystalkin.readers import Scan, is_remote
from crystalkin.readers.coverage import Coverage
from crystalkin.schema.rows import IngestReport
from crystalkin.store.protocol import Store, read_datasets


def is_fetched_whole(store: Store, service: str, systems: frozenset[str]) -> bool:
    """A dataset that has all of inorganic COD is updated only by `ingest`."""
    dataset = store.read(read_datasets).get(service) if store.header() else None
    coverage = Coverage.from_json(dataset["coverage"]) if dataset and dataset["complete"] else Coverage()
    return coverage.scope == "inorganic" and all(map(coverage.includes, systems))


def ingest_reference(
    store: Store,
    workers: Workers,
    source: Any,
    records: Scan,
    settings: Settings,
    progress: Progress,
    on_ingest: Callable[[IngestReport], None],
) -> str:
    """Gives the name of its dataset. `records` are those of `source`, and can be read more than once."""
    target = reference_target(source, records)
    if store.header() and store.read(partial(is_ingested, target=target)):
        if refusals := store.read(partial(earlier_refusals, name=target.name)):
            on_ingest(refusals)
        return target.name
    target = target._replace(expected=expected_count(source))
    on_ingest(report := ingest(store, workers, records, target, settings, progress))
    if not is_remote(source) and not report.added + report.replaced + report.unchanged:
        causes = [row.error for row in report.refused[:1]]
        causes += [f"{count:,} {reason}" for reason, count in report.excluded.items()]
        if causes:
            raise SourceError(f"{records.name} holds no usable reference: {', '.join(map(str, causes))}")
    for name in store.read(partial(earlier_places, name=target.name)):
        remove(store, workers, name, settings, progress)
    return target.name
