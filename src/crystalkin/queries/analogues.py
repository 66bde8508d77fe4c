"""Give queries their structure types, and the references of those types.

A worker says which Wyckoff sets a query needs, the main process reads their catalogues, and a worker searches
those.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage import mapping
from crystalkin.lineage.end_members import substitution
from crystalkin.lineage.evidence import evidence_of
from crystalkin.lineage.frameworks import simplified
from crystalkin.lineage.prediction import Precedent
from crystalkin.lineage.type_catalogue import KnownType, Member, read_catalogue
from crystalkin.lineage.type_mappings import in_angstroms
from crystalkin.lineage.type_precedents import precedent
from crystalkin.lineage.type_search import Analogue, nearest_type, wyckoff_sets
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import Values, structure_key, unpack
from crystalkin.schema.rows import Kind, Link, TypeMatch, TypeRelation
from crystalkin.store.protocol import Reader, lookup

MOST_ANALOGUES = 5
SEARCH_SECONDS = 600.0
"""For one query."""


class TypeFinding(NamedTuple):
    """The result of a search that finished."""

    structure_type: TypeMatch | None = None
    """None if the type is new."""
    analogues: tuple[Link, ...] = ()


class TypeQuery(NamedTuple):
    form: Labelled
    """The query, simplified."""
    system: str
    """That of the query itself."""
    wyckoff_sets: list[str]
    key: str | None = None
    """Set for a stored structure, which is no reference for itself."""

    @classmethod
    def of(cls, labelled: Labelled) -> "TypeQuery":
        form = simplified(labelled)
        return cls(form, labelled.system, wyckoff_sets(form))


class TypeSearch:
    """A query with the catalogues that it needs, which stay packed until a worker reaches them."""

    def __init__(
        self, query: TypeQuery, catalogues: Mapping[str, list[Values]], kinds: Mapping[str, Kind]
    ) -> None:
        self.query, self.kinds = query, kinds
        self.packed = {name: catalogues[name] for name in query.wyckoff_sets if name in catalogues}
        self._unpacked: dict[str, dict[str, list[KnownType]]] = {}

    def run(self, most: int = MOST_ANALOGUES) -> TypeFinding:
        """With up to `most` analogues."""
        found = nearest_type(
            self.query.form, self._catalogue, self._is_itself, self._has_other_elements, most
        )
        if found is None:
            return TypeFinding()
        known, isotype = found.known[0], found.isotype
        row = TypeMatch(
            key=known.key,
            name=known.name,
            relation="isotype" if isotype else "derivative",
            subgroup_index=found.subgroup_index,
        )
        return TypeFinding(row, tuple(self._link(each, isotype) for each in found.analogues))

    def precedent(self, labelled: Labelled, position: int) -> Precedent | None:
        """For the query's parent at this position. The parents of a simplified query are others."""
        experimental = [name for name, kind in self.kinds.items() if kind == "experimental"]
        return (
            precedent(labelled, position, self._catalogue, experimental)
            if labelled is self.query.form
            else None
        )

    def _catalogue(self, name: str) -> dict[str, list[KnownType]]:
        if name not in self._unpacked:
            types = defaultdict(list)
            for row in self.packed.get(name, ()):
                if row["failure"]:
                    raise StructureError(
                        f"the references with the orbits {name} have no types ({row['failure']}); "
                        "run their ingest again"
                    )
                for known in _known_types(row["catalogue"], self.query.form.settings, row["dataset"]):
                    types[known.key].append(known)
            self._unpacked[name] = dict(sorted(types.items()))
        return self._unpacked[name]

    def _is_itself(self, dataset: str, member: Member) -> bool:
        return self.query.key is not None and self.query.key == structure_key(dataset, member.fields["id"])

    def _has_other_elements(self, member: Member) -> bool:
        """Impurities do not make it another compound."""
        system = member.fields["chemical_system"]
        return bool(system != self.query.system and member.main_elements != self.query.form.crystal.elements)

    def _link(self, analogue: Analogue, isotype: bool) -> Link:
        fields = analogue.member.fields
        return Link(
            **{name: fields[name] for name in ("id", "formula", "name", "citation", "doi")},
            dataset=analogue.dataset,
            kind=self.kinds[analogue.dataset],
            label=fields["sword"],
            **type_link_fields(analogue.mapping, "isotype" if isotype else "aristotype", query_is_child=True),
        )


@lru_cache(maxsize=2048)
def _known_types(text: str, settings: Settings, dataset: str) -> list[KnownType]:
    return read_catalogue(unpack(text), settings, dataset)


def type_searches(
    reader: Reader, queries: Sequence[TypeQuery], kinds: Mapping[str, Kind]
) -> list[TypeSearch]:
    """One for each query, among the datasets of `kinds`."""
    sets = {name for query in queries for name in query.wyckoff_sets}
    keys = sorted(structure_key(dataset, name) for dataset in kinds for name in sets)
    catalogues = defaultdict(list)
    for row in reader.rows(lookup("type_catalogues"), keys=keys) if keys else ():
        catalogues[row["wyckoff_set"]].append(row)
    return [TypeSearch(query, catalogues, kinds) for query in queries]


def find_types(workers: Workers, searches: Sequence[TypeSearch]) -> list[TypeFinding | str]:
    """Each one's type without its analogues, or why the search failed."""
    results = workers.map(
        _type_alone, [each for each in searches if each.packed], _cause, seconds=SEARCH_SECONDS
    )
    return [next(results) if each.packed else TypeFinding() for each in searches]


def _type_alone(search: TypeSearch) -> TypeFinding | str:
    return search.run(most=0)


def _cause(item: object, cause: str) -> str:
    return f"its structure type could not be searched for: {cause}"


def type_link_fields(
    step: mapping.Mapping, relation: TypeRelation, *, query_is_child: bool
) -> dict[str, Any]:
    """The fields of a `Link` for a relation between frameworks."""
    distance = composition_distance(step.child.crystal.fractions, step.parent.crystal.fractions)
    fields = evidence_of(in_angstroms(step)).values() | {
        "relation": relation,
        "verified": True,
        "via": str(step.parent.setting.label),
        "composition_distance": round(distance, 6),
        "substitution": substitution(step, reference_is_parent=query_is_child),
        "descent": "query_from_reference" if query_is_child else "reference_from_query",
    }
    if relation == "isotype":  # Also where noise has hidden some of the query's symmetry.
        fields |= {"subgroup_index": 1, "subgroup_kind": "t"}
    return fields
