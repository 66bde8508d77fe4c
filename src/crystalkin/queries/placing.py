"""Find the family of whatever names an entry.

For a structure that is not stored, its chemical system is linked with it added, and nothing is written.
"""

import os
import re
from functools import partial
from typing import Any

from crystalkin.crystal.errors import LabelError, QueryError, StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest.link_turns import link_systems
from crystalkin.ingest.linking import Members
from crystalkin.ingest.nodes import storable
from crystalkin.ingest.writing import read_mapped
from crystalkin.labels.label import Label
from crystalkin.parallel.workers import Workers
from crystalkin.queries.entries import suggestions
from crystalkin.queries.family import (
    PhaseLayer,
    family_of_id,
    family_of_label,
    family_of_member,
    family_of_phase,
    read_layer,
)
from crystalkin.queries.judging import label_query, refuse_query
from crystalkin.queries.label_rows import only_record
from crystalkin.readers import ReadOptions, Record
from crystalkin.schema.graph import Values, pack
from crystalkin.schema.rows import Family
from crystalkin.store.protocol import Reader, Store, all_rows

_KEY = "~query/"
"""No stored key has an empty id."""


def find_family(store: Store, workers: Workers, entry: Any, dataset: str | None, stored: bool) -> Family:
    """Text is tried as a stored id, a phase's key, a file, and a label, in that order."""
    text = str(entry) if isinstance(entry, Label | int) else entry
    if isinstance(text, str) and (stored or not ("\n" in text or text.startswith("{"))):
        name = storable(text.strip())
        if found := store.read(lambda r: family_of_id(r, name, dataset) or family_of_phase(r, name)):
            return found
        if stored or not os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111  (Path's raise on odd names.)
            return store.read(partial(_family_of_text, text=name))
    settings = store.read(lambda reader: reader.header.settings)
    return _family_of_record(store, workers, only_record(entry, ReadOptions()), settings)


def _family_of_text(reader: Reader, text: str) -> Family:
    try:
        label = Label.parse(text)
    except LabelError:
        if re.search(r"_\d{1,3}_", text):
            raise
        raise QueryError(
            f"{text[:200]!r} is no stored id, label or file{suggestions(reader, text)}"
        ) from None
    return family_of_label(reader, label)


def _family_of_record(store: Store, workers: Workers, record: Record, settings: Settings) -> Family:
    (query,) = workers.map(partial(label_query, settings=settings, rule="geometry"), [record], refuse_query)
    if query.row.error:
        raise StructureError(query.row.error)
    own, *host = (pack(form.data) for form in query.forms)

    def read(reader: Reader) -> Family | list[list[list[Values]]]:
        rows = [
            [all_rows(reader, name, [s]) for name in ("system_members", "system_hosts")]
            for s in query.systems
        ]
        twins = [row["key"] for row in rows[0][0] if row["specimen"] == own]
        return family_of_member(read_layer(reader, query.systems), min(twins)) if twins else rows

    stored = store.read(read)
    if isinstance(stored, Family):
        return stored

    mapped = store.read(partial(read_mapped, systems=query.systems))
    systems = [
        Members(system, _packed(structures), _packed(hosts), _KEY, mapped[system])
        for system, (structures, hosts) in zip(query.systems, stored, strict=True)
    ]
    systems[0].structures[_KEY] = own
    if host:
        systems[1].hosts[_KEY] = host[0]
    entries = {row["key"]: row for kinds in stored for rows in kinds for row in rows}
    layer = PhaseLayer({}, [], [], [])
    for _, tables in link_systems(systems, workers, settings, _fail, lambda stage, done: None):
        layer.phases.update({row["key"]: row for row in tables["Phase"]})
        layer.descents.extend(tables.get("DESCENDS_FROM", ()))
        for name, members in (("IS_PHASE", layer.entries), ("HOST_IS_PHASE", layer.hosts)):
            edges = tables.get(name, ())
            held = {row["to_key"] for row in edges if row["from_key"] != _KEY}
            for row in edges:
                # The query is listed only in a phase that is new, so a known one gives the stored tree.
                entry = entries.get(row["from_key"], {"id": None if row["to_key"] in held else query.row.id})
                members.append(entry | {"key": row["from_key"], "phase": row["to_key"]})
    return family_of_member(layer, _KEY)


def _packed(rows: list[Values]) -> dict[str, str]:
    return {row["key"]: row["specimen"] for row in rows}


def _fail(members: Members, cause: str) -> dict[str, list[Values]]:
    raise QueryError(f"the system {members.system} could not be linked with the query: {cause}")
