"""Give a batch of queries their structure types, and the references of those types."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.label import Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage import mapping
from crystalkin.lineage.end_members import substitution
from crystalkin.lineage.evidence import evidence_of
from crystalkin.lineage.frameworks import simplified
from crystalkin.lineage.prediction import Precedent
from crystalkin.lineage.type_catalogue import KnownType, Member, read_catalogue
from crystalkin.lineage.type_mappings import in_angstroms
from crystalkin.lineage.type_precedents import precedents
from crystalkin.lineage.type_search import Analogue, nearest_type, wyckoff_sets
from crystalkin.parallel.workers import Workers
from crystalkin.schema.graph import Values, structure_key, unpack
from crystalkin.schema.rows import Kind, Link, TypeMatch, TypeRelation
from crystalkin.store.protocol import Reader, Store, lookup

MOST_ANALOGUES = 5
SEARCH_SECONDS = 600.0
"""For one query."""


class TypeFinding(NamedTuple):
    """The result of a search that finished."""

    structure_type: TypeMatch | None = None
    """None if the type is new."""
    analogues: tuple[Link, ...] = ()
    precedents: Mapping[Label, Precedent] | None = None
    """What the types say of the query's disordered parents."""


class TypeQuery(NamedTuple):
    labelled: Labelled
    key: str | None = None
    """Set for a stored structure, which is no reference for itself."""


class _Search(NamedTuple):
    query: TypeQuery
    form: Labelled | None
    """The query simplified, where that changes it."""
    catalogues: dict[str, list[Values]]


def find_types(
    store: Store, workers: Workers, queries: Sequence[TypeQuery], kinds: Mapping[str, Kind], *, listed: bool
) -> list[TypeFinding | str]:
    """For each query, its type among the datasets of `kinds`, or why the search failed.

    `listed` asks for the analogues and the precedents too.
    """
    proposals = list(
        workers.map(_propose, (query.labelled for query in queries), _cause, seconds=SEARCH_SECONDS)
    )
    sets = {n: each[1] for n, each in enumerate(proposals) if not isinstance(each, str)}
    catalogues = store.read(partial(_read_catalogues, sets=set().union(*sets.values()), datasets=kinds))
    found: list[TypeFinding | str] = [each if isinstance(each, str) else TypeFinding() for each in proposals]
    # Queries with the same highest parent travel together, and share its catalogue.
    order = sorted(
        (n for n in sets if not catalogues.keys().isdisjoint(sets[n])), key=lambda n: sets[n][::-1]
    )
    searches = (
        _Search(queries[n], proposal[0], {name: catalogues[name] for name in sets[n] if name in catalogues})
        for n in order
        if not isinstance(proposal := proposals[n], str)
    )
    work = partial(_search, kinds=dict(kinds), most=MOST_ANALOGUES if listed else 0)
    for n, result in zip(order, workers.map(work, searches, _cause, seconds=SEARCH_SECONDS), strict=True):
        found[n] = result
    return found


def _cause(item: object, cause: str) -> str:
    return f"its structure type could not be searched for: {cause}"


def _read_catalogues(
    reader: Reader, sets: Collection[str], datasets: Collection[str]
) -> dict[str, list[Values]]:
    keys = sorted(structure_key(dataset, name) for dataset in datasets for name in sets)
    catalogues = defaultdict(list)
    for row in reader.rows(lookup("type_catalogues"), keys=keys) if keys else ():
        catalogues[row["wyckoff_set"]].append(row)
    return dict(catalogues)


def _propose(labelled: Labelled) -> tuple[Labelled | None, list[str]] | str:
    form = simplified(labelled)
    return None if form is labelled else form, wyckoff_sets(form)


def _search(search: _Search, kinds: Mapping[str, Kind], most: int) -> TypeFinding | str:
    labelled, key = search.query

    @cache
    def catalogue(name: str) -> dict[str, list[KnownType]]:
        types = defaultdict(list)
        for row in search.catalogues.get(name, ()):
            if row["failure"]:
                raise StructureError(
                    f"the references with the orbits {name} have no types ({row['failure']}); "
                    "run their ingest again"
                )
            for known in _known_types(row["catalogue"], labelled.settings, row["dataset"]):
                types[known.key].append(known)
        return dict(sorted(types.items()))

    def has_other_elements(dataset: str, member: Member) -> bool:
        return bool(member.fields["chemical_system"] != labelled.system)

    def is_itself(dataset: str, member: Member) -> bool:
        return key is not None and key == structure_key(dataset, member.fields["id"])

    found = nearest_type(search.form or labelled, catalogue, has_other_elements, most, is_itself)
    experimental = [name for name, kind in kinds.items() if kind == "experimental"]
    evidence = precedents(labelled, catalogue, experimental) if most and not search.form else None
    if found is None:
        return TypeFinding(precedents=evidence)
    known, isotype = found.known[0], found.subgroup_index == 1
    row = TypeMatch(
        key=known.key,
        name=known.name,
        relation="isotype" if isotype else "derivative",
        subgroup_index=found.subgroup_index,
    )
    links = (_link(each, "isotype" if isotype else "aristotype", kinds) for each in found.analogues)
    return TypeFinding(row, tuple(links), evidence)


@lru_cache(maxsize=2048)
def _known_types(text: str, settings: Settings, dataset: str) -> list[KnownType]:
    return read_catalogue(unpack(text), settings, dataset)


def _link(analogue: Analogue, relation: TypeRelation, kinds: Mapping[str, Kind]) -> Link:
    fields = analogue.member.fields
    return Link(
        **{name: fields[name] for name in ("id", "formula", "name", "citation", "doi")},
        dataset=analogue.dataset,
        kind=kinds[analogue.dataset],
        label=fields["sword"],
        **type_link_fields(analogue.mapping, relation, query_is_child=True),
    )


def type_link_fields(
    step: mapping.Mapping, relation: TypeRelation, *, query_is_child: bool
) -> dict[str, Any]:
    """The fields of a `Link` for a relation between frameworks."""
    distance = composition_distance(step.child.crystal.fractions, step.parent.crystal.fractions)
    return (
        asdict(evidence_of(in_angstroms(step)))
        | {
            "relation": relation,
            "verified": True,
            "via": str(step.parent.setting.label),
            "composition_distance": round(distance, 6),
            "substitution": substitution(step, reference_is_parent=query_is_child),
            "descent": "query_from_reference" if query_is_child else "reference_from_query",
        }
        | ({"subgroup_index": 1, "subgroup_kind": "t"} if relation == "isotype" else {})
    )
