import time
import warnings
from functools import cache

import click

from benchmarks.data import REFERENCES, answers, print_table, records
from benchmarks.peer import Peer
from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.labels.labelling import label_crystal
from crystalkin.labels.primitive import PrimitiveCell
from crystalkin.lineage.descent import descends, link_limits
from crystalkin.lineage.explanation import compare_structures
from crystalkin.lineage.hosts import with_host
from crystalkin.lineage.mapping_search import find_mapping
from crystalkin.lineage.site_rules import DESCENT


@cache
def entries():
    return {
        record.id: record for name in (*REFERENCES, "planted/children.extxyz") for record in records(name)
    }


@cache
def forms(key):
    return with_host(label_crystal(entries()[key].read().crystal))


class Crystalkin:
    """Timed: the mapping and its subgroup check, from primitive cells with nothing cached."""

    name = "crystalkin"

    def is_parent(self, child, parent):
        cells = [forms(key)[0].crystal for key in (child, parent)]
        start = time.process_time()
        mapping = find_mapping(
            *(PrimitiveCell(cell, SETTINGS) for cell in cells), DESCENT, link_limits(SETTINGS)
        )
        found = bool(
            mapping and descends(mapping) and not mapping.adds_vacancies
        )  # As for `disordered_parent`.
        return found, time.process_time() - start

    def are_related(self, a, b):
        return compare_structures(forms(a), forms(b))[0] is not None


class Swordlib:
    """Any shared label, made canonical. Timed: labelling both, which is all its work."""

    name = "swordlib"

    def __init__(self, peer):
        self.answer = cache(lambda key: peer.label(entries()[key], fill=True, timed=True))

    def is_parent(self, child, parent):
        return self.are_related(child, parent), self.answer(child).seconds + self.answer(parent).seconds

    def are_related(self, a, b):
        first, second = ({each.label, *each.parents} - {None} for each in map(self.answer, (a, b)))
        return bool(first & second)


class Pymatgen:
    """With supercells, subsets and `OrderDisorderElementComparator`. Timed: `fit`, from primitive cells."""

    name = "StructureMatcher"

    def __init__(self):
        from pymatgen.analysis.structure_matcher import OrderDisorderElementComparator, StructureMatcher

        self.matcher = StructureMatcher(
            primitive_cell=False,
            attempt_supercell=True,
            allow_subset=True,
            comparator=OrderDisorderElementComparator(),
            supercell_size="volume",
        )

    def is_parent(self, child, parent):
        structures = [self.structure(forms(key)[0].crystal) for key in (child, parent)]
        start = time.process_time()
        return bool(self.matcher.fit(*structures)), time.process_time() - start

    def are_related(self, a, b):
        return self.is_parent(a, b)[0]

    @staticmethod
    def structure(crystal):
        from pymatgen.core import Structure

        sites = [
            {e: x for e, x in zip(crystal.elements, row, strict=True) if x} for row in crystal.occupancies
        ]
        return Structure(crystal.lattice, sites, crystal.positions)


def measure(method):
    planted, pairs = answers("planted/answers.tsv"), answers("pairs.tsv")
    found, seconds = zip(*(method.is_parent(row["id"], row["parent"]) for row in planted), strict=True)
    others = [(row["id"], other) for row in planted for other in row["not_parents"].split(",") if other]
    false = [method.is_parent(*pair)[0] for pair in others if entries()[pair[1]].read().crystal]
    linked = {"same parent": [], "label collision": [], "named": []}
    for row in pairs:
        related = method.are_related(row["a"], row["b"])
        if row["basis"] in linked:
            linked[row["basis"]].append(related)
        else:
            linked["named"].append(related == (row["related"] == "true"))
    counts = (f"{sum(each)} of {len(each)}" for each in (found, false, *linked.values()))
    return method.name, *counts, f"{1000 * sum(seconds) / len(seconds):.2f}"


@click.command()
def main():
    """Recall, false links and time, beside swordlib and pymatgen's StructureMatcher."""
    warnings.simplefilter("ignore")
    header = [
        "Method",
        "Planted parents found",
        "Non-parents accepted",
        "Siblings linked",
        "Collisions linked",
    ]
    with Peer() as peer:
        methods = Crystalkin(), Pymatgen(), Swordlib(peer)
        print_table([*header, "Mineral pairs right", "ms a planted pair"], map(measure, methods))
