"""Phases joined by descents: a directed graph with no cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.ancestors import parent_cell
from crystalkin.lineage.known_mappings import Step
from crystalkin.lineage.relation import label_at


@dataclass(eq=False)
class Node:
    """A phase while its system is being linked."""

    source: Labelled
    """The entry that gives it its geometry: a member or, for an inferred parent, a child."""
    place: int = 0
    """In that entry's `signatures`: 0 for the entry itself, and then its parents."""
    members: list[str] = field(default_factory=list)
    children: dict["Node", Step] = field(default_factory=dict)
    below: set["Node"] = field(default_factory=set)
    """All its descendants."""
    above: set["Node"] = field(default_factory=set)

    @cached_property
    def name(self) -> str:
        return self.source.fingerprint + f".{self.place}" * bool(self.place)

    @cached_property
    def label(self) -> Label:
        return label_at(self.source, self.place)

    @cached_property
    def cell(self) -> PrimitiveCell:
        return parent_cell(self.source, self.place - 1) if self.place else self.source.cell

    def adopt(self, child: "Node", step: Step) -> None:
        """Add an edge from the child, unless it is there or would close a cycle."""
        if child is self or child in self.children or child in self.above:
            return
        self.children[child] = step
        if child not in self.below:
            higher, lower = self.above | {self}, child.below | {child}
            for node in higher:
                node.below |= lower
            for node in lower:
                node.above |= higher

    def edges(self) -> Iterator[tuple["Node", Step, bool]]:
        """Each child, its step, and whether that is direct: no other phase lies between the two."""
        indirect = set().union(*(child.below for child in self.children))
        return ((child, step, child not in indirect) for child, step in self.children.items())
