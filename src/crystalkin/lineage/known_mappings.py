"""What has been mapped already in one chemical system, so that linking it again only maps what is new."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict, TypeVar

from crystalkin.labels.labelled import Labelled
from crystalkin.lineage import mapping
from crystalkin.lineage.evidence import evidence_of

T = TypeVar("T")


class Step(TypedDict):
    """A child's descent from a parent, as plain data."""

    matrix: list[list[int]]
    evidence: dict[str, Any]


def step_of(found: mapping.Mapping | None) -> Step | None:
    return Step(matrix=found.matrix.tolist(), evidence=evidence_of(found).values()) if found else None


def name_of(labelled: Labelled, place: int = 0) -> str:
    """For a structure, or its parent at this place of its `signatures`, by content alone."""
    return labelled.rank[2].hex() + f".{place}" * bool(place)


class KnownMappings:
    """Answers by question. A question names the structures that decide its answer, which JSON can hold.

    The same structures always lead to the same questions, so `asked` does not depend on what was known.
    """

    def __init__(self, known: Mapping[str, Any] | None = None) -> None:
        self._known = known or {}
        self.asked: dict[str, Any] = {}

    @property
    def new(self) -> dict[str, Any]:
        return {question: answer for question, answer in self.asked.items() if question not in self._known}

    def answer(self, question: str, work: Callable[..., T], *arguments: Any) -> T:
        if question not in self.asked:
            self.asked[question] = self._known[question] if question in self._known else work(*arguments)
        return self.asked[question]
