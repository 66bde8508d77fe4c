import time
from dataclasses import replace

import click

from benchmarks.data import DATA, REFERENCES, print_table, records
from crystalkin.crystal.settings import DEFAULT_SETTINGS as SETTINGS
from crystalkin.lineage.plausibility import implausibility

KINDS = {"Clash": "clash", "Crushed": "far above", "Too sparse": "far below", "Vacuum layer": "vacuum"}
SCALES = (0.6, 0.7, 1.5, 2.0)


def crystals(source):
    return [crystal for record in records(source) if (crystal := record.read().crystal)]


def line(name, source):
    structures, start = crystals(source), time.process_time()
    reasons = [reason for crystal in structures if (reason := implausibility(crystal, SETTINGS))]
    each = (time.process_time() - start) / len(structures)
    counts = (sum(words in reason for reason in reasons) for words in KINDS.values())
    refused = len(records(source)) - len(structures)
    share = f"{len(reasons) / len(structures):.2%}"
    return name, f"{len(structures):,}", refused, share, *counts, f"{each * 1000:.2f}"


@click.command()
def main():
    """The share of each set that is implausible, and of real structures after their cells are scaled."""
    sources = {name: name for name in REFERENCES}
    sources |= {p.name.split(".")[0]: f"generated/{p.name}" for p in sorted((DATA / "generated").iterdir())}
    header = ["Set", "Read", "Refused", "Implausible", *KINDS, "ms each"]
    print_table(header, (line(*item) for item in sources.items()))
    sample = crystals("MP-20")[::20]
    caught = (
        sum(bool(implausibility(replace(each, lattice=each.lattice * scale), SETTINGS)) for each in sample)
        for scale in SCALES
    )
    print_table(
        ["MP-20 with its edges scaled by", *map(str, SCALES)],
        [("Implausible", *(f"{count / len(sample):.0%}" for count in caught))],
    )
