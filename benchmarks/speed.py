import time

import click
import numpy as np

from benchmarks.data import SETS, print_table, sample
from benchmarks.peer import Peer
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.ingest.record_labels import label_record
from crystalkin.labels.labelling import label_crystal
from crystalkin.queries.label_rows import label_row
from tests.crystals import alloy, ordering, perovskite, shaken, supercell

RULES = ("paper", "geometry")
BLOCK = 25  # The two sides take turns, so that a drift in the machine's speed hits both.


def ours(block, rule):
    start = time.process_time()
    for record in block:
        label_row(*label_record(record, DEFAULT_SETTINGS, rule))
    return time.process_time() - start


def measure(name, peer, count, seed):
    chosen = [record for record in sample(name, count, seed) if record.read().crystal]
    seconds = dict.fromkeys(("swordlib", *RULES), 0.0)
    for start in range(0, len(chosen), BLOCK):
        block = chosen[start : start + BLOCK]
        seconds["swordlib"] += sum(peer.label(record, fill=True, timed=True).seconds for record in block)
        for rule in RULES:
            seconds[rule] += ours(block, rule)
    times = (f"{1000 * total / len(chosen):.2f}" for total in seconds.values())
    return name, len(chosen), *times, *(f"{seconds['swordlib'] / seconds[rule]:.0f}" for rule in RULES)


def large_cells():
    """Made-up cells of the kinds that simulations use."""
    rng = np.random.default_rng(0)
    mixed = perovskite({"Ba": 0.5, "Sr": 0.5}, {"Ti": 0.5, "Zr": 0.5})
    cells = {
        "fcc alloy of 2 elements, shaken": shaken(alloy(2, [8, 8, 8]), rng, 0.03),
        "fcc alloy of 5 elements, shaken": shaken(alloy(5, [8, 8, 8]), rng, 0.1),
        "fcc alloy of 10 elements": alloy(10, [4, 4, 4]),
        "(Ba,Sr)(Ti,Zr)O3, shaken": shaken(ordering(supercell(mixed, np.diag([6, 6, 6])), rng), rng, 0.1),
    }
    for name, crystal in cells.items():
        start = time.process_time()
        parents = label_crystal(crystal).parents
        yield name, len(crystal), len(parents), f"{time.process_time() - start:.2f}"


@click.command()
@click.option("--count", default=150, show_default=True, help="Structures from each set.")
@click.option("--seed", default=1, show_default=True)
@click.option("--set", "names", type=click.Choice(list(SETS)), multiple=True, default=list(SETS))
def main(count, seed, names):
    """CPU time to read and label a structure, vacancy filling on, beside swordlib."""
    with Peer() as peer:
        warm_up = sample("DiffCSP", 10, seed - 1)  # Imports are not counted, on either side.
        peer.label(warm_up[0], fill=True, timed=True)
        ours(warm_up, "geometry")
        header = [
            "Set",
            "Structures",
            "swordlib, ms",
            "paper, ms",
            "default, ms",
            "paper, ratio",
            "default, ratio",
        ]
        print_table(header, (measure(name, peer, count, seed) for name in names))
    if len(names) == len(SETS):
        print_table(["Large cell", "Atoms", "Parents", "default, s"], large_cells())
