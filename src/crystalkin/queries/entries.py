"""Find stored structures, and read one structure or phase whole."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from crystalkin.crystal import conversions
from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.queries.family import read_layer, tree
from crystalkin.queries.search import find_keys, keys_of_id
from crystalkin.readers import Entry, Record
from crystalkin.readers.coverage import Coverage
from crystalkin.schema.graph import unpack
from crystalkin.schema.rows import DatasetRow, DescentRow, FamilyNode, Rows, SearchRows, StructureRow
from crystalkin.store.protocol import (
    Reader,
    all_rows,
    lookup,
    no_such_dataset,
    read_datasets,
    unlinked_datasets,
)

if TYPE_CHECKING:
    import ase
    import pymatgen.core


@dataclass(frozen=True)
class StoredStructure:
    """One entry. It can be passed wherever a structure is taken."""

    row: StructureRow
    crystal: Crystal = field(repr=False)
    """As it was read."""
    settings: Settings = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        """It unpacks as `row, crystal`."""
        return iter((self.row, self.crystal))

    def to_cif(self) -> str:
        """In the standard setting of its space group, with its own occupancies, name and citation."""
        from crystalkin.labels.cif_writer import to_cif

        row = self.row
        return to_cif(
            self.crystal, self.settings, block=row.id, name=row.name, citation=row.citation, doi=row.doi
        )

    def to_pymatgen(self) -> "pymatgen.core.Structure":
        """In the cell that was read. The id, name, citation and DOI are in its `properties`."""
        return conversions.to_pymatgen(self.crystal, self._credits())

    def to_ase(self) -> "ase.Atoms":
        """In the cell that was read. The id, name, citation, DOI and partial occupancies are in `info`."""
        return conversions.to_ase(self.crystal, self._credits())

    def to_record(self) -> Record:
        row = self.row
        content = self._credits() | {"crystal": self.crystal.to_bytes().hex(), "repairs": row.repairs}
        place = f"{row.dataset}, entry {row.id}"
        return Record(_parse_stored, content, place, row.id, row.properties, row.source)

    def _credits(self) -> dict[str, Any]:
        return self.row.model_dump(include={"id", "name", "citation", "doi"}, exclude_none=True)


def _parse_stored(content: dict[str, Any]) -> Entry:
    credits: dict[str, Any] = {key: content.get(key) for key in ("name", "citation", "doi")}
    return Entry(Crystal.from_bytes(bytes.fromhex(content["crystal"])), tuple(content["repairs"]), **credits)


class StoredPhase(NamedTuple):
    node: FamilyNode
    crystal: Crystal
    members: Rows[StructureRow]
    descents: Rows[DescentRow]
    """From each of its parents, the nearest first."""

    def to_record(self) -> Record:
        content = {"crystal": self.crystal.to_bytes().hex(), "repairs": []}
        return Record(_parse_stored, content, f"the phase {self.node.key}", self.node.key)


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


def search(reader: Reader, text: str, limit: int, offset: int = 0) -> SearchRows:
    keys, start = find_keys(reader, text), max(offset, 0)
    found = SearchRows(_structure_rows(reader, keys[start : start + max(limit, 0)]))
    found.total = len(keys)
    return found


def suggestions(reader: Reader, text: str) -> str:
    """The end of a message about text that is no stored id."""
    near = dict.fromkeys(row.id for row in search(reader, text, 5))
    return f"; did you mean {', '.join(near)}?" if near else ""


def find_structure(reader: Reader, id: str, dataset: str | None) -> StoredStructure | None:
    """An id may be in several datasets. That is an error unless they hold the same atoms under it."""
    datasets = read_datasets(reader)
    if dataset is not None and dataset not in datasets:
        raise no_such_dataset(dataset, datasets)
    names = [name for name in datasets if dataset in (None, name)]
    keys = keys_of_id(reader, id, names) or keys_of_id(reader, id.strip(), names)
    crystals = [row["crystal"] for row in all_rows(reader, "structure_geometry", keys)]
    if len(set(crystals)) > 1:
        raise QueryError(f"{id!r} names different structures; give one of {', '.join(keys)}")
    if not keys:
        return None
    (row,) = _structure_rows(reader, keys[:1])
    return StoredStructure(row, Crystal.from_bytes(unpack(crystals[0])), reader.header.settings)


def read_structure(reader: Reader, id: str, dataset: str | None) -> StoredStructure:
    if found := find_structure(reader, id, dataset):
        return found
    holder = "the database" if dataset is None else f"the dataset {dataset!r}"
    raise QueryError(f"{holder} has no structure {id[:200]!r}{suggestions(reader, id)}")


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
        Rows(
            sorted(descents, key=lambda row: (not row.direct, row.subgroup_index or math.inf, row.parent_key))
        ),
    )


def _structure_rows(reader: Reader, keys: Iterable[str]) -> Rows[StructureRow]:
    datasets, rows = read_datasets(reader), all_rows(reader, "structure", keys)
    for row in rows:
        row |= {name: json.loads(row[name]) for name in ("properties", "repairs")}
    return Rows(StructureRow(**row, kind=datasets[row["dataset"]]["kind"]) for row in rows)
