"""The FT metrics of a set of queries, counted as they stream past."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from crystalkin.queries.matching import Outcome
from crystalkin.schema.rows import FamilyScores, NoveltyRow


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._disorder: Counter[int] = Counter()
        self._order: Counter[int] = Counter()
        self._families = _Families()

    def add(self, outcome: Outcome) -> None:
        query, _, finding, paper = outcome
        self._counts["total"] += 1
        self._counts["failed"] += query.row.error is not None
        if not (query.row.ordered and query.row.space_group and finding and paper):
            return
        self._counts["evaluated"] += 1
        self._counts[finding.verdict] += 1
        self._disorder[query.row.space_group] += finding.disordered
        self._order[query.row.space_group] += finding.ordered
        self._counts["paper disorder"] += paper.disordered
        self._counts["paper order"] += paper.ordered
        self._families.add(query.labels, new=finding.verdict == "new_family")

    def row(self, name: str) -> NoveltyRow:
        counts = self._counts
        families, new_families = self._families.count()
        return NoveltyRow(
            name=name,
            **{each: counts[each] for each in ("total", "failed", "evaluated", "known", "unexplored")},
            **self._scores(self._disorder.total(), self._order.total()),
            families=families,
            new_families=new_families,
            disorder_by_space_group=dict(sorted((+self._disorder).items())),
            order_by_space_group=dict(sorted((+self._order).items())),
            paper=FamilyScores(**self._scores(counts["paper disorder"], counts["paper order"])),
        )

    def _scores(self, disorder: int, order: int) -> dict[str, Any]:
        evaluated = self._counts["evaluated"]
        return {
            "n_disorder": disorder,
            "n_order": order,
            "ft_disorder": disorder / evaluated if evaluated else None,
            "ft_order": order / evaluated if evaluated else None,
        }


class _Families:
    """Queries are one family when shared labels connect them. A label is kept as 8 bytes of its hash."""

    def __init__(self) -> None:
        self._labels = bytearray()
        self._sizes = array("i")
        self._new = bytearray()

    def add(self, labels: Iterable[str], *, new: bool) -> None:
        hashes = [hashlib.blake2b(label.encode(), digest_size=8).digest() for label in labels]
        self._labels += b"".join(hashes)
        self._sizes.append(len(hashes))
        self._new.append(new)

    def count(self) -> tuple[int, int]:
        """All families, and those whose every member is new."""
        labels = np.frombuffer(self._labels, np.uint64)
        order = np.argsort(labels)
        owners = np.repeat(np.arange(len(self._sizes), dtype=np.int32), self._sizes)[order]
        shared = np.flatnonzero(np.diff(labels[order]) == 0)
        first, second = owners[shared], owners[shared + 1]
        # Each query takes the lowest number among those that it is joined to, until none changes.
        family = np.arange(len(self._sizes))
        while (family[first] != family[second]).any():
            lowest = np.minimum(family[first], family[second])
            np.minimum.at(family, family[first], lowest)
            np.minimum.at(family, family[second], lowest)
            while (family[family] != family).any():
                family = family[family]
        families = len(np.unique(family))
        return families, families - len(np.unique(family[~np.frombuffer(self._new, bool)]))
