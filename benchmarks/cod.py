"""`crystalkin ingest cod` against a COD on loopback that limits its rate, with a kill and then an update."""

import csv
import json
import os
import random
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from itertools import combinations, islice

import click

from benchmarks.processes import folder_option, work_folder
from crystalkin.crystal.elements import SYMBOLS
from tests.readers.cod_server import CodEntry, running_cod

FLAGGED = (
    {"status": "retracted"},
    {"status": "errors"},
    {"duplicateof": "1000000"},
    {"method": "theoretical"},
    {"coordinates": False},
)


def made_up_cod(inorganic, rows):
    """Tiny cells, two to a chemical system, one flagged entry for each 100, and molecules for the rest."""
    chance = random.Random(0)
    elements = [symbol for symbol in SYMBOLS[2:94] if symbol not in ("Ne", "Ar", "Kr", "Xe", "Rn")]
    systems = chance.sample(list(combinations(elements, 3)), (inorganic + 1) // 2)
    cells = (CodEntry(" ".join(sorted(system)), edge) for system in systems for edge in (4.8, 5.0))
    entries = list(islice(cells, inorganic))
    entries += [CodEntry("Cl Cs", **FLAGGED[n % len(FLAGGED)]) for n in range(inorganic // 100)]
    molecules = [CodEntry(f"C{c} H{h} N2 O4") for c in range(8, 60) for h in range(8, 60)]
    entries += chance.choices(molecules, k=rows - len(entries))
    chance.shuffle(entries)
    return {str(1_000_000 + number): entry for number, entry in enumerate(entries)}


def is_taken(entry):
    return entry == CodEntry(entry.formula, entry.edge) and "H" not in entry.symbols


def ingest(server, folder, *options, kill_when=None):
    """One run's figures and its report. It is killed as soon as `kill_when()` holds."""
    server.forget_requests()
    command = [sys.executable, "-m", "crystalkin", "ingest", server.source, "--db", folder / "cod.db"]
    command += ["--dataset", "cod", "--format", "json", *options]
    environment = os.environ | {"CRYSTALKIN_CACHE": str(folder), "no_proxy": "*"}
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, process_group=0) as process:
        while kill_when and process.poll() is None and not kill_when():
            time.sleep(0.05)
        if kill_when:
            os.killpg(process.pid, signal.SIGKILL)
        output = process.communicate()[0]
    if process.returncode and not kill_when:
        raise click.ClickException("the ingest failed")
    report = {} if kill_when else json.loads(output)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "requests": dict(Counter(server.formats())),
        "cifs": len(server.sent),
        "seconds": round(time.perf_counter() - start),
        "cpu_seconds": None if kill_when else round(sum(usage[:2]) - cpu),
        "largest_process_mb": usage.ru_maxrss // 1024,
        **{name: report.get(name) for name in ("added", "replaced", "unchanged", "removed", "excluded")},
        "refused": len(report.get("refused", ())),
        "unlinked": len(report.get("unlinked", ())),
    }


@click.command("cod")
@click.option("--inorganic", default=60_000, show_default=True)
@click.option("--rows", default=500_000, show_default=True, help="Of the index.")
@click.option("--jobs", default="2", show_default=True)
@folder_option
def main(inorganic, rows, jobs, folder):
    """Ingest a made-up COD through rate limits and a kill, then update it."""
    with running_cod(made_up_cod(inorganic, rows)) as server, work_folder(folder) as folder:
        server.interfere = lambda _: len(server.requests) % 10 == 3 and (429, {"Retry-After": 2}, b"")
        runs = {
            "killed": ingest(
                server, folder, "--jobs", jobs, kill_when=lambda: len(server.sent) > inorganic / 3
            )
        }
        runs["resumed"] = ingest(server, folder, "--jobs", jobs)

        taken = [code for code, entry in server.entries.items() if is_taken(entry)]
        for code in taken[:20]:
            server.entries[code] = CodEntry(server.entries[code].formula, 5.2, revision=2)
        for code in taken[20:25]:
            server.entries[code] = CodEntry(server.entries[code].formula, revision=2, status="retracted")
        server.entries |= {str(9_000_000 + n): CodEntry("Br Cs", 4.2 + n / 100) for n in range(10)}
        runs["20 revised, 5 retracted, 10 new"] = ingest(server, folder, "--jobs", jobs)
    writer = csv.writer(sys.stdout, delimiter="\t")
    writer.writerow(["run", *runs["killed"]])
    writer.writerows([name, *figures.values()] for name, figures in runs.items())
