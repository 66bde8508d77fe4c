"""The FT metrics of a set of queries, counted as they stream past."""

from collections import Counter
from typing import Any

from crystalkin.crystal.settings import Rule
from crystalkin.queries.matching import Outcome
from crystalkin.queries.query_families import QueryFamilies
from crystalkin.schema.rows import FamilyScores, NoveltyRow


class Tally:
    def __init__(self, families: QueryFamilies) -> None:
        self._counts: Counter[str] = Counter()
        self._disorder: Counter[int] = Counter()
        self._order: Counter[int] = Counter()
        self._families = families

    def add(self, outcome: Outcome) -> None:
        query, finding, paper = outcome.query, outcome.finding, outcome.paper
        self._counts["total"] += 1
        self._counts["failed"] += query.row.error is not None
        if not (query.row.ordered and query.row.space_group and finding and paper):
            return
        self._counts["evaluated"] += 1
        self._counts[str(outcome.verdict)] += 1
        self._disorder[query.row.space_group] += finding.disordered
        self._order[query.row.space_group] += finding.ordered
        self._counts["paper disorder"] += paper.disordered
        self._counts["paper order"] += paper.ordered
        self._families.add(query, new=outcome.verdict == "new_family")

    def row(self, name: str, against: list[str], rule: Rule) -> NoveltyRow:
        counts = self._counts
        families, new_families = self._families.count()
        return NoveltyRow(
            name=name,
            against=against,
            rule=rule,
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
