"""Turn the members of a chemical system into its phases and descents. This runs in the workers."""

import json
from collections import defaultdict
from dataclasses import asdict
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.nodes import Tables, label_values
from crystalkin.ingest.type_layer import phase_form
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.frameworks import wyckoff_set
from crystalkin.lineage.phases import Lineage, Phase, link_system
from crystalkin.schema.graph import edge, pack, unpack


class Members(NamedTuple):
    """The packed, labelled structures that are filed under one chemical system, by structure key."""

    system: str
    structures: dict[str, str]
    hosts: dict[str, str]
    guest: str | None = None
    """The key of one that is not stored, and must not give a stored phase its geometry."""


def link(members: Members, settings: Settings) -> Tables:
    """The phase layer of one chemical system."""
    labelled = _labelled(members, settings)
    return _phase_layer(members, link_system(labelled, members.guest), labelled, settings)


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
    tables["ChemicalSystem"] = [
        {"name": members.system, "size": len(members.structures) + len(members.hosts)}
    ]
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
        evidence = asdict(descent.evidence)
        for name in ("transformation", "splitting"):
            evidence[name] = json.dumps(evidence[name])
        tables["DESCENDS_FROM"].append(edge(descent.child, descent.parent, direct=descent.direct, **evidence))
    return dict(tables)
