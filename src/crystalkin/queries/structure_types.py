"""Find stored structure types, and the tree of types around one."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from crystalkin.crystal.errors import LabelError, QueryError, StructureError
from crystalkin.crystal.structure import composition_distance
from crystalkin.ingest.nodes import storable
from crystalkin.ingest.type_links import with_direct
from crystalkin.labels.groups import point_group_order
from crystalkin.labels.label import Label
from crystalkin.lineage.frameworks import wyckoff_sequence
from crystalkin.lineage.type_names import without_aristotype
from crystalkin.parallel.workers import Workers
from crystalkin.queries.analogues import find_types, type_searches
from crystalkin.queries.entries import suggestions
from crystalkin.queries.formulas import parse_formula
from crystalkin.queries.judging import label_query, refuse_query
from crystalkin.queries.label_rows import only_record
from crystalkin.queries.search import find_keys, keys_of_id
from crystalkin.readers import ReadOptions
from crystalkin.schema.graph import EDGES, Values
from crystalkin.schema.rows import FamilyEdge, Rows
from crystalkin.schema.type_rows import TypeDetails, TypeFamily, TypeMember, TypeNode, TypeRow
from crystalkin.store.protocol import Reader, Store, all_rows, lookup, no_such_dataset

_STEP = ("subgroup_index", "subgroup_kind", "shift", "strain")


def _all_types(reader: Reader) -> dict[str, Values]:
    """The most populous first."""
    rows = sorted(reader.rows(lookup("types")), key=lambda row: (-row["phases"], row["name"], row["key"]))
    return {row["key"]: row for row in rows}


def list_types(reader: Reader, text: str | None) -> Rows[TypeRow]:
    """Those with this key or name, then with it in their name, and then the types of the entries it finds."""
    types, text = _all_types(reader), storable((text or "").strip())
    keys = list(types)
    if text:
        keys = _named(types, text)
        if not parse_formula(text):  # FeS is no part of FeSi.
            keys += [key for key, row in types.items() if _plain(text) in _plain(row["name"])]
        held = _types_of(reader, _entries(reader, text))
        keys += [key for key in types if key in held]
    return Rows(TypeRow(**types[key]) for key in dict.fromkeys(keys))


def _plain(name: str) -> str:
    return name.casefold().replace(" ", "").replace("-", "")


def _named(types: dict[str, Values], text: str) -> list[str]:
    return [key for key, row in types.items() if text == key or _plain(text) == _plain(row["name"])]


def _entries(reader: Reader, text: str) -> list[str]:
    """An id means that entry alone, and a formula those that have it exactly, if there are any."""
    if exact := keys_of_id(reader, text, list(reader.datasets)):
        return exact
    keys = find_keys(reader, text)
    if wanted := parse_formula(text):
        rows = all_rows(reader, "system_entries", ["-".join(sorted(wanted))])
        shares = _fractions(wanted)
        alike = (
            row
            for row in rows
            if composition_distance(shares, _fractions(parse_formula(row["formula"]) or {})) < 1e-3
        )
        return [row["key"] for row in alike] or keys
    return keys


def _fractions(composition: dict[str, float]) -> dict[str, float]:
    return {element: amount / sum(composition.values()) for element, amount in composition.items()}


def _follow(reader: Reader, edge: str, keys: Collection[str]) -> set[str]:
    return set(reader.table(EDGES[edge], sorted(keys))["to_key"].to_pylist()) if keys else set()


def _types_of(reader: Reader, entries: Collection[str]) -> set[str]:
    return _follow(reader, "HAS_TYPE", _follow(reader, "IS_PHASE", entries))


def read_type(reader: Reader, key: str) -> TypeDetails:
    types = _all_types(reader)
    if key not in types:
        raise QueryError(f"there is no structure type with the key {key[:200]!r}; `types` lists them")
    phases = defaultdict(list)
    for row in all_rows(reader, "type_entries", [key]):
        phases[row["phase"]].append(row)
    members = [
        TypeMember(
            **min(rows, key=lambda row: (not row["name"], row["id"], row["dataset"])), entries=len(rows)
        )
        for rows in phases.values()
    ]
    members.sort(key=lambda each: (each.chemical_system.count("-"), each.formula, each.phase))
    edges = reader.table(EDGES["DERIVES_FROM"], [key]).to_pylist()
    edges.sort(key=lambda row: (row["subgroup_index"], row["to_key"]))
    return TypeDetails(
        row=TypeRow(**types[key]), members=members, parents=[_edge(row, types) for row in edges]
    )


def find_type_family(
    store: Store, workers: Workers, entry: Any, dataset: str | None, stored: bool
) -> TypeFamily:
    """Text is tried as a stored id, a type's key or name, a phase's key, a label, and then a file."""
    text = str(entry) if isinstance(entry, Label | int) else entry
    if isinstance(text, str) and (stored or not ("\n" in text or text.startswith("{"))):
        name = storable(text.strip())
        if start := store.read(partial(_types_named, text=name, dataset=dataset)):
            return store.read(partial(type_tree, start=start))
        if stored or not os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111  (Path's raise on odd names.)
            hint = store.read(partial(suggestions, text=name))
            raise QueryError(f"{name[:200]!r} is no stored id, structure type, label or file{hint}")
    return _around_structure(store, workers, entry)


def _types_named(reader: Reader, text: str, dataset: str | None) -> set[str]:
    if dataset is not None and dataset not in reader.datasets:
        raise no_such_dataset(dataset, reader.datasets)
    if entries := keys_of_id(reader, text, [name for name in reader.datasets if dataset in (None, name)]):
        found = _types_of(reader, entries)
        if len(found) != 1:
            problem = (
                "names different structures; name the dataset"
                if found
                else "has no type yet; run its ingest again"
            )
            raise QueryError(f"{text!r} {problem}")
        return found
    if named := _named(_all_types(reader), text):
        return set(named)
    phases = {text}
    with suppress(LabelError):
        label = Label.parse(text)
        rows = all_rows(reader, "system_phases", [label.chemical_system])
        phases = {row["key"] for row in rows if row["sword"] == str(label)}
    return _follow(reader, "HAS_TYPE", phases)


def _around_structure(store: Store, workers: Workers, entry: Any) -> TypeFamily:
    """A structure whose own type is new hangs below the nearest known one, or stands alone."""
    settings, datasets = store.read(lambda reader: (reader.header.settings, reader.datasets))
    work = partial(label_query, settings=settings, rule="geometry")
    (query,) = workers.map(work, [only_record(entry, ReadOptions())], refuse_query)
    if query.types is None:
        raise StructureError(query.row.error)
    kinds = {name: row["kind"] for name, row in datasets.items()}
    (finding,) = find_types(workers, store.read(partial(type_searches, queries=[query.types], kinds=kinds)))
    if isinstance(finding, str):
        raise StructureError(f"{query.row.source}, {query.row.id}: {finding}")
    known = finding.structure_type
    tree = store.read(partial(type_tree, start={known.key} if known else set()))
    if known and known.relation == "isotype":
        return tree
    label = query.types.form.label
    node = TypeNode(
        key="query",
        label=wyckoff_sequence(label),
        space_group=label.space_group,
        ordered=True,
        inferred=False,
        query=True,
        name="new type",
        formula=query.row.formula,
        phases=0,
        systems=0,
    )
    edges = list(tree.edges)
    if known:
        parent = next(each for each in tree.nodes if each.key == known.key)
        rotations = point_group_order(parent.space_group) // point_group_order(label.space_group)
        kind: Any = "t" if rotations == known.subgroup_index else "k" if rotations == 1 else "general"
        step = {"subgroup_index": known.subgroup_index, "subgroup_kind": kind}
        edges.append(
            FamilyEdge(parent=known.name, child="new type", parent_key=known.key, child_key=node.key, **step)
        )
    return TypeFamily(
        nodes=[*(each.model_copy(update={"query": False}) for each in tree.nodes), node], edges=edges
    )


def type_tree(reader: Reader, start: Collection[str]) -> TypeFamily:
    """The types above these, and all that derive from one of those.

    A step that mixes cations with anions is drawn, but is not followed down again. Otherwise most dense
    structures would be in one tree.
    """
    types, edges = _all_types(reader), reader.rows(lookup("derivations"))
    kin = _reached(start, ((row["from_key"], row["to_key"]) for row in edges if not row["mixes_ions"]))
    below = _reached(kin, ((row["to_key"], row["from_key"]) for row in edges))
    made = {key for key in below if not types[key]["inferred"]} | kin
    keys = _reached(start, ((row["from_key"], row["to_key"]) for row in edges))
    keys |= _reached(made, ((row["from_key"], row["to_key"]) for row in edges if row["to_key"] in below))
    nodes = [
        TypeNode(
            **{name: row[name] for name in ("key", "space_group", "inferred", "phases", "systems")},
            label=row["wyckoff"],
            name=None if (short := without_aristotype(row["name"])) == row["formula"] else short,
            formula=row["formula"],
            ordered=True,
            query=key in start,
        )
        for key, row in types.items()
        if key in keys
    ]
    nodes.sort(key=lambda node: -node.space_group)
    place = {node.key: number for number, node in enumerate(nodes)}
    inside = with_direct([row for row in edges if row["from_key"] in keys and row["to_key"] in keys])
    inside.sort(key=lambda row: (place[row["to_key"]], place[row["from_key"]]))
    return TypeFamily(nodes=nodes, edges=[_edge(row, types) for row in inside if row["direct"]])


def _edge(row: Values, types: dict[str, Values]) -> FamilyEdge:
    return FamilyEdge(
        parent=types[row["to_key"]]["name"],
        child=types[row["from_key"]]["name"],
        parent_key=row["to_key"],
        child_key=row["from_key"],
        **{name: row[name] for name in _STEP},
    )


def _reached(start: Iterable[str], steps: Iterable[tuple[str, str]]) -> set[str]:
    onward = defaultdict(set)
    for source, target in steps:
        onward[source].add(target)
    reached, front = set(), set(start)
    while front:
        reached |= front
        front = set().union(*(onward[key] for key in front)) - reached
    return reached
