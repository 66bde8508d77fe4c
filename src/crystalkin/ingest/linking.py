"""Turn the members of a chemical system into its phases and descents. This runs in the workers."""

import json
from collections import defaultdict
from typing import Any, NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.nodes import Tables, label_values
from crystalkin.ingest.type_layer import phase_form
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.frameworks import wyckoff_set
from crystalkin.lineage.known_mappings import KnownMappings
from crystalkin.lineage.phases import Lineage, Phase, link_system, map_ahead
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


def link(members: Members, settings: Settings) -> Tables:
    """The phase layer of one chemical system."""
    labelled = _labelled(members, settings)
    known = _known(members)
    tables = _phase_layer(members, link_system(labelled, members.guest, known), labelled, settings)
    tables["ChemicalSystem"][0]["mapped"] = _packed(known.asked) if members.size >= CROWDED else None
    return tables


def link_part(task: tuple[Members, int, int, int], settings: Settings) -> str:
    """The new answers from one part of one round of `map_ahead`."""
    members, *part = task
    known = _known(members)
    map_ahead(_labelled(members, settings), known, *part)
    return _packed(known.new)


def _known(members: Members) -> KnownMappings:
    return KnownMappings(dict(item for text in members.mapped for item in json.loads(unpack(text)).items()))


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
    return {
        key: Labelled.from_bytes(unpack(text), settings)
        for key, text in (members.structures | members.hosts).items()
    }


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
    for descent in lineage.descents:
        evidence = dict(descent.step["evidence"])
        for name in ("transformation", "splitting"):
            evidence[name] = json.dumps(evidence[name], sort_keys=True)
        tables["DESCENDS_FROM"].append(edge(descent.child, descent.parent, direct=descent.direct, **evidence))
    return dict(tables)
