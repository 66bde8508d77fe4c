"""Turn the phases of one Wyckoff set into structure types. This runs in the workers."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.ingest.nodes import Tables
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.classic_types import classic_aristotype
from crystalkin.lineage.frameworks import Framework, framework_of, simplified, wyckoff_sequence
from crystalkin.lineage.type_catalogue import (
    KnownType,
    Member,
    catalogue_entry,
    read_catalogue,
    varied,
    write_catalogue,
)
from crystalkin.lineage.type_clusters import Membership, find_leaders
from crystalkin.lineage.type_mappings import (
    Alignment,
    aristotypes,
    isotypic,
    type_limits,
)
from crystalkin.lineage.type_names import Namesake, simplest, type_name
from crystalkin.schema.graph import Values, edge, pack, structure_key, unpack

ENTRY_FIELDS = ("id", "sword", "formula", "name", "citation", "doi", "chemical_system", "digest")
"""What a catalogue keeps of an entry's node."""


class Isopointal(NamedTuple):
    """All the phases with one Wyckoff set, and what has been stored of their types so far."""

    wyckoff_set: str
    phases: list[Values]
    """Each with its `type`, if it has one, and its `entries`."""
    types: list[Values]
    catalogues: list[Values]
    experimental: frozenset[str]
    """The names of the experimental datasets."""
    begun: dict[str, str] | None = None
    """The leader of each phase that earlier turns have placed."""


def phase_form(crystal: Crystal, entries: Iterable[Labelled], settings: Settings) -> Labelled:
    """What a phase's type is found from. The entry that gave it its geometry has its parents already."""
    geometry = crystal.to_bytes()
    lead = next((each for each in entries if each.crystal.to_bytes() == geometry), None)
    return _stored_form(lead or label_crystal(crystal, settings))


def _stored_form(labelled: Labelled) -> Labelled:
    with suppress(StructureError):
        return simplified(labelled)
    return labelled  # It then has a type with its protons and split sites.


class Begun(NamedTuple):
    leaders: dict[str, str]


def sort_into_types(group: Isopointal, settings: Settings, seconds: float) -> Tables | Begun:
    """Every type, `HAS_TYPE` edge and catalogue of the Wyckoff set, unless the time is up first."""
    sorting, found, deadline = _Sorting(group, settings), {}, time.monotonic() + seconds
    for key, membership in sorting.memberships():
        found[key] = membership
        if len(group.begun or ()) < len(found) < len(group.phases) and time.monotonic() > deadline:
            return Begun({key: each.leader for key, each in found.items()})
    return sorting.tables(found)


