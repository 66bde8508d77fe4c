"""Label and link a database of an earlier release anew, from the geometry that it stores.

The structures take the way of any ingest, so the result is the graph that this release would have made of
them. A kill loses nothing: a file is replaced only at the end, a server replaces each structure within one
transaction, and the labels worked out so far wait in the journal.
"""

import json
import logging
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.ingest.datasets import count_site_sharing
from crystalkin.ingest.digests import upgraded_digest
from crystalkin.ingest.journal import Journal, open_journal
from crystalkin.ingest.nodes import IndexEntry, Prepared, prepare, refuse
from crystalkin.ingest.progress import Done, Progress
from crystalkin.ingest.writing import Edit, Writer
from crystalkin.parallel.workers import Workers
from crystalkin.readers.records import Entry, Record
from crystalkin.schema.graph import NODES, Change, Values, edge, unpack
from crystalkin.schema.migrations import states_a_trace_of_hydrogen, stored_coverage, stored_doi
from crystalkin.store.protocol import Reader, Store, Upgraded, Writing, all_rows, read_datasets

_READ_TOGETHER = 500

_log = logging.getLogger("crystalkin")


def upgrade(store: Store, workers: Workers, progress: Progress) -> None:
    """Does nothing to a database that is up to date."""
    header = store.header()
    if header is None or not header.outdated:
        return
    settings = header.settings
    with suppress(Upgraded), store.rebuilding() as graph, open_journal(store, "", settings) as journal:
        datasets = store.read(read_datasets, outdated=True)
        keys = {name: store.read(partial(_keys, dataset=name), outdated=True) for name in datasets}
        relabelling = _Relabelling(store, journal, progress, sum(map(len, keys.values())))
        for name in datasets:
            relabelling.label(name, keys[name], workers, settings)

        writer = Writer(graph, workers, journal, progress, total=relabelling.total)
        for name, row in datasets.items():
            present = set(graph.read(partial(_keys, dataset=name)))
            index_entries = relabelling.index_entries[name]
            dataset = row | {
                "updating": bool(row["updating"]),
                "fingerprint": None,  # so a `reference` source is read again when it is next named
                "coverage": stored_coverage(
                    row, relabelling.sources[name], {each.system for each in index_entries.values()}
                ),
                "site_sharing": count_site_sharing(index_entries.values()),
            }
            edits = [
                Edit(index_entry if key in present else None, index_entry)
                for key, index_entry in index_entries.items()
            ]
            writer.write(edits, dataset, dataset)
            _keep(graph, relabelling.refused[name])
        for system, cause in sorted(writer.unlinked.items()):
            _log.warning("Not linked: %s: %s", system, cause)


def _keys(reader: Reader, dataset: str) -> list[str]:
    return sorted(row["key"] for row in all_rows(reader, "dataset_keys", [dataset]))


class _Relabelling:
    """Sends stored structures through the workers into the journal."""

    def __init__(self, store: Store, journal: Journal, progress: Progress, total: int) -> None:
        self._store = store
        self._journal = journal
        self._progress = progress
        self._done = 0
        self.total = total
        self.index_entries: dict[str, dict[str, IndexEntry]] = defaultdict(dict)
        self.sources: dict[str, set[str]] = defaultdict(set)
        self.refused: dict[str, list[Values]] = defaultdict(list)

    def label(self, dataset: str, keys: list[str], workers: Workers, settings: Settings) -> None:
        waiting: deque[Values] = deque()

        def unlabelled() -> Iterator[tuple[Record, str]]:
            for structure in self._structures(keys):
                self.sources[dataset].add(structure["source"])
                if index_entry := self._journal.find(structure["digest"]):
                    self.index_entries[dataset][structure["key"]] = index_entry
                    self._advance()
                else:
                    waiting.append(structure)
                    yield _record(structure), structure["digest"]

        for result in workers.map(partial(prepare, dataset=dataset, settings=settings), unlabelled(), refuse):
            structure = waiting.popleft()
            if isinstance(result, Prepared):
                self._journal.add(result)
                self.index_entries[dataset][structure["key"]] = result.index_entry
            else:
                self.refused[dataset].append(structure)
                _log.warning("Kept, but no longer matched against: %s", result.error)
            self._advance()
        self._journal.save()

    def _structures(self, keys: list[str]) -> Iterator[Values]:
        for start in range(0, len(keys), _READ_TOGETHER):
            read = partial(all_rows, name="structure_node", keys=keys[start : start + _READ_TOGETHER])
            for row in self._store.read(read, outdated=True):
                structure = NODES["Structure"].row(row["node"])
                yield structure | {"digest": upgraded_digest(structure["digest"], structure["key"])}

    def _advance(self) -> None:
        self._done += 1
        self._progress("upgrading", Done(self._done, self.total))


def _record(structure: Values) -> Record:
    place = f"the dataset {structure['dataset']!r}, entry {structure['id']!r}"
    properties = json.loads(structure["properties"])
    return Record(
        _as_read, structure, place, structure["id"], properties, structure["source"], structure["named_after"]
    )


def _as_read(structure: Values) -> Entry:
    crystal = Crystal.from_bytes(unpack(structure["crystal"]))
    if structure["repairs"] is None and states_a_trace_of_hydrogen(structure):  # format 1 has no repairs
        crystal = replace(crystal, unlocated_hydrogen=False)
    return Entry(
        crystal=crystal,
        repairs=tuple(json.loads(structure["repairs"] or "[]")),
        citation=structure["citation"],
        name=structure["name"],
        doi=stored_doi(structure),
        stated_group=structure["stated_group"],
    )


def _keep(graph: Writing, structures: list[Values]) -> None:
    """A structure that this release cannot label stays in its dataset, with no label and no phase."""
    if structures:
        change = Change()
        change.deleted["Structure"] = {each["key"] for each in structures}
        change.add({"Structure": structures})
        change.add({"IN_DATASET": [edge(each["key"], each["dataset"]) for each in structures]})
        graph.commit(change, graph.read(lambda reader: reader.header.revision))
