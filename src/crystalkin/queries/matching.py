"""Match a stream of queries against the references, a batch at a time.

A batch's references are read at one revision of the graph. Nothing is kept between batches, so memory does
not grow with the stream and no answer is stale.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Rule, Settings
from crystalkin.crystal.structure import system_of
from crystalkin.ingest.progress import Progress
from crystalkin.lineage.verdicts import verdict_of
from crystalkin.parallel.workers import Workers
from crystalkin.queries import judging, paper_rule
from crystalkin.queries.analogues import TypeFinding, TypeSearch, find_types, type_searches
from crystalkin.queries.judging import Comparands, Finding, Query, Summary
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
from crystalkin.schema.rows import MatchRow, Verdict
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
    in_training: bool = False
    """A training set has a duplicate of it."""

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


Outcomes = dict[int, Outcome]
"""By the place in the batch."""


class _Lookup(NamedTuple):
    """All that the graph has to say of one batch."""

    selection: Selection
    keys: dict[str, set[str]]
    """Of the references in each chemical system."""
    references: dict[str, SystemReferences]
    smaller: dict[str, list[str]]
    """For each chemical system, those that may hold its end members."""
    coverage: dict[str, Coverage]
    training: dict[str, SystemReferences]


@dataclass
class Matcher:
    store: Store
    workers: Workers
    settings: Settings
    rule: Rule
    against: Sequence[str]
    progress: Progress
    training: Sequence[str] = ()
    """The datasets in which to look for each query's duplicates."""

    def __post_init__(self) -> None:
        """Refuse a bad request before any labelling is spent on it."""
        self.datasets = list(self.store.read(partial(select, against=self.against)).kinds)
        self.store.read(lambda reader: check_datasets(self.training, read_datasets(reader)))

    def label(self, records: Iterable[Record], *, parents: bool = True) -> Iterator[Query]:
        """Without `parents`, they are searched for only where a reference could share one."""
        parents = parents or self.rule == "paper"
        work = partial(judging.label_query, settings=self.settings, rule=self.rule, parents=parents)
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

    def outcomes(
        self, queries: Iterable[Query], *, listed: bool, scored: bool, types: bool = False
    ) -> Iterator[Outcome]:
        """`listed` asks for each match with its evidence, and for the types. `scored` asks for the paper's
        counts as well."""
        for batch in batched(self._counted(queries), BATCH):
            wanted = {n: query for n, query in enumerate(batch) if query.row.label}
            found = self.store.read(partial(self._look_up, queries=list(wanted.values())))
            outcomes = {n: Outcome(query, _count_references(query, found)) for n, query in wanted.items()}
            if self.rule == "geometry":
                outcomes = self._by_geometry(outcomes, found, listed, scored)
                outcomes = self._by_types(outcomes, found) if types and not listed else outcomes
            if self.rule == "paper" or scored:
                outcomes = self._by_labels(outcomes, found, listed)
            outcomes = self._by_training(outcomes, found) if self.training else outcomes
            for n, query in enumerate(batch):
                yield _as_searched(outcomes.get(n) or Outcome(query), found)

    def _counted(self, queries: Iterable[Query]) -> Iterator[Query]:
        for done, query in enumerate(queries, start=1):
            self.progress("matching", done)
            yield query

    def _look_up(self, reader: Reader, queries: list[Query]) -> _Lookup:
        if reader.header.settings != self.settings:
            raise QueryError(f"{self.store.location} was replaced by a database with other settings")
        selection = select(reader, self.against)
        check_datasets(self.training, read_datasets(reader))
        systems = {system for query in queries for system in query.systems}
        # Labels do not show unlocated hydrogen, so the paper's rule reaches into a second system.
        twins = {_with_or_without_hydrogen(query.systems[0]) for query in queries if not query.labels}
        smaller = end_member_systems(reader, systems) if self.rule == "geometry" else {}
        compared = systems.union(*smaller.values()) if self.rule == "geometry" else set()
        wanted = compared | systems if self.training else compared
        stored = read_references(reader, wanted, {*selection.kinds, *self.training})
        references = _of_datasets({name: stored[name] for name in compared & stored.keys()}, selection.kinds)
        keys = {system: set(each.members) for system, each in references.items()}
        entries = reader.each(lookup("system_entries"), stored_systems(reader, (systems | twins) - compared))
        keys |= {
            s: {r["key"] for r in rows if r["dataset"] in selection.kinds} for s, rows in entries.items()
        }
        coverage = read_coverage(reader, {*selection.kinds, *self.training})
        return _Lookup(selection, keys, references, smaller, coverage, _of_datasets(stored, self.training))

    def _by_labels(self, outcomes: Outcomes, found: _Lookup, listed: bool) -> Outcomes:
        def read_holders(reader: Reader) -> dict[str, list[Values]]:
            check_datasets(found.selection.kinds, read_datasets(reader))
            labels = {label for each in outcomes.values() for label in each.query.labels}
            return paper_rule.read_holders(reader, labels, found.selection.kinds)

        holders, judged = self.store.read(read_holders), dict(outcomes)
        for n, outcome in outcomes.items():
            if (query := outcome.query).row.label:
                hits = paper_rule.find_hits(query.labels, holders, query.key)
                paper = Finding(paper_rule.hit_relations(query.row.label, hits))
                if listed and self.rule == "paper":
                    paper = paper._replace(
                        matches=tuple(paper_rule.hit_links(query.row, hits, found.selection.kinds))
                    )
                judged[n] = outcome._replace(
                    paper=paper, finding=paper if self.rule == "paper" else outcome.finding
                )
        return judged

    def _by_geometry(self, outcomes: Outcomes, found: _Lookup, listed: bool, scored: bool) -> Outcomes:
        """Queries of one system go to the workers together, which then unpack its references once."""
        judged = {n: outcome._replace(finding=Finding()) for n, outcome in outcomes.items()}
        comparands = {n: _comparands(outcome.query, found) for n, outcome in outcomes.items()}
        unlabelled = {n for n, each in outcomes.items() if scored and _lacks_labels(each.query, found)}
        order = [n for n, (_, references) in comparands.items() if listed or references or n in unlabelled]
        order.sort(key=lambda n: outcomes[n].query.systems[::-1])
        work: Callable[[Any], Finding | Summary] = (
            partial(judging.judge, selection=found.selection) if listed else judging.summarise
        )
        searches = self._type_searches(outcomes, found) if listed else {}
        tasks = ((comparands[n], searches[n] if listed else n in unlabelled) for n in order)
        results: Iterator[Finding | Summary | str] = self.workers.map(
            work, tasks, lambda _, cause: cause, seconds=JUDGING_SECONDS
        )
        for n, result in zip(order, results, strict=True):
            query = outcomes[n].query
            if isinstance(result, str):
                judged[n] = Outcome(query.refused(f"it could not be compared with the references: {result}"))
            elif isinstance(result, Summary):
                query = query._replace(labels=query.labels or result.labels, forms=result.forms)
                judged[n] = outcomes[n]._replace(query=query, finding=result.finding)
            else:
                judged[n] = outcomes[n]._replace(finding=result, types=result.types)
        return judged

    def _type_searches(self, outcomes: Outcomes, found: _Lookup) -> dict[int, TypeSearch]:
        """The queries must have been labelled with their parents."""
        queries = {
            n: each.query.types._replace(key=each.query.key)
            for n, each in outcomes.items()
            if each.query.types
        }
        read = partial(type_searches, queries=list(queries.values()), kinds=found.selection.kinds)
        return dict(zip(queries, self.store.read(read), strict=True))

    def _by_types(self, outcomes: Outcomes, found: _Lookup) -> Outcomes:
        searches = self._type_searches(outcomes, found)
        return outcomes | {
            n: Outcome(outcomes[n].query.refused(result))
            if isinstance(result, str)
            else outcomes[n]._replace(types=result)
            for n, result in zip(searches, find_types(self.workers, list(searches.values())), strict=True)
        }

    def _by_training(self, outcomes: Outcomes, found: _Lookup) -> Outcomes:
        tasks, judged = {}, dict(outcomes)
        for n, query in ((n, each.query) for n, each in outcomes.items() if each.query.sample):
            if set(self.training).issubset(_unsearched(query, found)):
                judged[n] = Outcome(query.refused(_not_fetched(query.systems[0], self.training)))
            elif query.sample and (members := found.training.get(query.systems[0])):
                tasks[n] = query.sample.data, members.without(query.key)
        results: Iterator[bool | str] = self.workers.map(
            judging.has_duplicate, tasks.values(), lambda _, cause: cause, seconds=JUDGING_SECONDS
        )
        for n, result in zip(tasks, results, strict=True):
            if isinstance(result, str):
                judged[n] = Outcome(
                    outcomes[n].query.refused(f"it could not be compared with the training set: {result}")
                )
            else:
                judged[n] = outcomes[n]._replace(in_training=result)
        return judged


