"""Short ways to ask how crystals are related."""

import csv
from collections import defaultdict

from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.labels.labelled import Labelled
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.explanation import compare_structures
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.phases import link_system
from crystalkin.lineage.relatives import relatives
from crystalkin.lineage.verdicts import verdict_of


def forms(crystal):
    return with_host(label_crystal(crystal))


def compare(a, b):
    return compare_structures(forms(a), forms(b))


def relation(a, b):
    found, _ = compare(a, b)
    return found and found.relation


def lineage(**crystals):
    return link_system({key: label_crystal(crystal) for key, crystal in crystals.items()})


def screen(query, **references):
    """The verdict and the relatives by key, from references that went through their stored form."""
    systems = defaultdict(dict)
    for key, crystal in references.items():
        for form in forms(crystal):
            systems[form.system][key] = Labelled.from_bytes(form.data, SETTINGS)
    ours = forms(query)
    answers = []
    for complete in (False, True):  # The short search for `novelty` must say what the full one says.
        kin = relatives(ours, systems, complete=complete)
        verdict = verdict_of(kin.relations, sum(each.system in systems for each in ours), implausible=False)
        answers.append((verdict, {relation.split("_")[0] for relation in kin.relations}))
    assert answers[0] == answers[1]
    return verdict, kin.found


def table(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))
