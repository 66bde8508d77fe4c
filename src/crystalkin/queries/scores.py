"""The scores of a set of queries, counted as they stream past."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import tee
from typing import Any, get_args

import numpy as np

from crystalkin.queries.duplicate_search import DuplicateSearch
from crystalkin.queries.matching import Matcher, Outcome
from crystalkin.queries.query_families import QueryFamilies
from crystalkin.queries.stability import Stability
from crystalkin.readers import Record
from crystalkin.schema.rows import FamilyScores, LabelRow, MatchRow, NoveltyRow, Verdict

_TYPE_COUNTS = {"isotype": "known_type", "derivative": "derived_type", None: "new_type"}


def score(
    matcher: Matcher,
    source: Iterable[Record] | str,
    name: str,
    *,
    stable: Stability | None,
    types: bool,
    families: bool,
    on_match: Callable[[MatchRow], None] | None,
    on_refused: Callable[[LabelRow], None] | None,
) -> NoveltyRow:
    """`source` is records, or the name of a stored dataset."""
    listed = on_match is not None
    if isinstance(source, str):
        if stable:
            stable.check((query.properties for query in matcher.stored(source)), name)
        queries = matcher.stored(source)
    else:
        records = _checked(source, stable, matcher, name) if stable else source
        queries = matcher.label(records, parents=listed or types)
    workers, settings, progress = matcher.workers, matcher.settings, matcher.progress
    with ExitStack() as stack:
        duplicates = stack.enter_context(closing(DuplicateSearch(workers, settings, progress)))
        kin = stack.enter_context(closing(QueryFamilies(workers, settings, progress))) if families else None
        tally = _Tally(duplicates, kin, stable)
        for outcome in matcher.outcomes(queries, listed=listed, scored=True, types=types):
            tally.add(outcome)
            if on_match:
                on_match(outcome.to_row())
            if on_refused and outcome.query.row.error:
                on_refused(outcome.query.row)
        fields = tally.fields(novel=bool(matcher.training), types=types)
    if on_refused:
        for error in tally.errors:
            on_refused(LabelRow(id="", source=name, error=f"{name}: {error}"))
    return NoveltyRow(
        name=name, against=matcher.datasets, training=list(matcher.training), rule=matcher.rule, **fields
    )


def _checked(records: Iterable[Record], stable: Stability, matcher: Matcher, name: str) -> Iterator[Record]:
    """A mistyped column is refused before the long work. The source is still read only once."""
    records, ahead = tee(records)
    stable.check(matcher.workers.map(_properties, ahead, lambda record, _: record.properties), name)
    return records


def _properties(record: Record) -> dict[str, str]:
    return record.read().properties


class _Tally:
    def __init__(
        self, duplicates: DuplicateSearch, families: QueryFamilies | None, stable: Stability | None
    ) -> None:
        self._duplicates, self._families, self._stable = duplicates, families, stable
        self._counts: Counter[str] = Counter()
        self._verdicts = dict.fromkeys(get_args(Verdict), 0)
        self._disorder: Counter[int] = Counter()
        self._order: Counter[int] = Counter()
        self._flags = bytearray()
        """For each query with a verdict: stable, novel, without a known relative, and unexplored."""
        self.errors: list[str] = []

    def add(self, outcome: Outcome) -> None:
        query, finding, paper, verdict = outcome.query, outcome.finding, outcome.paper, outcome.verdict
        self._counts["total"] += 1
        if not (verdict and finding and query.sample):
            self._counts["failed"] += 1
            return
        self._verdicts[verdict] += 1
        stable = self._stable is None or self._stable.holds(query.properties)
        self._counts["no value"] += self._stable is not None and math.isnan(
            self._stable.value(query.properties)
        )
        self._flags += bytes(
            [
                stable,
                not outcome.in_training,
                verdict in ("new_family", "unexplored"),
                verdict == "unexplored",
            ]
        )
        number = self._duplicates.add(query.sample, marked=stable)
        if outcome.types:
            found = outcome.types.structure_type
            self._counts[_TYPE_COUNTS[found.relation if found else None]] += 1
        if not (query.row.ordered and query.row.space_group and paper):
            return
        self._counts["evaluated"] += 1
        self._counts[verdict] += 1
        self._disorder[query.row.space_group] += finding.disordered
        self._order[query.row.space_group] += finding.ordered
        self._counts["paper disorder"] += paper.disordered
        self._counts["paper order"] += paper.ordered
        if self._families:
            self._families.add(number, query, new=verdict == "new_family")

    def fields(self, *, novel: bool, types: bool) -> dict[str, Any]:
        """Those of a `NoveltyRow`. This searches for the duplicates and the families."""
        counts = self._counts
        fields, duplicate_of = self._distinct(novel)
        if self._families:
            fields["families"], fields["new_families"] = self._families.count(duplicate_of)
        if types:
            fields |= {each: counts[each] for each in _TYPE_COUNTS.values()}
        return fields | {
            **{each: counts[each] for each in ("total", "failed", "evaluated", "known", "unexplored")},
            **self._scores(self._disorder.total(), self._order.total()),
            "verdicts": self._verdicts,
            "disorder_by_space_group": dict(sorted((+self._disorder).items())),
            "order_by_space_group": dict(sorted((+self._order).items())),
            "paper": FamilyScores(**self._scores(counts["paper disorder"], counts["paper order"])),
        }

    def _distinct(self, with_novel: bool) -> tuple[dict[str, Any], dict[int, int]]:
        """The counts that depend on the duplicates, and each duplicate's original.

        For S.U.N. a sample is unique among the stable ones, so that an unstable copy cannot hide it.
        """
        stable, novel, unrelated, unexplored = np.frombuffer(self._flags, bool).reshape(-1, 4).T
        unique, first_stable, duplicate_of = np.ones_like(stable), stable.copy(), {}
        for repeat in self._duplicates.repeats():
            unique[repeat.number] = False
            first_stable[repeat.number] &= not (repeat.among_marked or repeat.error)
            if repeat.first is None:
                self.errors.append(f"a sample is not counted as unique, as its search failed: {repeat.error}")
            else:
                duplicate_of[repeat.number] = repeat.first
        sun = first_stable & novel
        steps = {"stable": stable, "unique": first_stable, "novel": sun, "no_relative": sun & unrelated}
        masks, skipped = {"unique": unique}, {"stable", "novel"}
        if with_novel:
            masks |= {"novel": novel, "unique_novel": unique & novel}
            skipped.remove("novel")
        if self._stable:
            masks |= {"stable": stable, "sun": sun, "sun_family": steps["no_relative"]}
            skipped.remove("stable")
        funnel = {step: int(mask.sum()) for step, mask in steps.items() if step not in skipped}
        fields: dict[str, Any] = {name: int(mask.sum()) for name, mask in masks.items()}
        fields["funnel"] = {
            "generated": self._counts["total"],
            **funnel,
            "unexplored": int((sun & unexplored).sum()),
        }
        if self._stable:
            fields |= {"stability": str(self._stable), "without_value": self._counts["no value"]}
        return fields, duplicate_of

    def _scores(self, disorder: int, order: int) -> dict[str, Any]:
        evaluated = self._counts["evaluated"]
        return {
            "n_disorder": disorder,
            "n_order": order,
            "ft_disorder": disorder / evaluated if evaluated else None,
            "ft_order": order / evaluated if evaluated else None,
        }
