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
    labelled, known = _labelled(members, settings), KnownMappings(_known(members), turn)
    try:
        lineage = link_system(labelled, members.guest, known)
    except Unfinished:
        return Mapped(_packed(known.new), len(known.new))
    tables = _phase_layer(members, lineage, labelled, settings)
    tables["ChemicalSystem"][0]["mapped"] = _packed(known.asked) if members.size >= CROWDED else None
    return tables


def _known(members: Members) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for text in members.mapped:
        known |= json.loads(unpack(text))
    return known


def _packed(answers: dict[str, Any]) -> str:
    return pack(json.dumps(answers, separators=(",", ":"), sort_keys=True).encode())


def leave_unlinked(members: Members, settings: Settings) -> Tables:
    """Each member as a phase of its own, for a system that could not be linked."""
    labelled = _labelled(members, settings)
    phases = [
        Phase(key=f"{members.system}/{key}", label=entry.label, members=(key,), crystal=entry.crystal)
        for key, entry in labelled.items()
    ]
    return _phase_layer(members, Lineage(phases=phases, descents=[]), labelled, settings)


def _labelled(members: Members, settings: Settings) -> dict[str, Labelled]:
    return _unpacked(tuple((members.structures | members.hosts).items()), settings)


@lru_cache(maxsize=1)
def _unpacked(members: tuple[tuple[str, str], ...], settings: Settings) -> dict[str, Labelled]:
    """The next turn at the same system has all that was worked out from each member."""
    return {key: Labelled.from_bytes(unpack(text), settings) for key, text in members}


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
