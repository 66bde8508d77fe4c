"""Find stored structures, and read one structure or phase whole."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from crystalkin.crystal.errors import LabelError, QueryError
from crystalkin.crystal.structure import Crystal, composition_distance, system_of
from crystalkin.labels.label import Label
from crystalkin.queries.family import read_layer, tree
from crystalkin.queries.formulas import parse_elements, parse_formula
from crystalkin.readers.coverage import Coverage
from crystalkin.schema.graph import structure_key, unpack
from crystalkin.schema.rows import DatasetRow, DescentRow, FamilyNode, Rows, StructureRow
from crystalkin.store.protocol import Reader, all_rows, lookup, read_datasets, unlinked_datasets


class StoredStructure(NamedTuple):
    row: StructureRow
    crystal: Crystal
    """As it was read."""


class StoredPhase(NamedTuple):
    node: FamilyNode
    crystal: Crystal
    members: Rows[StructureRow]
    descents: Rows[DescentRow]
    """From each of its parents, the nearest first."""


def list_datasets(reader: Reader) -> Rows[DatasetRow]:
    datasets = read_datasets(reader)
    sizes = reader.each(lookup("dataset_size"), datasets)
    unlinked = unlinked_datasets(reader)
    return Rows(
        DatasetRow(
            name=name,
            kind=row["kind"],
            complete=row["complete"] and name not in unlinked,
            coverage=str(Coverage.from_json(row["coverage"])),
            **sizes[name][0],
        )
        for name, row in datasets.items()
    )


def dataset_systems(reader: Reader, dataset: str) -> frozenset[str]:
    return frozenset(row["system"] for row in reader.rows(lookup("dataset_entries"), dataset=dataset))


def search(reader: Reader, text: str, limit: int) -> Rows[StructureRow]:
    text = text.strip()
    if not text or limit < 1:
        return Rows()
    keys: dict[str, None] = {}
    for key in _candidates(reader, text, limit):
        keys[key] = None
        if len(keys) == limit:
            break
    return _structure_rows(reader, keys)


def _candidates(reader: Reader, text: str, limit: int) -> Iterator[str]:
    """Keys, best first: by id, label, elements, formula, a whole column, and a part of an id or column."""
    keys = [structure_key(dataset, text) for dataset in read_datasets(reader)]
    yield from (key for key, rows in reader.each(lookup("structure"), keys).items() if rows)
    with suppress(LabelError):
        label = str(Label.parse(text))
        for name in ("label_structures", "label_children"):
            yield from sorted(row["key"] for row in all_rows(reader, name, [label]))
    if elements := parse_elements(text):
        systems = [
            row["name"] for row in reader.rows(lookup("systems")) if elements <= set(row["name"].split("-"))
        ]
        for system in sorted(systems, key=lambda name: (name.count("-"), name)):
            rows = all_rows(reader, "system_entries", [system])
            yield from (row["key"] for row in sorted(rows, key=lambda row: (row["formula"], row["key"])))
    elif composition := parse_formula(text):
        rows = all_rows(reader, "system_entries", [system_of(composition)])
        ranked = sorted(
            (_distance(composition, parse_formula(row["formula"]) or {}), row["key"]) for row in rows
        )
        yield from (key for _, key in ranked)
    part = text.lower()
    for name, wanted in (("columns_like", f': "{part}"'), ("ids_like", part), ("columns_like", part)):
        yield from (row["key"] for row in reader.rows(lookup(name), text=wanted, limit=limit))


def _distance(*compositions: dict[str, float]) -> float:
    fractions = ({element: n / sum(each.values()) for element, n in each.items()} for each in compositions)
    return round(composition_distance(*fractions), 9)


def read_structure(reader: Reader, dataset: str, id: str) -> StoredStructure:
    key = structure_key(dataset, id)
    for row in all_rows(reader, "structure_geometry", [key]):
        return StoredStructure(_structure_rows(reader, [key])[0], Crystal.from_bytes(unpack(row["crystal"])))
    raise QueryError(f"the dataset {dataset!r} has no structure {id!r}")


def read_phase(reader: Reader, key: str) -> StoredPhase:
    found = all_rows(reader, "phase", [key])
    if not found:
        raise QueryError(f"there is no phase {key!r}")
    layer = read_layer(reader, [found[0]["system"]])
    (node,) = tree(layer._replace(descents=[]), {key}).nodes
    members = sorted(row["key"] for row in layer.entries if row["phase"] == key)
    descents = (
        DescentRow(**row | {name: json.loads(row[name]) for name in ("transformation", "splitting")})
        for row in all_rows(reader, "phase_descents", [key])
    )
    return StoredPhase(
        node,
        Crystal.from_bytes(unpack(found[0]["crystal"])),
        _structure_rows(reader, members),
        Rows(sorted(descents, key=lambda row: (not row.direct, row.subgroup_index, row.parent_key))),
    )


def _structure_rows(reader: Reader, keys: Iterable[str]) -> Rows[StructureRow]:
    datasets = read_datasets(reader)
    return Rows(
        StructureRow(
            **row | {"kind": datasets[row["dataset"]]["kind"], "properties": json.loads(row["properties"])}
        )
        for row in all_rows(reader, "structure", keys)
    )
