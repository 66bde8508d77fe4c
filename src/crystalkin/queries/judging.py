"""Label one query, and weigh it against the references of its chemical systems. This runs in the workers."""

import operator
from collections.abc import Collection, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

from crystalkin.crystal.settings import Rule, Settings
from crystalkin.ingest.record_labels import label_record
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.lineage.prediction import likely_parent
from crystalkin.lineage.relations import relatives, summary, verdict
from crystalkin.queries.compare import link_fields
from crystalkin.queries.label_rows import label_row, refused_row
from crystalkin.queries.paper_rule import Side, family_labels, reference_fields
from crystalkin.queries.references import Selection, SystemReferences
from crystalkin.readers import Entry, Record
from crystalkin.schema.graph import Values, unpack
from crystalkin.schema.rows import LabelRow, LikelyParent, Link, Relation, Verdict


class Query(NamedTuple):
    """A labelled query. A refused one has its row alone."""

    row: LabelRow
    side: Side | None = None
    labels: tuple[str, ...] = ()
    """Its label set under the paper's rule."""
    systems: tuple[str, ...] = ()
    """Its chemical system, then that of its host if it has trace elements."""
    specimens: tuple[Labelled, ...] = ()
    key: str | None = None
    """Set for a stored structure, which is no reference for itself."""


class Case(NamedTuple):
    specimens: tuple[Labelled, ...]
    references: dict[str, SystemReferences]


class Finding(NamedTuple):
    """What one rule says of a query."""

    verdict: Verdict
    disordered: bool = False
    """It has a disordered parent or relative."""
    ordered: bool = False
    """It has an ordered relative."""
    matches: tuple[Link, ...] = ()
    predicted_parent: LikelyParent | None = None

    @classmethod
    def of(cls, verdict: Verdict, relations: Collection[Relation], matches: Sequence[Link]) -> "Finding":
        disordered = "disordered_parent" in relations or "disordered_relative" in relations
        return cls(verdict, disordered, "ordered_relative" in relations, tuple(matches))


def label_query(record: Record, settings: Settings, rule: Rule) -> Query:
    entry, labelled = label_record(record, settings, rule)
    if labelled is None:
        return Query(label_row(entry, None))
    specimens = tuple(with_host(labelled)) if rule == "geometry" else ()
    return _query(entry, labelled, specimens)


def refuse_query(record: Record, cause: str) -> Query:
    return Query(refused_row(record, cause))


def stored_query(row: Values, settings: Settings) -> Query:
    specimens = tuple(
        Labelled.from_bytes(unpack(text), settings) for text in (row["specimen"], row["host"]) if text
    )
    entry = Entry(id=row["id"], source=row["source"], place=row["key"], crystal=None)
    return _query(entry, specimens[0], specimens)._replace(key=row["key"])


def refuse_stored(row: Values, cause: str) -> Query:
    return Query(LabelRow(id=row["id"], source=row["source"], error=f"{row['key']}: {cause}"))


def _query(entry: Entry, labelled: Labelled, specimens: tuple[Labelled, ...]) -> Query:
    systems = tuple(specimen.system for specimen in specimens) or (labelled.crystal.chemical_system,)
    return Query(
        label_row(entry, labelled), Side.of(labelled), tuple(family_labels(labelled)), systems, specimens
    )


def summarise(case: Case, settings: Settings) -> Finding:
    """The verdict and the counts for novelty, which need no list of matches."""
    found = summary(case.specimens, {name: each.system for name, each in case.references.items()}, settings)
    return Finding(found.verdict, found.disordered, found.ordered)


def judge(case: Case, selection: Selection, settings: Settings) -> Finding:
    """Every match with its evidence and, where no known phase accounts for the query, a likely parent."""
    rows = {key: row for each in case.references.values() for key, row in each.members.items()}
    found = relatives(case.specimens, {name: each.system for name, each in case.references.items()}, settings)
    links = tuple(Link(**reference_fields(rows[r.key], selection.kinds), **link_fields(r)) for r in found)
    finding = Finding.of(verdict(found, len(rows), settings), {each.relation for each in found}, links)
    if finding.verdict in ("known", "ordering_of_known"):
        return finding
    made = {each.via for each in found if each.relation == "disordered_parent"}
    likely = likely_parent(case.specimens[0], _site_sharing(selection.site_sharing), settings, made)
    if likely is None:
        return finding
    row = LikelyParent(label=str(likely.label), probability=likely.probability, reason=likely.reason)
    return finding._replace(predicted_parent=row)


@lru_cache(maxsize=2)
def _site_sharing(counts: tuple[str, ...]) -> SiteSharing:
    return reduce(operator.add, map(SiteSharing.from_json, counts))
