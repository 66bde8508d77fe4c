"""Label one query, and weigh it against the references of its chemical systems. This runs in the workers."""

import json
import operator
from collections.abc import Collection
from functools import lru_cache, partial, reduce
from typing import NamedTuple

from crystalkin.crystal.settings import Rule, Settings
from crystalkin.ingest.record_labels import label_record
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.duplicates import are_duplicates
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.lineage.plausibility import implausibility
from crystalkin.lineage.prediction import likely_parent
from crystalkin.lineage.relatives import relatives
from crystalkin.queries.analogues import TypeFinding, TypeQuery, TypeSearch
from crystalkin.queries.compare import link_fields
from crystalkin.queries.duplicate_search import Sample
from crystalkin.queries.label_rows import label_row, refused_row
from crystalkin.queries.paper_rule import family_labels, reference_fields
from crystalkin.queries.references import Selection, SystemReferences
from crystalkin.readers import Entry, Record
from crystalkin.schema.graph import Values, unpack
from crystalkin.schema.rows import LabelRow, LikelyParent, Link, Relation


class Query(NamedTuple):
    """A labelled query. A refused one has its row alone."""

    row: LabelRow
    properties: dict[str, str]
    labels: tuple[str, ...] = ()
    """Its label set under the paper's rule. Empty until its parents have been searched for."""
    systems: tuple[str, ...] = ()
    """Its chemical system, then that of its host if it has trace elements."""
    forms: tuple[Labelled, ...] = ()
    """Under the geometry rule, the structure in each of those."""
    flaw: str | None = None
    """Why it cannot be a solid, if it cannot."""
    key: str | None = None
    """Set for a stored structure, which is no reference for itself."""
    sample: Sample | None = None
    """For the search for duplicates."""
    types: TypeQuery | None = None
    """Under the geometry rule, once its parents have been searched for."""

    def refused(self, cause: str) -> "Query":
        row = self.row
        return Query(
            LabelRow(id=row.id, source=row.source, error=f"{row.source}, {row.id}: {cause}"), self.properties
        )


class Finding(NamedTuple):
    """What one rule finds among the references."""

    relations: Collection[Relation] = ()
    """Those that count for the verdict."""
    matches: tuple[Link, ...] = ()
    ordering_of: tuple[Link, ...] = ()
    """The parent that makes it an ordering, or the two between which it lies."""
    predicted_parent: LikelyParent | None = None
    types: TypeFinding | None = None

    @property
    def disordered(self) -> bool:
        """It has a disordered parent or relative."""
        return "disordered_parent" in self.relations or "disordered_relative" in self.relations

    @property
    def ordered(self) -> bool:
        """It has an ordered relative."""
        return "ordered_relative" in self.relations


Comparands = tuple[tuple[Labelled, ...], dict[str, SystemReferences]]
"""A query's forms, and the references of their systems."""


class Summary(NamedTuple):
    finding: Finding
    labels: tuple[str, ...]
    forms: tuple[Labelled, ...]
    """With any parents that were found on the way, so that no later step searches again."""


def label_query(record: Record, settings: Settings, rule: Rule, parents: bool = True) -> Query:
    """Without `parents`, they are left to whichever step needs them."""
    entry, labelled = label_record(record, settings, rule, parents=parents)
    if labelled is None:
        return Query(label_row(entry, None), entry.properties)
    return _query(entry, labelled, tuple(with_host(labelled)) if rule == "geometry" else (), parents)


def refuse_query(record: Record, cause: str) -> Query:
    return Query(refused_row(record, cause), record.properties)


def stored_query(row: Values, settings: Settings) -> Query:
    forms = tuple(
        Labelled.from_bytes(unpack(text), settings) for text in (row["specimen"], row["host"]) if text
    )
    entry = Entry(
        id=row["id"], source=row["source"], place=row["key"], properties=json.loads(row["properties"])
    )
    return _query(entry, forms[0], forms)._replace(key=row["key"])


def refuse_stored(row: Values, cause: str) -> Query:
    return Query(LabelRow(id=row["id"], source=row["source"], error=f"{row['key']}: {cause}"), {})


def _query(entry: Entry, labelled: Labelled, forms: tuple[Labelled, ...], parents: bool = True) -> Query:
    return Query(
        label_row(entry, labelled, parents=parents),
        entry.properties,
        tuple(family_labels(labelled)) if parents else (),
        tuple(form.system for form in forms or [labelled]),
        forms,
        implausibility(labelled.crystal, labelled.settings),
        sample=Sample.of(labelled),
        types=TypeQuery.of(forms[0]) if forms and parents else None,
    )


def summarise(task: tuple[Comparands, bool]) -> Summary:
    """What the verdict and the FT metrics need, which is less than every match, and if asked the labels."""
    (forms, references), with_labels = task
    systems = {name: each.labelled for name, each in references.items()}
    finding = Finding(relatives(forms, systems, complete=False).relations)
    return Summary(finding, tuple(family_labels(forms[0])) if with_labels else (), forms)


def has_duplicate(task: tuple[bytes, SystemReferences]) -> bool:
    """A reference with trace elements is filed under its host's system too, where it is no duplicate."""
    data, references = task
    query = Labelled.from_bytes(data, references.settings)
    return any(
        not each.ignored_elements and are_duplicates(query, each) for each in references.labelled.values()
    )


def judge(task: tuple[Comparands, TypeSearch], selection: Selection) -> Finding:
    """Every match with its evidence, the type and, where no known phase accounts for the query, a likely
    parent."""
    (forms, references), types = task
    rows = {key: row for each in references.values() for key, row in each.members.items()}
    kin = relatives(forms, {name: each.labelled for name, each in references.items()})
    links = {
        key: Link(**reference_fields(rows[key], selection.kinds), **link_fields(found))
        for key, found in kin.found.items()
    }
    finding = Finding(
        kin.relations, tuple(links.values()), tuple(links[key] for key in kin.ordering_of), types=types.run()
    )
    if "same" in kin.relations or kin.ordering_of:
        return finding
    made = {each.via for each in kin.found.values() if each.relation == "disordered_parent"}
    likely = likely_parent(
        forms[0],
        site_sharing_of(selection.site_sharing),
        forms[0].settings,
        made,
        partial(types.precedent, forms[0]),
    )
    if likely is None:
        return finding
    row = LikelyParent(label=str(likely.label), probability=likely.probability, reason=likely.reason)
    return finding._replace(predicted_parent=row)


@lru_cache(maxsize=2)
def site_sharing_of(counts: tuple[str, ...]) -> SiteSharing:
    return reduce(operator.add, map(SiteSharing.from_json, counts), SiteSharing())
