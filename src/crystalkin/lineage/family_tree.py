"""Phases joined by descents: a directed graph with no cycle."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.mapping import Mapping


@dataclass(eq=False)
class Node:
    """A phase while its system is being linked."""

    label: Label
    cell: PrimitiveCell
    source: Labelled
    """The entry that gave it its geometry: a member or, for an inferred parent, a child."""
    members: list[str] = field(default_factory=list)
    children: dict["Node", Mapping] = field(default_factory=dict)
    below: set["Node"] = field(default_factory=set)
    """All its descendants."""
    above: set["Node"] = field(default_factory=set)

    def adopt(self, child: "Node", mapping: Mapping) -> None:
        """Add an edge from the child, unless it is there or would close a cycle."""
        if child is self or child in self.children or child in self.above:
            return
        self.children[child] = mapping
        if child not in self.below:
            higher, lower = self.above | {self}, child.below | {child}
            for node in higher:
                node.below |= lower
            for node in lower:
                node.above |= higher

    def edges(self) -> Iterator[tuple["Node", Mapping, bool]]:
        """Each child, its mapping, and whether the step is direct: no other phase lies between the two."""
        indirect = set().union(*(child.below for child in self.children))
        return ((child, mapping, child not in indirect) for child, mapping in self.children.items())
