"""Parquet files, streamed by batches of rows."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow
from pyarrow import parquet

from crystalkin.crystal.errors import SourceError
from crystalkin.readers.records import ReadOptions, Record
from crystalkin.readers.streams import check_ratio
from crystalkin.readers.tables.structure_column import find_rows


def find(path: Path, options: ReadOptions) -> Iterator[Record]:
    try:
        with path.open("rb") as stream:
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            check_ratio(sum(group.total_byte_size for group in groups), path.stat().st_size)
            batches = file.iter_batches(64, use_threads=False)
            yield from find_rows((row for batch in batches for row in batch.to_pylist()), options)
    except pyarrow.ArrowException as failure:
        raise SourceError(f"is not a whole Parquet file ({failure})") from None