class _Sorting:
    def __init__(self, group: Isopointal, settings: Settings) -> None:
        self.group, self.settings = group, settings
        # A phase's key ends in a hash of its geometry.
        ranked = sorted(group.phases, key=lambda p: (p["inferred"], not p["ordered"], p["key"][::-1]))
        self.phases = {phase["key"]: phase for phase in ranked}
        self.stored = {
            row["leader"]: row
            for row in group.types
            if row["leader"] in self.phases and row["inferred"] == self.phases[row["leader"]]["inferred"]
        }
        self.catalogued: dict[str, list[KnownType]] = defaultdict(list)
        for row in (row for row in group.catalogues if row["catalogue"]):
            for known in read_catalogue(unpack(row["catalogue"]), settings, row["dataset"]):
                self.catalogued[known.key].append(known)
        self.labelled = cache(lambda text: Labelled.from_bytes(unpack(text), settings))
        self.form = cache(self._form)

    def _form(self, key: str) -> Labelled:
        if key in self.stored and self.stored[key]["specimen"]:
            return self.labelled(self.stored[key]["specimen"])
        entries = (self.labelled(row["specimen"]) for row in self.phases[key]["entries"])
        return phase_form(Crystal.from_bytes(unpack(self.phases[key]["crystal"])), entries, self.settings)

    def _framework(self, key: str) -> Framework:
        return framework_of(self.form(key))

    def memberships(self) -> Iterator[tuple[str, Membership]]:
        leaders = {row["key"]: leader for leader, row in self.stored.items()}
        earlier = {key: leaders[p["type"]] for key, p in self.phases.items() if p["type"] in leaders}
        earlier |= {key: key for key in self.stored}
        return find_leaders(list(self.phases), self._framework, earlier, self.group.begun)

    def tables(self, found: dict[str, Membership]) -> Tables:
        types: dict[str, dict[str, Membership]] = defaultdict(dict)
        for key, membership in found.items():
            types[membership.leader][key] = membership

        tables: Tables = defaultdict(list)
        catalogues = defaultdict(list)
        for leader, phases in types.items():
            row = self.stored.get(leader, {})
            if row.get("size") == len(phases) and all(
                self.phases[key]["type"] == row["key"] for key in phases
            ):
                entries = [(known.dataset, known.stored) for known in self.catalogued[row["key"]]]
            else:
                row = self._type(leader, [self.phases[key] for key in phases])
                entries = [
                    (dataset, catalogue_entry(row["key"], row["name"], self._framework(leader), members))
                    for dataset, members in self._chosen(row["key"], phases)
                ]
            tables["StructureType"].append(row)
            tables["HAS_TYPE"] += [edge(key, row["key"]) for key in phases]
            for dataset, entry in entries:
                catalogues[dataset].append(entry)
        tables["TypeCatalogue"] = [
            catalogue_row(dataset, self.group.wyckoff_set, pack(write_catalogue(entries)))
            for dataset, entries in sorted(catalogues.items())
        ]
        return dict(tables)

    def _type(self, leader: str, phases: list[Values]) -> Values:
        cell, made = self._framework(leader), [phase for phase in phases if not phase["inferred"]]
        entries = [
            Namesake(
                p["key"],
                row["name"],
                row["formula"],
                p["ordered"],
                row["dataset"] in self.group.experimental,
                p["chemical_system"],
            )
            for p in made
            for row in p["entries"]
        ]
        row = self.stored.get(leader) or self._new_type(leader)
        aristotype = classic_aristotype(self.form(leader)) if row["parent_sets"] else None
        return row | {
            "name": type_name(cell, entries, aristotype),
            "formula": simplest(entries).formula if entries else cell.crystal.formula,
            "inferred": not made,
            "phases": len(made),
            "systems": len({phase["chemical_system"] for phase in made}),
            "size": len(phases),
        }

    def _new_type(self, leader: str) -> Values:
        form = self.form(leader)
        try:
            parent_sets, data = sorted({each.wyckoff_set for each in aristotypes(form)}), pack(form.data)
        except StructureError:  # Only a simplified or an inferred phase has not been searched before.
            parent_sets, data = [], None
        name = self.group.wyckoff_set
        return {
            "key": f"{name}:{hashlib.blake2b(leader.encode(), digest_size=6).hexdigest()}",
            "space_group": form.label.space_group,
            "wyckoff": wyckoff_sequence(form.label),
            "wyckoff_set": name,
            "leader": leader,
            "parent_sets": " ".join(parent_sets),
            "crystal": pack(form.crystal.to_bytes()),
            "specimen": data,
        }

    def _chosen(self, key: str, phases: dict[str, Membership]) -> Iterator[tuple[str, list[Member]]]:
        """For each dataset, one entry of each phase. A phase that is alone has two, so that a stored entry
        finds its type in the other."""
        datasets: dict[str, dict[str, list[Values]]] = defaultdict(lambda: defaultdict(list))
        for phase in phases:
            for row in sorted(
                self.phases[phase]["entries"], key=lambda row: (not row["name"], row["specimen"], row["id"])
            ):
                datasets[row["dataset"]][phase].append(row)
        stored = {
            (known.dataset, member.fields["digest"]): member
            for known in self.catalogued[key]
            for member in known.members
        }
        for dataset, entries in datasets.items():
            systems = {phase: self.phases[phase]["chemical_system"] for phase in entries}
            members = [
                member
                for phase in varied(systems, self.settings.catalogue_size)
                for row in entries[phase][: 1 + (len(entries) == 1)]
                if (member := stored.get((dataset, row["digest"])) or self._member(row, phase, phases[phase]))
            ]
            if members:
                yield dataset, members

    def _member(self, entry: Values, phase: str, membership: Membership) -> Member | None:
        """None for an entry that lies too far from the one that stands for its phase."""
        labelled, leader = self.labelled(entry["specimen"]), self._framework(membership.leader)
        is_lead = labelled.crystal.to_bytes() == unpack(self.phases[phase]["crystal"])
        cell = self._framework(phase) if is_lead else framework_of(_stored_form(labelled))
        if cell is leader:
            alignment = Alignment.identity(cell)
        elif mapping := (is_lead and membership.onto_leader) or (
            isotypic(cell, leader, type_limits(self.settings))
            or isotypic(cell, leader, type_limits(self.settings, between_members=True))
        ):
            alignment = Alignment.of(mapping).inverse()
        else:
            return None
        return Member.of(cell, alignment, {name: entry[name] for name in ENTRY_FIELDS})


def catalogue_row(
    dataset: str, wyckoff_set: str, catalogue: str | None, failure: str | None = None
) -> Values:
    key = structure_key(dataset, wyckoff_set)
    return {
        "key": key,
        "dataset": dataset,
        "wyckoff_set": wyckoff_set,
        "catalogue": catalogue,
        "failure": failure,
    }
