"""The relations that a reference can have to a query, and the verdict that they give under either rule."""

from collections.abc import Collection
from typing import Literal

Relation = Literal["same", "disordered_parent", "disordered_relative", "ordered_relative", "end_member"]
Verdict = Literal[
    "known",
    "ordering_of_known",
    "implausible",
    "relative_of_known",
    "substitution_of_known",
    "unexplored",
    "new_family",
]


def verdict_of(relations: Collection[Relation], references: int, implausible: bool) -> Verdict:
    if "same" in relations:
        return "known"
    if "disordered_parent" in relations:
        return "ordering_of_known"
    if implausible:
        return "implausible"
    if "disordered_relative" in relations or "ordered_relative" in relations:
        return "relative_of_known"
    if "end_member" in relations:
        return "substitution_of_known"
    return "new_family" if references else "unexplored"
