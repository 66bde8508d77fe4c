import warnings
from statistics import mean

import click

from benchmarks.data import answers, print_table, records
from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.labels.label import VACANCY, Label
from crystalkin.labels.labelling import label_crystal
from crystalkin.labels.symmetry import label_of, own_symmetry
from crystalkin.lineage.mixing import SiteSharing, mixed_pairs
from crystalkin.lineage.prediction import likely_parent


def mixing(label):
    """The pairs of elements that share a site or, if none do, the elements that have vacancies."""
    pairs = mixed_pairs(label)
    return {pair for pair in pairs if VACANCY not in pair} or pairs


def radius_gap(label):
    from pymatgen.core import Element

    radius = {
        name: float(Element(name).average_ionic_radius or Element(name).atomic_radius or 0)
        for name in label.elements
    }
    return max(
        (abs(radius[a] - radius[b]) for a, b in mixed_pairs(label) if VACANCY not in (a, b)), default=9
    )


@click.command()
def main():
    """How often the top-ranked parent of a planted child mixes the right elements."""
    warnings.simplefilter("ignore")
    crystals = filter(None, (record.read().crystal for record in records("AMCSD")))
    known = {label_of(*own_symmetry(crystal, SETTINGS)) for crystal in crystals}
    children = {record.id: record.read().crystal for record in records("planted/children.extxyz")}
    held_out = {child.chemical_system for child in children.values()}
    sharing = SiteSharing.count(label for label in known if label.chemical_system not in held_out)
    scores = {}
    for number, row in enumerate(answers("planted/answers.tsv")):
        right, labelled = mixing(Label.parse(row["parent_label"])), label_crystal(children[row["id"]])
        options = [
            parent.label for parent in labelled.parents if parent.ancestor and not parent.label.ordered
        ]
        best = likely_parent(labelled, sharing, SETTINGS)
        outcome = (
            bool(best) and mixing(best.label) == right,
            mean([mixing(label) == right for label in options] or [0]),
            bool(options) and mixing(min(options, key=radius_gap)) == right,
            any(mixing(label) == right for label in options),
        )
        for kind in ("all", "held-out half" if number % 2 else "fitted half", row["kind"]):
            scores.setdefault(kind, []).append(outcome)
    rows = (
        (kind, len(rows), *(f"{mean(each):.1%}" for each in zip(*rows, strict=True)))
        for kind, rows in scores.items()
    )
    print_table(
        ["Kind", "Children", "Model", "Random", "Nearest ionic radius", "Right one is a candidate"], rows
    )
