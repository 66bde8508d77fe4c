"""Time whole commands, with all the processes that they start."""

import resource
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import click
import psutil

CRYSTALKIN = [Path(sys.executable).with_name("crystalkin")]

folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the databases here, and reuse them.",
)


@contextmanager
def work_folder(kept):
    with tempfile.TemporaryDirectory() as temporary:
        folder = kept or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        yield folder


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the resident memory of the command and its workers together."""
    cpu: float
    """Seconds, of the same."""
    output: str


def run(*command, watch_memory=False, environment=None):
    start, peak, before = time.perf_counter(), 0, _cpu_of_children()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(list(map(str, command)), stdout=output, stderr=errors, env=environment)
        while watch_memory and process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.1)
        process.communicate()
        seconds = time.perf_counter() - start
        if process.returncode:
            errors.seek(0)
            raise click.ClickException(f"{command} failed: {errors.read()[-2000:]}")
        output.seek(0)
        return Run(seconds, peak / 1e6, _cpu_of_children() - before, output.read())


def _cpu_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def in_turn(first, second, repeats=7):
    """The median seconds of two commands, run alternately."""
    pairs = [(run(*first).seconds, run(*second).seconds) for _ in range(repeats + 1)][1:]
    return tuple(map(statistics.median, zip(*pairs, strict=True)))


def median_seconds(call, repeats=5):
    """After one call that is not counted."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def comparison(name, ours, other, goal):
    return name, f"{ours:.4g}", f"{other:.4g}", f"{ours / other:.3g}", goal


def write_frames(path, crystals):
    """Ordered crystals, by id, as extxyz."""
    with path.open("w") as file:
        for key, crystal in crystals:
            lattice = " ".join(f"{x:.6f}" for x in crystal.lattice.flat)
            print(f'{len(crystal)}\nLattice="{lattice}" Properties=species:S:1:pos:R:3 id={key}', file=file)
            for column, (x, y, z) in zip(
                crystal.occupancies.argmax(axis=1), crystal.positions @ crystal.lattice, strict=True
            ):
                print(f"{crystal.elements[column]} {x:.6f} {y:.6f} {z:.6f}", file=file)
    return path
