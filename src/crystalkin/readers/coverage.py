"""The chemical systems in which a source was searched. Its silence about any other means nothing."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

_SCOPES = ("systems", "inorganic", "all")


@dataclass(frozen=True)
class Coverage:
    scope: Literal["systems", "inorganic", "all"] = "systems"
    systems: frozenset[str] = frozenset()
    """Such as `Cu-Ge-S`. Each brings all its entries, and the inorganic ones of its smaller systems."""
    exact: frozenset[str] = frozenset()
    """Systems that do not bring their smaller ones."""

    def includes(self, system: str, molecular: bool | None = None) -> bool:
        """Without `molecular`, whether it includes both kinds of entry that the system can have."""
        if self.scope == "all" or system in self.systems or system in self.exact:
            return True
        elements = set(system.split("-"))
        if molecular or (molecular is None and {"C", "H"} <= elements):
            return False
        return self.scope == "inorganic" or bool(
            set.intersection(*(self._systems_with.get(element, set()) for element in elements))
        )

    def __or__(self, other: "Coverage") -> "Coverage":
        scope = max(self.scope, other.scope, key=_SCOPES.index)
        if scope == "all":
            return Coverage(scope)
        return Coverage(scope, self.systems | other.systems, self.exact | other.exact)

    def __str__(self) -> str:
        count = len(self.systems | self.exact)
        return f"{count} system{'s' * (count != 1)}" if self.scope == "systems" else self.scope

    def to_json(self) -> str | None:
        if self.scope == "all":
            return None
        return json.dumps({"scope": self.scope, "systems": sorted(self.systems), "exact": sorted(self.exact)})

    @classmethod
    def from_json(cls, text: str | None) -> "Coverage":
        if not text:
            return cls("all")
        stored = json.loads(text)
        return cls(stored["scope"], frozenset(stored["systems"]), frozenset(stored["exact"]))

    @cached_property
    def _systems_with(self) -> dict[str, set[str]]:
        systems: dict[str, set[str]] = {}
        for system in self.systems:
            for element in system.split("-"):
                systems.setdefault(element, set()).add(system)
        return systems


def searches(systems: Collection[str]) -> Iterator[tuple[str, ...]]:
    """Each set of symbols that a formula in these systems, or in their smaller ones, can have. None twice.

    Databases count deuterium as an element of its own, so a system with H is also sought with D, and both.
    """
    seen = set()
    for system in sorted(systems):
        symbols = with_deuterium(system)
        for count in range(len(symbols), 0, -1):
            for subset in combinations(symbols, count):
                if subset not in seen:
                    seen.add(subset)
                    yield subset


def with_deuterium(system: str) -> list[str]:
    elements = system.split("-")
    return sorted([*elements, "D"] if "H" in elements else elements)
