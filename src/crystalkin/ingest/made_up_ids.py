"""Keep an id that was made from a file's name from replacing the entry of another file."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import PurePath

from crystalkin.ingest.digests import digest_of, was_read_from
from crystalkin.ingest.nodes import IndexEntry, storable
from crystalkin.readers import Record


def with_hashed_path(record: Record) -> Record:
    """`named_after` as it is stored: a hash of the file's path and the structure's position in it."""
    if record.named_after is None:
        return record
    position = re.search(r"#\d+$|$", record.id)
    place = ascii((record.named_after, position and position[0]))
    return replace(record, named_after=hashlib.blake2b(place.encode(), digest_size=12).hexdigest())


class MadeUpIds:
    """The ids of one dataset during an ingest."""

    def __init__(self, stored: Mapping[str, IndexEntry]) -> None:
        self._stored = stored
        self._ids = {
            index_entry.named_after: id for id, index_entry in stored.items() if index_entry.named_after
        }
        self._given: dict[str, str | None] = {}

    def settle(self, record: Record) -> Record:
        """A file keeps the id that it had. A new one takes the first that is free or has its content."""
        hashed = with_hashed_path(record)
        if record.named_after is None or hashed.named_after is None:
            self._given[storable(record.id)] = None
            return hashed
        place = hashed.named_after
        earlier = self._ids.get(place)
        for id in _candidates(
            earlier, storable(record.id), storable(PurePath(record.named_after).parent.name)
        ):
            named, index_entry = replace(hashed, id=id), self._stored.get(id)
            free = index_entry is None or id == earlier or was_read_from(index_entry.digest, digest_of(named))
            if free and self._given.setdefault(id, place) == place:
                self._ids[place] = id
                return named
        raise AssertionError("the candidates have no end")


def _candidates(earlier: str | None, id: str, folder: str) -> Iterator[str]:
    """Such as `1`, `feb/1`, `feb/1~2`."""
    if earlier:
        yield earlier
    yield id
    longer = id if id.startswith(f"{folder}/") or not folder else f"{folder}/{id}"
    yield longer
    yield from (f"{longer}~{number}" for number in count(2))
