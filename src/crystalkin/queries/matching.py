"""Match a stream of queries against the references, a batch at a time.

Each batch is looked up at one revision of the graph. Nothing is kept between batches, so memory does not
grow with the stream and no answer is stale.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Rule, Settings
from crystalkin.ingest.progress import Progress
from crystalkin.lineage.verdicts import verdict_of
from crystalkin.parallel.workers import Workers
from crystalkin.queries import judging, paper_rule
from crystalkin.queries.analogues import TypeFinding, TypeQuery, find_types
from crystalkin.queries.judging import Comparands, Finding, Query
from crystalkin.queries.reasons import reason_for
from crystalkin.queries.references import (
    Selection,
    SystemReferences,
    check_datasets,
    end_member_systems,
    read_coverage,
    read_references,
    select,
    stored_systems,
    unsearched,
)
from crystalkin.readers import Record
from crystalkin.readers.coverage import Coverage
from crystalkin.schema.graph import Values, structure_key
from crystalkin.schema.rows import LabelRow, MatchRow, Verdict
from crystalkin.store.protocol import Reader, Store, all_rows, lookup, read_datasets

T = TypeVar("T")

BATCH = 512
JUDGING_SECONDS = 600.0
"""For one query, which may meet thousands of references."""


class Outcome(NamedTuple):
    """A query and what was found. A refused query has no finding."""

    query: Query
    references: int = 0
    finding: Finding | None = None
    paper: Finding | None = None
    """Under the paper's rule, whichever rule was asked for."""
    against: Sequence[str] = ()
    types: TypeFinding | None = None
    """None if they were not searched."""

    @property
    def verdict(self) -> Verdict | None:
        if self.finding is None:
            return None
        return verdict_of(self.finding.relations, self.references, implausible=bool(self.query.flaw))

    def to_row(self) -> MatchRow:
        query, finding, verdict = self.query, self.finding, self.verdict
        fields: dict[str, Any] = dict(query.row) | {
            "against": list(self.against),
            "properties": query.properties,
        }
        if finding is None or verdict is None:
            return MatchRow(**fields, reason=f"It has no verdict: {query.row.error}")
        return MatchRow(
            **fields,
            references=self.references,
            verdict=verdict,
            reason=reason_for(verdict, query, finding, self.references),
            matches=list(finding.matches),
            structure_type=self.types.structure_type if self.types else None,
            analogues=list(self.types.analogues) if self.types else [],
            predicted_parent=None if verdict == "implausible" else finding.predicted_parent,
        )


class _Lookup(NamedTuple):
    """All that the graph has to say of one batch."""

    selection: Selection
    holders: dict[str, list[Values]]
    keys: dict[str, set[str]]
    """Of the references in each chemical system."""
    references: dict[str, SystemReferences]
    smaller: dict[str, list[str]]
    """For each chemical system, those that may hold its end members."""
    coverage: dict[str, Coverage]


