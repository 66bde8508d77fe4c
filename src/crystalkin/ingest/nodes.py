"""Turn a record into its structure's nodes and edges. This runs in the workers."""

import json
import re
from typing import NamedTuple

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest.missed_symmetry import displacement_values, stated_values
from crystalkin.ingest.record_labels import label_record, refuse_record
from crystalkin.labels.label import Label
from crystalkin.lineage.hosts import with_host
from crystalkin.readers import Entry, Record
from crystalkin.schema.graph import Values, edge, pack, structure_key
from crystalkin.schema.rows import LabelRow

LONGEST_KEY = 4000
"""Bytes in an id or a label. Neo4j cannot index much more."""

Tables = dict[str, list[Values]]

# Control characters and the undecodable bytes of a file name, which a store or an export cannot carry.
_UNSTORABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class IndexEntry(NamedTuple):
    """Where one structure goes in the graph."""

    id: str
    digest: str
    label: str
    system: str
    host: str | None
    """The chemical system without trace elements, if it has any."""
    named_after: str | None = None
    """Stands for the file whose name was taken for the id."""


class Prepared(NamedTuple):
    index_entry: IndexEntry
    tables: str
    """The structure's part of the label layer, as JSON."""


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def label_values(label: Label) -> Values:
    return {
        "sword": str(label),
        "space_group": label.space_group,
        "chemical_system": label.chemical_system,
        "ordered": label.ordered,
    }


def prepare(item: tuple[Record, str], dataset: str, settings: Settings) -> Prepared | LabelRow:
    record, digest = item
    entry, labelled = label_record(record, settings, "geometry")
    if labelled is None or entry.crystal is None:
        return _refusal(entry)
    id = storable(entry.id)
    labels = [labelled.label, *(parent.label for parent in labelled.parents)]
    if max(len(text.encode()) for text in (id, *map(str, labels))) > LONGEST_KEY:
        raise StructureError(f"its id or label is longer than {LONGEST_KEY} characters")
    own, *hosts = with_host(labelled)
    key = structure_key(dataset, id)
    index_entry = IndexEntry(
        id, digest, str(labelled.label), own.system, hosts[0].system if hosts else None, record.named_after
    )
    structure = {
        **label_values(labelled.label),
        "key": key,
        "id": id,
        "dataset": dataset,
        "formula": labelled.crystal.formula,
        "chemical_system": index_entry.system,
        "source": storable(entry.source),
        "name": storable(entry.name) if entry.name else None,
        "citation": storable(entry.citation) if entry.citation else None,
        "doi": storable(entry.doi) if entry.doi else None,
        "repairs": storable(json.dumps(entry.repairs, ensure_ascii=False)),
        **stated_values(entry.crystal, entry.stated_group, labelled),
        "properties": storable(json.dumps(entry.properties, ensure_ascii=False)),
        "fractions": json.dumps(labelled.crystal.fractions),
        "digest": digest,
        "named_after": record.named_after,
        "host_system": index_entry.host,
        "crystal": pack(entry.crystal.to_bytes()),
        "specimen": pack(own.data),
        "host": pack(hosts[0].data) if hosts else None,
    }
    tables = {
        "Structure": [structure],
        "Label": [label_values(label) for label in labels],
        "IN_DATASET": [edge(key, dataset)],
        "HAS_LABEL": [edge(key, index_entry.label)],
        "HAS_PARENT": [
            edge(
                key,
                str(p.label),
                paper=p.paper,
                method=p.method,
                mask=p.mask,
                subgroup_index=p.subgroup_index,
                **displacement_values(labelled, position),
            )
            for position, p in enumerate(labelled.parents)
        ],
    }
    return Prepared(index_entry, json.dumps(tables))


def refuse(item: tuple[Record, str], cause: str) -> LabelRow:
    return _refusal(refuse_record(item[0], cause)[0])


def _refusal(entry: Entry) -> LabelRow:
    return LabelRow(id=storable(entry.id), source=storable(entry.source), error=storable(entry.error or ""))
