"""A query's verdict in one sentence."""

from crystalkin.lineage.end_members import describe_substitution
from crystalkin.queries.judging import Finding, Query
from crystalkin.schema.rows import Link, Verdict


def reason_for(verdict: Verdict, query: Query, finding: Finding, references: int) -> str:
    system = query.systems[0]
    if verdict == "implausible":
        return _sentence(str(query.flaw))
    if verdict == "unexplored":
        return f"The system {system} is not in your references, so they cannot say whether it is new."
    if verdict == "new_family":
        counted = "the one reference" if references == 1 else f"any of the {references:,} references"
        return f"It is not related to {counted} in {system}."
    best = (
        finding.ordering_of[0]
        if verdict == "ordering_of_known" and finding.ordering_of
        else finding.matches[0]
    )
    if len(finding.ordering_of) == 2 and verdict == "ordering_of_known":
        return f"It is an ordering of a composition between {' and '.join(map(_named, finding.ordering_of))}."
    traces = f", {' and '.join(best.ignored_elements)} aside" if best.ignored_elements else ""
    return f"{_relation(best, verdict)}{traces}."


def _relation(link: Link, verdict: Verdict) -> str:
    name, index = _named(link), f", with index {link.subgroup_index}" if link.subgroup_index else ""
    if not link.verified:
        return f"It shares the label {link.via} with {name}; the atoms were not compared"
    if verdict == "known":
        return f"It is the same phase as {name}"
    if link.substitution:
        return f"It is {name} with {describe_substitution(link.substitution)}"
    if verdict == "ordering_of_known":
        return f"It is an ordering of {name}{index}"
    if link.relation == "disordered_parent" and "H" not in link.ignored_elements:
        return (
            f"It descends from {name}, but the occupancies of a site differ by {link.occupancy_distance:.2f}"
        )
    if link.descent == "shared_parent":
        return f"It shares the parent {link.via} with {name}"
    if (link.subgroup_index or 1) == 1:
        return f"It has the framework of {name}"
    if link.descent == "query_from_reference":
        return f"It descends from {name}{index}"
    return f"It is a parent of {name}{index}"


def _named(link: Link) -> str:
    return f"{' '.join(filter(None, (link.name, link.formula)))} ({link.id})"


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."
