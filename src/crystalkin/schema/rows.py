"""The results that commands print and Python calls return."""

from typing import TYPE_CHECKING, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from crystalkin.crystal.settings import Rule
from crystalkin.lineage.verdicts import Relation, Verdict

if TYPE_CHECKING:
    import pandas

Kind = Literal["experimental", "computed", "generated", "unspecified"]
TypeRelation = Literal["isotype", "aristotype", "derivative"]
"""What a reference with other elements is: of the query's type, of one above it, or of one below it."""
SubgroupKind = Literal["t", "k", "general"]


class Row(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


R = TypeVar("R", bound=Row)


class Rows(list[R]):
    """A list of results."""

    def to_dataframe(self) -> "pandas.DataFrame":
        """One row a result. Needs pandas."""
        import pandas

        return pandas.DataFrame([row.model_dump() for row in self])


class ParentRow(Row):
    label: str
    method: Literal["mask", "vacancy", "displacive"]
    paper: bool
    """Algorithm 1 of the paper gives this parent."""
    subgroup_index: int | None = None


class LabelRow(Row):
    """A labelled structure or, if `error` is set, a refused one."""

    id: str
    source: str
    formula: str | None = None
    composition: dict[str, int | float] | None = None
    space_group: int | None = None
    ordered: bool | None = None
    label: str | None = None
    parents: list[ParentRow] = []
    repairs: list[str] = []
    error: str | None = None


class Transformation(Row):
    """From the parent's standard cell to the child's, as in International Tables A."""

    basis: list[list[float]]
    """The child's basis vectors, one a row, in terms of the parent's."""
    origin_shift: list[float]
    """The child's origin in the parent's coordinates."""
    text: str
    """Such as `a,b,3c; 0,0,0`."""


class OrbitPart(Row):
    wyckoff: str | None
    """Multiplicity and letter in the child, such as `4e`; null for the part that is left empty."""
    species: str
    share: float
    """The share of the parent orbit's sites."""
    shift: float | None = None
    """How far its atoms lie from those sites, in Å."""


class OrbitSplit(Row):
    """What becomes of one orbit of the parent."""

    wyckoff: str
    species: str
    parts: list[OrbitPart]


class Link(Row):
    """How a reference is related to a query, and the evidence."""

    id: str
    dataset: str | None = None
    kind: Kind | None = None
    label: str | None = None
    formula: str | None = None
    name: str | None = None
    """The reference's mineral or compound name."""
    relation: Relation | TypeRelation | None = None
    verified: bool = False
    """False when only labels were compared."""
    via: str | None = None
    """The shared label."""
    polymorph: bool = False
    ignored_elements: list[str] = []
    composition_distance: float | None = None
    occupancy_distance: float | None = None
    """Half the summed differences in occupancy, on the parent's orbit where that is largest."""
    distortion: bool = False
    """One formula and one ordering: only positions and cell differ."""
    substitution: dict[str, list[str]] | None = None
    """Between chemical systems: for each element of the reference, the query's elements on its sites."""
    descent: Literal["query_from_reference", "reference_from_query", "shared_parent"] | None = None
    """What the fields below describe. For `shared_parent` it is the query's descent from `via`."""
    subgroup_index: int | None = None
    subgroup_kind: SubgroupKind | None = None
    shift: float | None = None
    """The largest displacement of an atom, in Å."""
    strain: float | None = None
    transformation: Transformation | None = None
    splitting: list[OrbitSplit] = []
    citation: str | None = None
    doi: str | None = None


class SubgroupStep(Row):
    """From a space group to one of its maximal subgroups."""

    space_group: int
    """The subgroup."""
    symbol: str
    kind: Literal["t", "k", "i"]
    index: int


class Comparison(Link):
    """How B is related to A, the query."""

    related: bool
    explanation: str
    chain: list[SubgroupStep] = []
    """The maximal steps from the higher group to the lower. Their indices multiply to `subgroup_index`."""


class LikelyParent(Row):
    """A prediction, not a finding: the inferred parent that is most likely to form."""

    label: str
    probability: float
    reason: str


class TypeMatch(Row):
    """A query's structure type."""

    key: str
    name: str
    relation: Literal["isotype", "derivative"]
    """A reference has the query's type, or this is the nearest known type above it."""
    subgroup_index: int


class MatchRow(LabelRow):
    references: int = 0
    """How many references share the query's elements."""
    verdict: Verdict | None = None
    reason: str | None = None
    """The verdict in one sentence, or why there is none."""
    against: list[str] = []
    """The datasets that were searched."""
    matches: list[Link] = []
    structure_type: TypeMatch | None = None
    """Null if it is new, and under the paper's rule, which compares no geometry."""
    analogues: list[Link] = []
    """References of that type with other elements, chemically nearest first."""
    predicted_parent: LikelyParent | None = None
    properties: dict[str, str] = {}
    """The input table's other columns, or the frame's other keys."""


class UniqueRow(Row):
    """A structure of a batch or, if `error` is set, a refused one."""

    id: str
    source: str
    formula: str | None = None
    duplicate_of: str | None = None
    """The id of the first earlier structure that is the same or a slight distortion of it."""
    properties: dict[str, str] = {}
    repairs: list[str] = []
    error: str | None = None


class FamilyScores(Row):
    n_disorder: int
    n_order: int
    ft_disorder: float | None
    """A fraction of `evaluated`; null when that is 0."""
    ft_order: float | None


class NoveltyRow(FamilyScores):
    name: str
    against: list[str] = []
    """The datasets that were searched."""
    rule: Rule = "geometry"
    total: int
    failed: int
    evaluated: int
    """Ordered and labelled."""
    known: int
    unexplored: int
    verdicts: dict[Verdict, int] = {}
    """This and the counts down to `new_type` are of all queries that did not fail, ordered or not."""
    unique: int | None = None
    """With no earlier duplicate in the set."""
    training: list[str] = []
    """The datasets that `novel` refers to."""
    novel: int | None = None
    """With no duplicate in those."""
    unique_novel: int | None = None
    stability: str | None = None
    """The condition for `stable`."""
    without_value: int | None = None
    """With no number in its column, and so not stable."""
    stable: int | None = None
    sun: int | None = None
    """Stable, unique among the stable ones, and novel."""
    sun_family: int | None = None
    """Of those, the plausible ones with no match among the references."""
    known_type: int | None = None
    derived_type: int | None = None
    new_type: int | None = None
    funnel: dict[str, int] = {}
    """What is left after each step that was asked for: `generated`, `stable`, `unique`, `novel` and
    `no_relative`. Last comes `unexplored`: how many of those have no reference with their elements."""
    families: int | None = None
    """Distinct families among the evaluated queries."""
    new_families: int | None = None
    """Those that lie in a system with references, and reach none."""
    disorder_by_space_group: dict[int, int] = {}
    """`n_disorder`, split by the query's space group."""
    order_by_space_group: dict[int, int] = {}
    paper: FamilyScores


class FamilyNode(Row):
    key: str
    """Tells apart two frameworks that collide on a label."""
    label: str
    space_group: int
    ordered: bool
    inferred: bool
    """Nobody has made this parent."""
    query: bool = False
    structures: list[str] = []
    with_traces: list[str] = []
    """Ids of the structures that are this phase once their trace elements are ignored."""
    formula: str | None = None
    """That of the first of `structures`, as are the name, citation and DOI."""
    name: str | None = None
    citation: str | None = None
    doi: str | None = None


class FamilyEdge(Row):
    parent: str
    """A label."""
    child: str
    parent_key: str
    child_key: str
    subgroup_index: int | None
    subgroup_kind: SubgroupKind | None
    shift: float | None = None
    strain: float | None = None


class Subfamily(Row):
    """Ordered phases that share a parent."""

    parent: str
    members: list[str]


class Family(Row):
    nodes: list[FamilyNode]
    edges: list[FamilyEdge]
    subfamilies: list[Subfamily] = []


class Polymorph(Row):
    formula: str
    a: str
    b: str
    via: str
    subgroup_index: int | None = None
    """Set where one descends from the other."""
    a_label: str
    b_label: str
    a_entries: list[str]
    """Every id of `a`'s phase. A pair of phases is one row, however often each was refined."""
    b_entries: list[str]
    a_name: str | None = None
    b_name: str | None = None
    a_citation: str | None = None
    b_citation: str | None = None


class PolymorphShare(Row):
    compositions: int
    """Distinct formulas of ordered structures."""
    polymorphic: int
    """Those with more than one phase."""
    related: int
    """Those with a group-subgroup pair."""
    share: float | None
    """`related` as a fraction of `polymorphic`."""


class DatasetRow(Row):
    name: str
    kind: Kind
    structures: int
    complete: bool
    """False while an ingest or removal is unfinished, or one of its chemical systems is not linked."""
    coverage: str = "all"
    """What it answers for: `all`, `inorganic`, or the number of chemical systems that were fetched."""


class IngestReport(Row):
    dataset: str
    kind: Kind
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    """Entries that have left a source given as `reference`."""
    passed_over: int = 0
    """Files that are not structures, and the entries in `excluded`."""
    refused: list[LabelRow] = []
    unlinked: list[str] = []
    """Each chemical system that could not be linked, with the cause. The next ingest tries again."""
    excluded: dict[str, int] = {}
    """How many entries are no references, for each reason, such as `retracted`."""


class StructureRow(Row):
    id: str
    dataset: str
    kind: Kind
    formula: str
    chemical_system: str
    space_group: int
    ordered: bool
    label: str
    phase: str
    """The key of its phase."""
    source: str
    name: str | None = None
    """The mineral's or the compound's."""
    citation: str | None
    doi: str | None = None
    repairs: list[str] = []
    properties: dict[str, str]
    """The other columns of the table that it came from."""


class SearchRows(Rows[StructureRow]):
    """One page of a search."""

    total = 0
    """How many structures were found in all."""


class DescentRow(FamilyEdge):
    direct: bool
    """No phase lies between the two."""
    transformation: Transformation | None = None
    splitting: list[OrbitSplit] = []


class GraphCounts(Row):
    nodes: int
    edges: int


class Records(list[dict[str, Any]]):
    """The rows of a Cypher query."""

    reason: str | None = None
    """Why a named query gave no rows."""

    def to_dataframe(self) -> "pandas.DataFrame":
        """Needs pandas."""
        import pandas

        return pandas.DataFrame(self)