def _of_datasets(
    systems: dict[str, SystemReferences], datasets: Collection[str]
) -> dict[str, SystemReferences]:
    chosen = (
        (name, {key: row for key, row in each.members.items() if row["dataset"] in datasets}, each.settings)
        for name, each in systems.items()
    )
    return {name: SystemReferences(members, settings) for name, members, settings in chosen if members}


def _count_references(query: Query, found: _Lookup) -> int:
    return len(set().union(*(found.keys.get(system, ()) for system in query.systems)) - {query.key})


def _with_or_without_hydrogen(system: str) -> str:
    return system_of({*system.split("-")} ^ {"H"})


def _lacks_labels(query: Query, found: _Lookup) -> bool:
    """Its parents have not been searched for, and a reference could share a label with it."""
    system = query.systems[0]
    return not query.labels and bool(
        found.keys.get(system) or found.keys.get(_with_or_without_hydrogen(system))
    )


def _unsearched(query: Query, found: _Lookup) -> list[str]:
    return unsearched(found.coverage, query.systems[0], query.row.formula or "")


def _not_fetched(system: str, datasets: Collection[str]) -> str:
    names = " or ".join(sorted(datasets))
    return f"{system} was not fetched into {names}; ingest its source with --system {system}"


def _as_searched(outcome: Outcome, found: _Lookup) -> Outcome:
    """Name the datasets that answer for the query. If none has looked, it cannot be called unknown."""
    query, datasets = outcome.query, found.selection.kinds
    if outcome.finding is None:
        return outcome._replace(against=tuple(datasets))
    silent = _unsearched(query, found)
    against = tuple(name for name in datasets if name not in silent)
    if against or outcome.verdict in ("known", "ordering_of_known", "implausible"):
        return outcome._replace(against=against)
    return Outcome(
        query.refused(f"{_not_fetched(query.systems[0], datasets)}, or name that source as the --reference")
    )


def _comparands(query: Query, found: _Lookup) -> Comparands:
    systems = (each for system in query.systems for each in (system, *found.smaller[system]))
    others = {name: found.references[name].without(query.key) for name in systems if name in found.references}
    return query.forms, {system: each for system, each in others.items() if each.members}


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch
