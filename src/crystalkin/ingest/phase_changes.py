"""Write only that part of a chemical system's phase layer which differs from the stored one.

A phase that stays keeps its structure type, so one more entry does not have all its system's sorted anew.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from crystalkin.ingest.nodes import Tables
from crystalkin.schema.graph import NODES, Change, Values
from crystalkin.store.protocol import Reader, lookup, table_rows

_MEMBERSHIPS = ("IS_PHASE", "HOST_IS_PHASE")


@dataclass
class StoredLayer:
    system: str | None = None
    """None if the graph does not have it yet."""
    phases: dict[str, Values] = field(default_factory=dict)
    members: dict[str, set[str]] = field(default_factory=dict)
    """By phase, the keys of its structures and hosts."""
    descents: list[Values] = field(default_factory=list)

    def replace(self, tables: Tables, change: Change) -> None:
        """`change` must name the structures that go or are replaced. No tables remove the system."""
        members = _by("to_key", (row for name in _MEMBERSHIPS for row in tables.get(name, ())))
        kept = {
            key
            for row in tables.get("Phase", ())
            if self.phases.get(key := row["key"]) == row
            and self.members[key] == members[key].keys()
            and change.deleted["Structure"].isdisjoint(members[key])
        }
        change.deleted["Phase"] |= self.phases.keys() - kept
        for name, end in {"Phase": "key", "IN_SYSTEM": "from_key"}.items():
            change.added[name] += [row for row in tables.get(name, ()) if row[end] not in kept]
        for name in _MEMBERSHIPS:
            change.added[name] += [row for row in tables.get(name, ()) if row["to_key"] not in kept]

        # The edges of a deleted phase go with it.
        old = _by("from_key", (row for row in self.descents if {row["from_key"], row["to_key"]} <= kept))
        new = _by("from_key", tables.get("DESCENDS_FROM", ()))
        for child in sorted(old.keys() | new.keys()):
            if any(new[child].get(parent) != row for parent, row in old[child].items()):
                change.detached["DESCENDS_FROM"].add(child)
                old[child].clear()
            change.added["DESCENDS_FROM"] += [row for key, row in new[child].items() if key not in old[child]]

        if rows := tables.get("ChemicalSystem"):
            (change.updated if self.system else change.added)["ChemicalSystem"] += map(
                NODES["ChemicalSystem"].row, rows
            )
        elif self.system:
            change.deleted["ChemicalSystem"].add(self.system)


def read_layers(reader: Reader, systems: Collection[str]) -> dict[str, StoredLayer]:
    """Of those among these systems that the graph has."""
    names = [row["name"] for row in table_rows(reader, NODES["ChemicalSystem"].only(), systems)]
    layers = {name: StoredLayer(name) for name in names}
    owners: dict[str, StoredLayer] = {}
    for name, rows in reader.each(lookup("system_phase_members"), names).items():
        for row in rows:
            owners[row["phase"]] = layers[name]
            layers[name].members.setdefault(row["phase"], set()).update(filter(None, [row["member"]]))
    for row in table_rows(reader, NODES["Phase"], owners):
        owners[row["key"]].phases[row["key"]] = row
    for name, rows in reader.each(lookup("system_evidence"), names).items():
        layers[name].descents = rows
    return layers


def _by(end: str, edges: Iterable[Values]) -> defaultdict[str, dict[str, Values]]:
    """By one end, then by the other."""
    other = "to_key" if end == "from_key" else "from_key"
    found: defaultdict[str, dict[str, Values]] = defaultdict(dict)
    for row in edges:
        found[row[end]][row[other]] = row
    return found
