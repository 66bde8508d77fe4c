"""The laws of the relation, on real databases."""

import random
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import click

import crystalkin
from benchmarks.data import SETS, print_table, records
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.relation import relate
from tests.lineage.laws import broken_by_parent_cifs, broken_by_swapping


def outside_family(kb, rows, sources):
    """How many matches there are, and how many of them the query's family lacks."""
    counts = Counter()
    for row in rows:
        matches = {link.id for link in row.matches if link.relation != "end_member"}
        if matches:
            tree = kb.family(sources(row.id))
            shown = {id for node in tree.nodes for id in (*node.structures, *node.with_traces)}
            counts.update(matches=len(matches), outside=len(matches - shown))
    return counts["matches"], counts["outside"]


def renamed_rows(rows, others, names):
    """How many rows differ once the references' names are put back. Identical references may swap places."""

    def content(row, name):
        links = sorted((name(link.id), *link.model_dump(exclude={"id"}).items()) for link in row.matches)
        order = [(link.relation, link.formula, link.shift) for link in row.matches]
        return row.verdict, row.references, row.predicted_parent, links, order

    return sum(content(a, str) != content(b, names.get) for a, b in zip(rows, others, strict=True))


def real_pairs(count):
    """Pairs of one chemical system from AMCSD and MP-20, at most 15 from each system."""
    systems, chooser = defaultdict(list), random.Random(0)
    for record in (*records("AMCSD"), *records("MP-20")):
        if crystal := record.read().crystal:
            systems[crystal.chemical_system].append(crystal)
    pairs = []
    for crystals in chooser.sample(list(systems.values()), len(systems)):
        if len(crystals) > 1 and len(pairs) < count:
            pairs += combinations(map(label_crystal, chooser.sample(crystals, min(len(crystals), 6))), 2)
    return pairs[:count]


@click.command()
@click.option("--folder", type=click.Path(path_type=Path), help="Keeps the two databases here.")
def main(folder):
    """Matches outside their family, rows that depend on names, and pairs that break a law."""
    amcsd = {record.id: record for record in records("AMCSD")}
    mp20 = {record.id: record for record in records("MP-20")}
    names = dict(zip(sorted(amcsd), sorted(amcsd, reverse=True), strict=True))
    with tempfile.TemporaryDirectory() as temporary:
        folder = folder or Path(temporary)
        folder.mkdir(exist_ok=True)
        with crystalkin.open(folder / "named.db") as kb, crystalkin.open(folder / "renamed.db") as renamed:
            kb.ingest(SETS["AMCSD"], "amcsd", "experimental")
            renamed.ingest(
                [replace(record, id=names[id]) for id, record in amcsd.items()], "amcsd", "experimental"
            )
            table = []
            for name, source in (("AMCSD", str), ("MP-20", lambda id: mp20[id].read().crystal)):
                rows = kb.match(SETS[name])
                differing = renamed_rows(rows, renamed.iter_match(SETS[name]), names)
                table.append((name, len(rows), *outside_family(kb, rows, source), differing))
    print_table(
        ["Queries against AMCSD", "Rows", "Matches", "Outside the family", "Rows changed by renaming"], table
    )

    pairs = real_pairs(2000)
    children = list(dict.fromkeys(child for child, _ in pairs))
    counts = (
        len(pairs),
        sum(relate(*pair) is not None for pair in pairs),
        sum(bool(broken_by_swapping(*pair)) for pair in pairs),
        len(children),
        sum(bool(broken_by_parent_cifs(child)) for child in children),
    )
    print_table(
        ["Pairs", "Related", "Changed by swapping", "Children", "Not below a written parent"], [counts]
    )
