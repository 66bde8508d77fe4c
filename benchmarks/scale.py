"""Real references at real size: a folder with one CIF for each entry of the Materials Project."""

import random
import re
import resource
import shutil
from collections import defaultdict
from pathlib import Path

import click

import crystalkin
from benchmarks.data import print_table
from benchmarks.processes import CRYSTALKIN, comparison, folder_option, median_seconds, run, work_folder

CROWDED = ("Li-Mn-O", "Co-Li-Mn-O")


def files_by_system(cifs):
    systems = defaultdict(list)
    for path in sorted(cifs.rglob("*.cif")):
        formula = re.search(r"_chemical_formula_sum\s+(.*)", path.read_text())
        systems["-".join(sorted(set(re.findall(r"[A-Z][a-z]?", formula[1]))))].append(path)
    return systems


def linked_into(folder, paths):
    folder.mkdir(exist_ok=True)
    for path in paths:
        (folder / path.name).unlink(missing_ok=True)
        (folder / path.name).symlink_to(path.resolve())
    return folder


def cpu_seconds(*arguments, watch_memory=False):
    """Of one command and its workers, with the peak of their memory in MB."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    megabytes = run(*CRYSTALKIN, *arguments, watch_memory=watch_memory).megabytes
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, megabytes


def ingest(source, database, **options):
    return cpu_seconds("ingest", source, "--dataset", "mp", "--kind", "computed", "--db", database, **options)


def crowded_systems(folder, systems):
    """The last entry of each is left out, to be added later."""
    for name in CROWDED:
        source = linked_into(folder / name, systems[name][:-1])
        (folder / f"{name}.db").unlink(missing_ok=True)
        seconds = ingest(source, folder / f"{name}.db")[0], cpu_seconds("label", source)[0]
        yield comparison(
            f"Ingest of {name}, {len(systems[name]) - 1:,} entries, to its labelling (s)", *seconds, "4"
        )


def one_more(folder, database, entry):
    copy, empty = shutil.copy(database, folder / "copy.db"), folder / "empty.db"
    empty.unlink(missing_ok=True)
    seconds = ingest(entry, copy)[0], ingest(entry, empty)[0]
    yield comparison("Adding one Li-Mn-O entry, to adding it to an empty database (s)", *seconds, "3")
    with crystalkin.open(database) as kb:
        warm = median_seconds(lambda: kb.match(entry, against="mp"), 3)
    yield comparison(
        "A warm `match` of it, to its labelling (s)",
        warm,
        median_seconds(lambda: crystalkin.label(entry)),
        "20",
    )


@click.command()
@click.argument("cifs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--share", default=1.0, show_default=True, help="Of the chemical systems, for the large database."
)
@folder_option
def main(cifs, share, folder):
    """Crowded systems, a large ingest, and one entry more. A share of 0 leaves Li-Mn-O alone."""
    systems = files_by_system(cifs)
    entry = systems[CROWDED[0]][-1]
    with work_folder(folder) as folder:
        print_table(["Ratio of", "First", "Second", "Ratio", "Goal"], crowded_systems(folder, systems))
        database = folder / f"{CROWDED[0]}.db"
        if chosen := random.Random(0).sample(sorted(systems), round(share * len(systems))):
            paths = [path for name in {*chosen, CROWDED[0]} for path in systems[name] if path != entry]
            database = folder / "large.db"
            database.unlink(missing_ok=True)
            seconds, megabytes = ingest(linked_into(folder / "large", paths), database, watch_memory=True)
            row = (
                f"{len(paths):,}",
                f"{seconds:.0f}",
                f"{megabytes:.0f}",
                f"{database.stat().st_size / 1e6:.0f}",
            )
            print_table(["Entries", "CPU, s", "Peak memory, MB", "On disk, MB"], [row])
        print_table(["Ratio of", "First", "Second", "Ratio", "Goal"], one_more(folder, database, entry))
