"""What has been mapped already in one chemical system.

Linking it again maps only what is new. So it can also stop and go on, and several processes can share it.
"""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypedDict, TypeVar

from crystalkin.lineage import mapping
from crystalkin.lineage.evidence import evidence_of

T = TypeVar("T")


class Step(TypedDict):
    """A child's descent from a parent, as plain data."""

    matrix: list[list[int]]
    evidence: dict[str, Any]


def step_of(found: mapping.Mapping | None) -> Step | None:
    return Step(matrix=found.matrix.tolist(), evidence=evidence_of(found).flat()) if found else None


class Turn(NamedTuple):
    """One process's share of a crowded system."""

    part: int = 0
    parts: int = 1
    seconds: float = math.inf
    """For mapping. Going over what is known does not count."""


class Unfinished(Exception):
    """The turn is over, or the next step needs the answers of the other parts."""


class KnownMappings:
    """Answers by question. A question is a word, then the names of the structures that decide its answer.
    JSON can hold every answer.

    The same structures always lead to the same questions, so `asked` does not depend on what was known.
    """

    def __init__(self, known: Mapping[str, Any] | None = None, turn: Turn | None = None) -> None:
        self._known, self._turn = known or {}, turn or Turn()
        self._spent, self._guessed = 0.0, False
        self.asked: dict[str, Any] = {}
        self.new: dict[str, Any] = {}

    def answer(self, question: str, work: Callable[..., T], *arguments: Any) -> T | None:
        """A question that falls to another part is taken as answered with no, until `settle`."""
        if question in self._known:
            self.asked[question] = self._known[question]
        elif question not in self.asked:
            # By the first structure, so that one process works out all that is needed of it.
            if int(question.split()[1][:8], 16) % self._turn.parts != self._turn.part:
                self._guessed = True
                return None
            if self._spent > self._turn.seconds:
                raise Unfinished
            start = time.monotonic()
            self.asked[question] = self.new[question] = work(*arguments)
            self._spent += time.monotonic() - start
        return self.asked[question]

    def settle(self) -> None:
        """Call it before anything is built on the answers so far."""
        if self._guessed:
            raise Unfinished
