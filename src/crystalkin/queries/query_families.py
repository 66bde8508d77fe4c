"""How many families the queries form among themselves."""

import hashlib
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

import numpy as np

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.progress import Progress
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.family_count import families_among
from crystalkin.parallel.workers import Workers
from crystalkin.queries.judging import Query
from crystalkin.queries.matching import JUDGING_SECONDS

Families = dict[int, tuple[int, bool]]
"""For each query's number, its family within one chemical system, and whether its searches were finished."""


class QueryFamilies:
    """Queries are one family when a chain of relations joins them or, under the paper's rule, of labels.

    Structures wait in a temporary file until all of their chemical system are known. One that is alone in
    its system is never searched for parents.
    """

    def __init__(self, workers: Workers, settings: Settings, progress: Progress) -> None:
        self._workers, self._settings, self._progress = workers, settings, progress
        self._forms = sqlite3.connect("")
        self._forms.execute("CREATE TABLE forms (system TEXT, query INTEGER, data BLOB)")
        self._forms.execute("CREATE INDEX systems ON forms (system, query)")
        self._numbers, self._new = array("i"), bytearray()
        # Each pair says that a query belongs to a group, which is kept as 8 bytes of the hash of its name.
        self._queries, self._groups = array("i"), bytearray()

    def close(self) -> None:
        self._forms.close()

    def add(self, number: int, query: Query, *, new: bool) -> None:
        """The numbers must rise."""
        self._numbers.append(number)
        self._new.append(new)
        rows = [
            (system, number, form.to_bytes())
            for system, form in zip(query.systems, query.forms, strict=False)
        ]
        self._forms.executemany("INSERT INTO forms VALUES (?, ?, ?)", rows)
        self._join(number, () if rows else query.labels)

    def count(self, duplicate_of: Mapping[int, int]) -> tuple[int, int]:
        """All families, and those whose every member is new. No family of a failed search is new."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        (largest,) = self._forms.execute(
            "SELECT max(size) FROM (SELECT count(*) AS size FROM forms GROUP BY system)"
        ).fetchone()
        seconds = JUDGING_SECONDS * max((largest or 0) / self._settings.crowded_system, 1)
        unfinished, done = [], 0
        systems = self._workers.map(_families, self._systems(duplicate_of), _failed, seconds=seconds)
        for system, families in enumerate(systems):
            self._progress("grouping", done := done + len(families))
            for number, (family, finished) in families.items():
                self._join(number, [f"{system} {family}"])
                unfinished += [] if finished else [number]
        numbers, new = np.array(self._numbers, int), np.frombuffer(self._new, bool)
        groups = np.unique(np.frombuffer(self._groups, np.uint64), return_inverse=True)[1] + len(numbers)
        size = int(groups.max(initial=len(numbers))) + 1
        graph = coo_array(
            (np.ones(len(groups), bool), (numbers.searchsorted(self._queries), groups)), shape=(size, size)
        )
        family = connected_components(graph, directed=False)[1][: len(numbers)]
        total = len(np.unique(family))
        return total, total - len(np.unique(family[~new | np.isin(numbers, unfinished)]))

    def _join(self, number: int, groups: Iterable[str]) -> None:
        for group in groups:
            self._queries.append(number)
            self._groups += hashlib.blake2b(group.encode(), digest_size=8).digest()

    def _systems(self, duplicate_of: Mapping[int, int]) -> Iterator[dict[int, Labelled]]:
        """A duplicate is a relative. In a crowded system its original stands for it."""
        rows = self._forms.execute("SELECT system, query, data FROM forms ORDER BY system, query")
        for _, group in groupby(rows, key=lambda row: row[0]):
            forms = {number: data for _, number, data in group}
            copies = {number for number in forms if duplicate_of.get(number) in forms}
            for number in copies:
                self._join(number, [f"copy {duplicate_of[number]}"])
                self._join(duplicate_of[number], [f"copy {duplicate_of[number]}"])
            left_out = copies if len(forms) > self._settings.crowded_system else ()
            if len(forms) - len(copies) > 1:
                yield {
                    n: Labelled.from_bytes(data, self._settings)
                    for n, data in forms.items()
                    if n not in left_out
                }


def _families(forms: dict[int, Labelled]) -> Families:
    return dict(zip(forms, families_among(list(forms.values())), strict=True))


def _failed(forms: dict[int, Labelled], cause: str) -> Families:
    return {number: (number, False) for number in forms}
