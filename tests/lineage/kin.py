"""Short ways to ask how crystals are related."""

from collections import defaultdict

from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.explanation import compare_specimens
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.phases import link_system
from crystalkin.lineage.relations import System, relatives, summary, verdict


def specimens(crystal):
    return with_host(label_crystal(crystal))


def compare(a, b):
    return compare_specimens(specimens(a), specimens(b), SETTINGS)


def relation(a, b):
    relative, _ = compare(a, b)
    return relative and relative.relation


def lineage(**crystals):
    return link_system({key: specimens(crystal)[0] for key, crystal in crystals.items()}, SETTINGS)


def screen(query, **references):
    """The verdict and the relatives by key, from references that went through their stored form."""
    filed, systems = defaultdict(dict), {}
    for key, crystal in references.items():
        for specimen in specimens(crystal):
            filed[specimen.system][key] = Labelled.from_bytes(specimen.data, SETTINGS)
    for name, members in filed.items():
        phases, descents = link_system(members, SETTINGS)
        parents = {
            phase.key: [each.parent for each in descents if each.child == phase.key] for phase in phases
        }
        systems[name] = System(
            {p.key: {key: members[key] for key in p.members} for p in phases if p.members}, parents
        )
    ours = specimens(query)
    found = relatives(ours, systems, SETTINGS)
    answer = verdict(found, sum(each.system in systems for each in ours), SETTINGS)
    kinds = {relative.relation.split("_")[0] for relative in found}
    assert summary(ours, systems, SETTINGS) == (answer, "disordered" in kinds, "ordered" in kinds)
    return answer, {relative.key: relative for relative in found}
