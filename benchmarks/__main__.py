import importlib
import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # Figures are for one core.

import click

NAMES = (
    "speed",
    "agreement",
    "links",
    "laws",
    "likely",
    "literature",
    "isotypes",
    "plausibility",
    "patterns_and_chains",
    "study",
    "models",
    "throughput",
    "interfaces",
    "scale",
    "cod",
)

main = click.Group(
    commands={name: importlib.import_module(f"benchmarks.{name}").main for name in NAMES},
    help="Measure crystalkin on the reference data in ../shared, or in $CRYSTALKIN_DATA.",
)

if __name__ == "__main__":
    main()
