import csv
import math
import time

import click
import numpy as np

from benchmarks.data import DATA, print_table, sample
from crystalkin.crystal.conversions import to_pymatgen
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.labels.groups import without_hand
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.subgroup_chain import chain_of
from crystalkin.powder.reflections import powder_lines
from crystalkin.queries.steps import step_between
from crystalkin.readers import scan

WAVELENGTH = 1.5406


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def disagreement(angles, heights, pattern):
    """With a pattern of pymatgen, in per cent of the strongest line. A line 0.001° off counts in full.

    Both sides merge only reflections at one angle, each by its own rounding, so near ones are summed first.
    """
    every = np.sort([*angles, *pattern.x])
    edges = every[np.flatnonzero(np.diff(every) > 1e-3)] + 5e-4
    ours, theirs = (
        np.bincount(np.searchsorted(edges, x), y, len(edges) + 1)
        for x, y in ((angles, heights), (pattern.x, pattern.y))
    )
    return np.abs(100 * ours / ours.max() - 100 * theirs / theirs.max()).max()


def patterns(crystals):
    from pymatgen.analysis.diffraction.neutron import NDCalculator
    from pymatgen.analysis.diffraction.xrd import XRDCalculator

    for radiation, calculator in (("xray", XRDCalculator(WAVELENGTH)), ("neutron", NDCalculator(WAVELENGTH))):
        worst, seconds = [], np.zeros(2)
        for crystal in crystals:
            lines, ours = timed(_lines, crystal, radiation)
            pattern, theirs = timed(calculator.get_pattern, to_pymatgen(crystal, {}))
            seconds += ours, theirs
            worst.append(disagreement([x.two_theta for x in lines], [x.child for x in lines], pattern))
        figures = [*np.percentile(worst, [50, 100]), *(1000 * seconds / len(crystals))]
        yield radiation, *(f"{each:.2f}" for each in figures), f"{seconds[1] / seconds[0]:.1f}"


def _lines(crystal, radiation):
    """With the symmetry search, which pymatgen does not make."""
    return powder_lines(label_crystal(crystal).cell, WAVELENGTH, radiation)


def chains():
    from pymatgen.symmetry.groups import SYMM_DATA

    (table,) = (DATA / "textbook").glob("*.tsv")
    with table.open(encoding="utf-8") as file:
        pairs = [row for row in csv.DictReader(file, delimiter="\t") if row["subgroup_index"]]
    multiplied, steps, listed, slowest = 0, 0, 0, 0.0
    for row in pairs:
        records = (scan(table.with_name(row[side])).only() for side in ("child", "parent"))
        step = step_between(*records, DEFAULT_SETTINGS)
        chain, seconds = timed(chain_of, step.mapping) if step else ([], 0)
        if not step or math.prod(each.index for each in chain) != int(row["subgroup_index"]):
            click.echo(
                f"No chain of index {row['subgroup_index']}: {row['child']}, {row['parent']}", err=True
            )
            continue
        multiplied, slowest, upper = multiplied + 1, max(slowest, seconds), step.mapping.parent.space_group
        for each in chain:
            maximal = map(without_hand, SYMM_DATA["maximal_subgroups"][str(upper)])
            steps += each.kind != "i"
            listed += each.kind != "i" and without_hand(each.space_group) in maximal
            upper = each.space_group
    return len(pairs), multiplied, steps, listed, f"{1000 * slowest:.0f}"


@click.command()
@click.option("--count", default=100, show_default=True, help="Structures of AMCSD.")
@click.option("--seed", default=1, show_default=True)
def main(count, seed):
    """Powder patterns beside pymatgen's, and the textbook pairs' chains of maximal subgroups."""
    crystals = list(filter(None, (record.read().crystal for record in sample("AMCSD", count, seed))))
    click.echo(f"{len(crystals)} structures, {sum(not each.ordered for each in crystals)} disordered")
    list(patterns(crystals[:1]))  # Imports are not counted, on either side.
    header = ["Radiation", "Median difference", "Largest", "ms", "pymatgen, ms", "Ratio"]
    print_table(header, patterns(crystals))
    print_table(["Pairs", "With that index", "t and k steps", "In the table", "Slowest, ms"], [chains()])
