"""Copy a whole database to another store, without labelling or linking again."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from crystalkin.crystal.errors import DatabaseError
from crystalkin.ingest.datasets import remove
from crystalkin.ingest.progress import Progress
from crystalkin.ingest.upgrading import upgrade
from crystalkin.parallel.workers import Workers
from crystalkin.queries.export import graph_counts
from crystalkin.queries.references import check_datasets
from crystalkin.queries.subgraph import Scope, read_pieces
from crystalkin.schema.graph import Change, Values
from crystalkin.schema.rows import GraphCounts
from crystalkin.store.location import open_store
from crystalkin.store.protocol import Reader, Store, Writing, read_datasets, stored_settings


def copy_graph(source: Store, target: Store, workers: Workers, progress: Progress) -> GraphCounts:
    """The datasets stay incomplete until the last commit. So a copy that was cut short is never matched
    against, and the next one clears it away."""
    with _upgraded(source, target, workers, progress) as current:
        upgrade(target, workers, progress)
        return _copy(current, target, workers, progress)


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


def _copy(source: Store, target: Store, workers: Workers, progress: Progress) -> GraphCounts:
    header, datasets = source.read(lambda reader: (reader.header, read_datasets(reader)))
    check_datasets(datasets, datasets)
    target.create(header.settings)
    stored_settings(target, header.settings)
    present = target.read(read_datasets)
    if all(name in datasets and not row["complete"] for name, row in present.items()):
        for name in present:
            remove(target, workers, name, header.settings, progress)

    def send(reader: Reader, graph: Writing, revision: int) -> tuple[Counter[str], int]:
        if reader.header != header:
            raise DatabaseError(f"{source.location} changed while it was being copied; copy it again")
        sizes: Counter[str] = Counter()
        for piece in read_pieces(reader, Scope()):
            sizes.update({name: len(rows) for name, rows in piece.items()})
            change = Change()
            change.add(piece | {"Header": [], "Dataset": [_incomplete(row) for row in piece["Dataset"]]})
            graph.commit(change, revision)
            revision += 1
            progress("copying", sizes["Structure"])
        return sizes, revision

    with target.writing() as graph:
        revision, taken = graph.read(lambda reader: (reader.header.revision, read_datasets(reader)))
        if taken:
            raise DatabaseError(
                f"{target.location} already holds {', '.join(taken)}; copy to an empty database"
            )
        sizes, revision = source.read(partial(send, graph=graph, revision=revision))
        change = Change()
        change.updated["Dataset"] = list(datasets.values())
        graph.commit(change, revision)
    return graph_counts(sizes)


def _incomplete(dataset: Values) -> Values:
    return dataset | {"complete": False, "fingerprint": None}
