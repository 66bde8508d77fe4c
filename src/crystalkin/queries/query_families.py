"""How many families the queries form among themselves."""

import hashlib
import sqlite3
from array import array
from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from crystalkin.crystal.settings import Settings
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.phases import families_among
from crystalkin.parallel.workers import Workers
from crystalkin.queries.judging import Query
from crystalkin.queries.matching import JUDGING_SECONDS


class QueryFamilies:
    """Queries are one family when a chain of relations joins them or, under the paper's rule, of labels.

    Structures wait in a temporary file until all of their chemical system are known.
    """

    def __init__(self, workers: Workers, settings: Settings) -> None:
        self._workers, self._settings = workers, settings
        self._forms = sqlite3.connect("")
        self._forms.execute("CREATE TABLE forms (system TEXT, query INTEGER, data BLOB)")
        self._new = bytearray()
        # Each pair says that a query belongs to a group, which is kept as 8 bytes of the hash of its name.
        self._queries, self._groups = array("i"), bytearray()

    def add(self, query: Query, *, new: bool) -> None:
        number = len(self._new)
        self._new.append(new)
        rows = [(system, number, form.data) for system, form in zip(query.systems, query.forms, strict=False)]
        self._forms.executemany("INSERT INTO forms VALUES (?, ?, ?)", rows)
        self._join(number, () if rows else query.labels)

    def count(self) -> tuple[int, int]:
        """All families, and those whose every member is new. No family of a failed search is new."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        systems = self._workers.map(_families, self._systems(), _failed, seconds=JUDGING_SECONDS)
        for system, (numbers, families) in enumerate(systems):
            for place, number in enumerate(numbers):
                self._new[number] &= families is not None
                self._join(number, [f"{system} {families[place]}"] if families else ())
        self._forms.close()
        queries = len(self._new)
        groups = np.unique(np.frombuffer(self._groups, np.uint64), return_inverse=True)[1] + queries
        size = int(groups.max(initial=queries)) + 1
        graph = coo_array(
            (np.ones(len(groups), bool), (np.array(self._queries, int), groups)), shape=(size, size)
        )
        family = connected_components(graph, directed=False)[1][:queries]
        total = len(np.unique(family))
        return total, total - len(np.unique(family[~np.frombuffer(self._new, bool)]))

    def _join(self, number: int, groups: Iterable[str]) -> None:
        for group in groups:
            self._queries.append(number)
            self._groups += hashlib.blake2b(group.encode(), digest_size=8).digest()

    def _systems(self) -> Iterator[dict[int, Labelled]]:
        rows = self._forms.execute("SELECT system, query, data FROM forms ORDER BY system, query")
        for _, group in groupby(rows, key=lambda row: row[0]):
            forms = {number: Labelled.from_bytes(data, self._settings) for _, number, data in group}
            if len(forms) > 1:
                yield forms


def _families(forms: dict[int, Labelled]) -> tuple[list[int], list[int] | None]:
    return list(forms), families_among(list(forms.values()))


def _failed(forms: dict[int, Labelled], cause: str) -> tuple[list[int], list[int] | None]:
    return list(forms), None
