"""Turn the members of a chemical system into its phases and descents. This runs in the workers."""

import json
from collections import defaultdict
from functools import lru_cache
from typing import Any, NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.nodes import Tables, label_values
from crystalkin.ingest.type_layer import phase_form
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.frameworks import wyckoff_set
from crystalkin.lineage.known_mappings import KnownMappings, Turn, Unfinished
from crystalkin.lineage.phases import Lineage, Phase, link_system
from crystalkin.schema.graph import edge, pack, unpack

CROWDED = 30
"""From this many members on, a system keeps what was mapped. A smaller one is soon linked anew."""


class Members(NamedTuple):
    """The packed, labelled structures that are filed under one chemical system, by structure key."""

    system: str
    structures: dict[str, str]
    hosts: dict[str, str]
    guest: str | None = None
    """The key of one that is not stored, and must not give a stored phase its geometry."""
    mapped: tuple[str, ...] = ()
    """What is known already: packed answers of `KnownMappings`."""
    new: int = 0
    """How many of the members have not been linked before."""

    @property
    def size(self) -> int:
        return len(self.structures) + len(self.hosts)


class Mapped(NamedTuple):
    """The new answers of a turn that did not finish its system."""

    packed: str
    answers: int


def link(task: tuple[Members, Turn], settings: Settings) -> Tables | Mapped:
    """The phase layer of one chemical system or, if the turn ends first, what was mapped in it."""
    members, turn = task
    system = _system(members, settings)
    system.learn(members.mapped)
    labelled, known = system.labelled, KnownMappings(system.known, turn)
    try:
        lineage = link_system(labelled, members.guest, known)
    except Unfinished:
        return Mapped(_packed(known.new), len(known.new))
    _last_system.cache_clear()
    tables = _phase_layer(members, lineage, labelled, settings)
    tables["ChemicalSystem"][0]["mapped"] = _packed(known.asked) if members.size >= CROWDED else None
    return tables


def _packed(answers: dict[str, Any]) -> str:
    return pack(json.dumps(answers, separators=(",", ":"), sort_keys=True).encode(), quickly=True)


def leave_unlinked(members: Members, settings: Settings) -> Tables:
    """Each member as a phase of its own, for a system that could not be linked."""
    labelled = _system(members, settings).labelled
    phases = [
        Phase(key=f"{members.system}/{key}", label=entry.label, members=(key,), crystal=entry.crystal)
        for key, entry in labelled.items()
    ]
    return _phase_layer(members, Lineage(phases=phases, descents=[]), labelled, settings)


class _System:
    """Its members, and what is known of them. The next turn in this process finds all that was worked out."""

    def __init__(self, members: tuple[tuple[str, str], ...], settings: Settings) -> None:
        self.labelled = {key: Labelled.from_bytes(unpack(text), settings) for key, text in members}
        self.known: dict[str, Any] = {}
        self._read: set[str] = set()

    def learn(self, mapped: tuple[str, ...]) -> None:
        for text in set(mapped) - self._read:
            self.known |= json.loads(unpack(text))
            self._read.add(text)


_last_system = lru_cache(maxsize=1)(_System)


def _system(members: Members, settings: Settings) -> _System:
    return _last_system(tuple((members.structures | members.hosts).items()), settings)


def _phase_layer(
    members: Members, lineage: Lineage, labelled: dict[str, Labelled], settings: Settings
) -> Tables:
    tables: Tables = defaultdict(list)
    tables["ChemicalSystem"] = [{"name": members.system, "size": members.size}]
    for phase in lineage.phases:
        form = phase_form(phase.crystal, (labelled[key] for key in phase.members), settings)
        tables["Phase"].append(
            label_values(phase.label)
            | {
                "key": phase.key,
                "chemical_system": members.system,
                "inferred": members.structures.keys().isdisjoint(phase.members),
                "wyckoff_set": wyckoff_set(form.label),
                "crystal": pack(phase.crystal.to_bytes()),
            }
        )
        tables["IN_SYSTEM"].append(edge(phase.key, members.system))
        for key in phase.members:
            tables["HOST_IS_PHASE" if key in members.hosts else "IS_PHASE"].append(edge(key, phase.key))
    tables["DESCENDS_FROM"] = [
        edge(each.child, each.parent, direct=each.direct, **each.step["evidence"])
        for each in lineage.descents
    ]
    return dict(tables)
