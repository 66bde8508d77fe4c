"""The results that describe structure types."""

from collections.abc import Sequence

from crystalkin.schema.rows import Family, FamilyEdge, FamilyNode, Row


class TypeRow(Row):
    key: str
    name: str
    space_group: int
    wyckoff: str
    """Its orbits, such as `4a 4c(2) 8d`."""
    formula: str
    """That of its simplest member."""
    inferred: bool
    """Only parents that nobody has made have it."""
    phases: int
    """Those that have an entry."""
    systems: int
    """The chemical systems of those."""


class TypeMember(Row):
    """One phase of a type, with the first of its entries."""

    phase: str
    chemical_system: str
    label: str
    entries: int
    id: str
    dataset: str
    formula: str
    name: str | None


class TypeNode(FamilyNode):
    """A structure type in a tree. Its `label` is its Wyckoff orbits, and it lists no structures."""

    phases: int
    systems: int


class TypeFamily(Family):
    nodes: Sequence[TypeNode]  # type: ignore[assignment]


class TypeDetails(Row):
    row: TypeRow
    members: list[TypeMember]
    parents: list[FamilyEdge]
    """To each type from which it derives, the nearest first. Their `parent` and `child` are names."""