@dataclass
class Matcher:
    store: Store
    workers: Workers
    settings: Settings
    rule: Rule
    against: Sequence[str]
    progress: Progress

    def __post_init__(self) -> None:
        """Refuse a bad request before any labelling is spent on it."""
        self.datasets = list(self.store.read(partial(select, against=self.against)).kinds)

    def label(self, records: Iterable[Record]) -> Iterator[Query]:
        work = partial(judging.label_query, settings=self.settings, rule=self.rule)
        return self.workers.map(work, records, judging.refuse_query)

    def stored(self, dataset: str) -> Iterator[Query]:
        """A dataset's own entries as queries, by chemical system so that a batch reads few of them."""

        def entries(reader: Reader) -> list[str]:
            check_datasets([dataset], read_datasets(reader))
            rows = reader.rows(lookup("dataset_entries"), dataset=dataset)
            return [
                structure_key(dataset, id) for _, id in sorted((row["system"], row["id"]) for row in rows)
            ]

        batches = batched(self.store.read(entries), BATCH)
        rows = (
            row
            for keys in batches
            for row in self.store.read(partial(all_rows, name="structure_geometry", keys=keys))
        )
        return self.workers.map(
            partial(judging.stored_query, settings=self.settings), rows, judging.refuse_stored
        )

    def outcomes(self, queries: Iterable[Query], *, listed: bool, scored: bool) -> Iterator[Outcome]:
        """`listed` asks for each match with its evidence, and `scored` for the paper's counts as well."""
        for batch in batched(self._counted(queries), BATCH):
            wanted = {
                n: query for n, query in enumerate(batch) if query.row.label and (listed or query.row.ordered)
            }
            found = self.store.read(partial(self._look_up, queries=list(wanted.values()), scored=scored))
            outcomes = {n: self._by_labels(query, found, listed) for n, query in wanted.items()}
            if self.rule == "geometry":
                outcomes = self._by_geometry(outcomes, found, listed)
                outcomes = self._by_types(outcomes, found, listed) if listed else outcomes
            for n, query in enumerate(batch):
                yield _as_searched(outcomes.get(n) or Outcome(query), found)

    def _counted(self, queries: Iterable[Query]) -> Iterator[Query]:
        for done, query in enumerate(queries, start=1):
            self.progress("matching", done)
            yield query

    def _look_up(self, reader: Reader, queries: list[Query], scored: bool) -> _Lookup:
        if reader.header.settings != self.settings:
            raise QueryError(f"{self.store.location} was replaced by a database with other settings")
        selection = select(reader, self.against)
        labels = {label for query in queries for label in query.labels if scored or self.rule == "paper"}
        holders = paper_rule.read_holders(reader, labels, selection.kinds)
        systems = {system for query in queries for system in query.systems}
        if self.rule == "geometry":
            smaller = end_member_systems(reader, systems)
            references = read_references(reader, systems.union(*smaller.values()), selection.kinds)
            keys = {system: set(each.members) for system, each in references.items()}
        else:
            references, smaller = {}, {}
            entries = reader.each(lookup("system_entries"), stored_systems(reader, systems))
            keys = {
                s: {r["key"] for r in rows if r["dataset"] in selection.kinds} for s, rows in entries.items()
            }
        return _Lookup(selection, holders, keys, references, smaller, read_coverage(reader, selection.kinds))

    def _by_labels(self, query: Query, found: _Lookup, listed: bool) -> Outcome:
        references = len(set().union(*(found.keys.get(system, ()) for system in query.systems)) - {query.key})
        hits = paper_rule.find_hits(query.labels, found.holders, query.key)
        relations = paper_rule.hit_relations(str(query.row.label), hits)
        links = (
            paper_rule.hit_links(query.row, hits, found.selection.kinds)
            if listed and self.rule == "paper"
            else []
        )
        finding = Finding(relations, tuple(links))
        return Outcome(query, references, finding, finding)

    def _by_geometry(self, outcomes: dict[int, Outcome], found: _Lookup, listed: bool) -> dict[int, Outcome]:
        """Queries of one system go to the workers together, which then unpack its references once."""
        judged = {n: outcome._replace(finding=Finding()) for n, outcome in outcomes.items()}
        comparands = {n: _comparands(outcome.query, found) for n, outcome in outcomes.items()}
        order = [n for n, (_, references) in comparands.items() if listed or references]
        order.sort(key=lambda n: outcomes[n].query.systems[::-1])
        work = partial(judging.judge, selection=found.selection) if listed else judging.summarise
        results: Iterator[Finding | str] = self.workers.map(
            work, (comparands[n] for n in order), lambda _, cause: cause, seconds=JUDGING_SECONDS
        )
        for n, result in zip(order, results, strict=True):
            if isinstance(result, str):
                row = outcomes[n].query.row
                error = f"{row.source}, {row.id}: it could not be compared with the references: {result}"
                judged[n] = Outcome(
                    Query(LabelRow(id=row.id, source=row.source, error=error), outcomes[n].query.properties)
                )
            else:
                judged[n] = outcomes[n]._replace(finding=result)
        return judged

    def _by_types(self, outcomes: dict[int, Outcome], found: _Lookup, listed: bool) -> dict[int, Outcome]:
        queries = {n: each.query for n, each in outcomes.items() if each.query.forms}
        asked = [TypeQuery(query.forms[0], query.key) for query in queries.values()]
        results = find_types(self.store, self.workers, asked, found.selection.kinds, listed=listed)
        typed = dict(outcomes)
        for (n, query), result in zip(queries.items(), results, strict=True):
            if isinstance(result, str):
                error = f"{query.row.source}, {query.row.id}: {result}"
                typed[n] = Outcome(
                    Query(LabelRow(id=query.row.id, source=query.row.source, error=error), query.properties)
                )
            else:
                typed[n] = outcomes[n]._replace(types=result)
        return typed


def _as_searched(outcome: Outcome, found: _Lookup) -> Outcome:
    """Name the datasets that answer for the query. If none has looked, it cannot be called unknown."""
    query, row = outcome.query, outcome.query.row
    if outcome.finding is None:
        return outcome._replace(against=tuple(found.selection.kinds))
    silent = set(unsearched(found.coverage, query.systems[0], row.formula or ""))
    against = tuple(name for name in found.selection.kinds if name not in silent)
    if against or outcome.verdict in ("known", "ordering_of_known", "implausible"):
        return outcome._replace(against=against)
    system = query.systems[0]
    error = (
        f"{row.source}, {row.id}: {system} was not fetched into {' or '.join(sorted(silent))}; "
        f"ingest its source with --system {system}, or name that source as the --reference"
    )
    return Outcome(Query(LabelRow(id=row.id, source=row.source, error=error), query.properties))


def _comparands(query: Query, found: _Lookup) -> Comparands:
    systems = (each for system in query.systems for each in (system, *found.smaller[system]))
    others = {name: found.references[name].without(query.key) for name in systems if name in found.references}
    return query.forms, {system: each for system, each in others.items() if each.members}


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch
