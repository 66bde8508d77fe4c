"""Real references at real size: a folder with one CIF for each entry of the Materials Project."""

import io
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tarfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import get_args

import click

import crystalkin
from benchmarks.data import print_table, sample
from benchmarks.models import MODELS
from benchmarks.processes import CRYSTALKIN, comparison, folder_option, median_seconds, run, work_folder
from crystalkin.schema.rows import Verdict

CROWDED = ("Li-Mn-O", "Co-Li-Mn-O")
FIRST_RELEASE = "d62f8a0"
PARTS = ("crowded", "release", "whole", "one-more", "models")
RATIOS = ["Ratio of", "First", "Second", "Ratio", "Goal"]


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


def ingest(source, database, *, command=CRYSTALKIN, fresh=True, **options):
    if fresh:
        database.unlink(missing_ok=True)
    arguments = "--dataset", "mp", "--kind", "computed", "--db", database, "--format", "json"
    return run(*command, "ingest", source, *arguments, **options)


def crowded_systems(folder, systems):
    for name in CROWDED:
        source = linked_into(folder / name, systems[name])
        seconds = ingest(source, folder / f"{name}.db").cpu, run(*CRYSTALKIN, "label", source).cpu
        yield comparison(
            f"Ingest of {name}, {len(systems[name]):,} entries, to its labelling (s)", *seconds, "4"
        )


def beside_the_first_release(folder, systems):
    """A tenth of the systems, and the five most crowded."""
    archive = subprocess.run(["git", "archive", FIRST_RELEASE, "src"], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "release", filter="data")
    release = {
        "command": [sys.executable, "-m", "crystalkin"],
        "environment": os.environ | {"PYTHONPATH": str(folder / "release" / "src")},
    }
    largest = sorted(systems, key=lambda name: -len(systems[name]))[:5]
    chosen = {*random.Random(0).sample(sorted(systems), round(len(systems) / 10)), *largest}
    source = linked_into(folder / "tenth", paths := [path for name in chosen for path in systems[name]])
    seconds = ingest(source, folder / "tenth.db").cpu, ingest(source, folder / "release.db", **release).cpu
    yield comparison(f"Ingest of {len(paths):,} entries, to that by 0.1.0 (s)", *seconds, "0.25")


def whole(cifs, database):
    done = ingest(cifs, database, watch_memory=True)
    report = json.loads(done.output)
    counts = report["added"], len(report["refused"]), len(report["unlinked"])
    sizes = done.cpu / 60, done.seconds / 60, done.megabytes, database.stat().st_size / 1e6
    print_table(
        ["Entries", "Refused", "Unlinked", "CPU, min", "Wall, min", "Peak memory, MB", "On disk, MB"],
        [[f"{each:,.0f}" for each in (*counts, *sizes)]],
    )
    print(*(row["error"] for row in report["refused"]), sep="\n")


def one_more(folder, database, original):
    """The new entry is a stored one of Li-Mn-O in which the first two metals have changed places."""
    swap = {"Li": "Mn", "Mn": "Li"}
    text, entry = original.read_text(), folder / "one-more.cif"
    entry.write_text(re.sub(r"(?m)^ +(Li|Mn) +(?:Li|Mn)0 ", lambda m: f" {swap[m[1]]} {swap[m[1]]}0 ", text))
    copy = shutil.copy(database, folder / "copy.db")
    start = time.process_time()
    shutil.copyfile(database, copy)
    copying = time.process_time() - start
    seconds = ingest(entry, copy, fresh=False).cpu - copying, ingest(entry, folder / "empty.db").cpu
    yield comparison("Adding one Li-Mn-O entry, to adding it to an empty database (s)", *seconds, "3")
    with crystalkin.open(database) as kb:
        warm = median_seconds(lambda: kb.match(entry, against="mp"), 3)
    labelling = median_seconds(lambda: crystalkin.label(entry))
    yield comparison("A warm `match` of it, to its labelling (wall time, s)", warm, labelling, "20")


def models(database, count):
    """Per cent of each model's samples: the verdicts, and then what is known of the structure type."""
    verdicts, types = list(get_args(Verdict)), ["known_type", "derived_type", "new_type"]

    def rows(kb):
        for name, source in MODELS.items():
            row = kb.novelty(sample(source, count, 0), against="mp", types=True, families=False)
            counts = Counter(row.verdicts) | Counter(
                {each: getattr(row, each) for each in ("failed", *types)}
            )
            shares = (f"{100 * counts[each] / row.total:.1f}" for each in (*verdicts, "failed", *types))
            yield name, f"{row.total:,}", *shares

    with crystalkin.open(database) as kb:
        print_table(["Model", "Samples", *(f"`{each}`" for each in (*verdicts, "failed", *types))], rows(kb))


@click.command()
@click.argument("cifs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--count", default=1000, show_default=True, help="The most samples of each model.")
@folder_option
def main(cifs, parts, count, folder):
    """The Materials Project. `one-more` and `models` use the database that `whole` leaves in --folder."""
    systems, parts = files_by_system(cifs), parts or PARTS
    with work_folder(folder) as folder:
        database = folder / "mp.db"
        if "crowded" in parts:
            print_table(RATIOS, crowded_systems(folder, systems))
        if "release" in parts:
            print_table(RATIOS, beside_the_first_release(folder, systems))
        if "whole" in parts:
            whole(cifs, database)
        if "one-more" in parts:
            print_table(RATIOS, one_more(folder, database, systems[CROWDED[0]][-1]))
        if "models" in parts:
            models(database, count)
