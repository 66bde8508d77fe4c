"""Copy a whole database to another store, without labelling or linking again."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from crystalkin.crystal.errors import DatabaseError
from crystalkin.ingest.progress import Done, Progress
from crystalkin.ingest.unfinished_copies import COPYING, clear_unfinished_copy
from crystalkin.ingest.upgrading import upgrade
from crystalkin.parallel.workers import Workers
from crystalkin.queries import subgraph
from crystalkin.queries.export import graph_counts
from crystalkin.queries.references import check_datasets
from crystalkin.schema.graph import NODES, Change
from crystalkin.schema.rows import GraphCounts
from crystalkin.store.location import open_store
from crystalkin.store.protocol import Reader, Store, Writing, stored_settings

_UNFINISHED = {"complete": False, "fingerprint": COPYING}
_STEPS = ("Structure", "IN_DATASET", "HAS_LABEL", "IS_PHASE")


def copy_graph(source: Store, target: Store, workers: Workers, progress: Progress) -> GraphCounts:
    """The datasets stay incomplete until the last commit. So a copy that was cut short is never matched
    against, and the next one clears it away."""
    with _upgraded(source, target, workers, progress) as current:
        upgrade(target, workers, progress)
        return _copy(current, target, progress)


@contextmanager
def _upgraded(source: Store, target: Store, workers: Workers, progress: Progress) -> Iterator[Store]:
    """A file of an earlier release stays as it is: it may be one that cannot be written."""
    header = source.header()
    if not (header and header.outdated and source.path):
        upgrade(source, workers, progress)
        yield source
        return
    beside = target.scratch_path("upgrade")
    beside.parent.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix=beside.name, dir=beside.parent) as folder,
        closing(open_store(shutil.copyfile(source.path, Path(folder) / "source"))) as twin,
    ):
        upgrade(twin, workers, progress)
        yield twin


def _copy(source: Store, target: Store, progress: Progress) -> GraphCounts:
    header, datasets = source.read(lambda reader: (reader.header, reader.datasets))
    check_datasets(datasets, datasets)
    target.create(header.settings, like=source)
    stored_settings(target, header.settings)

    def send(reader: Reader, graph: Writing, revision: int) -> Counter[str]:
        if reader.header != header:
            raise DatabaseError(f"{source.location} changed while it was being copied; copy it again")
        sizes: Counter[str] = Counter()
        total = len(reader.keys(NODES["Structure"]))
        change = Change()
        for name, rows in subgraph.read_pieces(reader, subgraph.Scope()):
            sizes[name] += len(rows)
            if name == "Dataset":
                change.added[name] += [row | _UNFINISHED for row in rows.to_pylist()]
            elif name != "Header":
                change.added[name] += rows.to_pylist()
            if sum(map(len, change.added.values())) >= 5 * subgraph.PIECE:
                graph.commit(change, revision)
                change, revision = Change(), revision + 1
            # Each of these tables has one row a structure.
            progress("copying", Done(sum(min(sizes[each], total) for each in _STEPS) // len(_STEPS), total))
        graph.commit(change, revision)
        change = Change()
        change.updated["Dataset"] = list(datasets.values())
        graph.commit(change, revision + 1)
        return sizes

    with target.writing() as graph:
        clear_unfinished_copy(graph)
        revision, taken = graph.read(lambda reader: (reader.header.revision, reader.datasets))
        if taken:
            raise DatabaseError(
                f"{target.location} already holds {', '.join(taken)}; copy to an empty database"
            )
        return graph_counts(source.read(partial(send, graph=graph, revision=revision)))
