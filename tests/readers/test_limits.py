"""Each limit is met in a process with capped memory and processor time, which it must survive."""

import gzip
import io
import itertools
import json
import os
import subprocess
import sys
import zipfile

import pyarrow
import pytest
from pyarrow import parquet

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.settings import DEFAULT_SETTINGS
from crystalkin.labels.labelling import label_crystal
from crystalkin.readers import read_one
from tests.readers.samples import POSCAR, ROCK_SALT, cif, operations, write

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from crystalkin.crystal.errors import SourceError
from crystalkin.readers import scan
try:
    for record in scan(sys.argv[1]):
        entry = record.read()
        print(entry.error or f"read {len(entry.crystal)} sites")
except SourceError as failure:
    print(failure)
"""
MIB = 2**20


def grid(counts, spacing=2.5):
    points = list(itertools.product(*map(range, counts)))
    cell = "\n".join(" ".join(str(counts[i] * (i == j)) for j in range(3)) for i in range(3))
    return f"grid\n{spacing}\n{cell}\nPo\n{len(points)}\nCartesian\n" + "".join(
        f"{x} {y} {z}\n" for x, y, z in points
    )


def alloy(count):
    return cif("|".join(f"{symbol}1 0 0 0 {1 / count}" for symbol in SYMBOLS[20 : 20 + count]))


def zipped(name, content, depth=1):
    for _ in range(depth):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
        name, content = "inner.zip", buffer.getvalue()
    return content


def parquet_of(cell):
    buffer = io.BytesIO()
    parquet.write_table(pyarrow.table({"cif": [cell]}), buffer, compression="zstd")
    return buffer.getvalue()


def general(count):
    return "|".join(f"C{i} {0.011 + i * 1e-5} 0.073 0.137 1" for i in range(count))


CASES = {
    "most.vasp": (lambda: grid((25, 25, 32)), "read 20000 sites"),
    "more.vasp": (lambda: grid((25, 25, 33)), "the limit is 20,000"),
    "claimed.vasp": (lambda: POSCAR.replace("1 1\nD", "1 9999999999\nD"), "the limit is 20,000"),
    "claimed.xyz": (lambda: '9999999999\nLattice="4 0 0 0 4 0 0 0 4"\nH 0 0 0\n', "the limit is 20,000"),
    "crowded.vasp": (lambda: grid((25, 25, 32)).replace("Cartesian", "Direct"), "overlapping atoms"),
    "expanded.cif": (lambda: cif(general(5000), "Fm-3m", "900 900 900 90 90 90"), "the limit is 20,000"),
    "images.cif": (lambda: cif(general(6000), "Fm-3m"), "limit of 1,000,000"),
    "operations.cif": (
        lambda: cif(general(1), None, extra=operations(*["x,y,z"] * 2000)),
        "the limit is 1,536",
    ),
    "endless.cif": (
        lambda: cif(general(1), None, extra=operations("x+0.0001,y,z")),
        "do not form a space group",
    ),
    "thirty.cif": (lambda: alloy(30), "read 1 sites"),
    "elements.cif": (lambda: alloy(31), "the limit is 30"),
    "long.cif": (lambda: cif(general(1), cell="3 3 1999 90 90 90"), "read 1 sites"),
    "longer.cif": (lambda: cif(general(1), cell="3 3 1e9 90 90 90"), "the limit is 2,000"),
    "flat.cif": (lambda: cif(general(1), cell="1000 1000 3 90 90 0.001"), "the limit is 1 Å"),
    "line.cif": (lambda: b"x" * 65 * MIB, "limit of 64 MiB"),
    "lines.cif": (lambda: b"data_x\n" + b"\n" * 10 * MIB, "limit of 64 MiB"),
    "value.json": (lambda: b'["' + b"x" * 140 * MIB, "limit of 64 MiB"),
    "deep.json": (lambda: "[" * 100_000, "nested too deeply"),
    "deep.jsonl": (lambda: json.dumps({"cif": POSCAR}) + "\n" + '{"a":' * 100_000, "line 2"),
    "bomb.csv.gz": (lambda: gzip.compress((b" " * 4095 + b"\n") * 4096) * 500, "limit"),
    "bomb.zip": (lambda: zipped("a.cif", bytes(100 * MIB)), "500 times its size"),
    "bomb.xyz.gz": (lambda: gzip.compress(b"\n" * 16 * MIB) * 500, "500 times its size"),
    "bomb.parquet": (lambda: parquet_of("x" * 100 * MIB), "500 times its size"),
    "bomb.xlsx": (lambda: zipped("xl/sharedStrings.xml", bytes(100 * MIB)), "500 times its size"),
    "deep.xml": (lambda: "<modeling>" + "<a>" * 100_000, "nested too deeply"),
    "claimed.lammpstrj": (
        lambda: "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n9999999999\n",
        "limit is 20,000",
    ),
    "lines.res": (lambda: b"TITL\n" + b"\n" * 10 * MIB, "limit of 64 MiB"),
    "three.zip": (lambda: zipped("a.cif", ROCK_SALT, 3), "read 8 sites"),
    "four.zip": (lambda: zipped("a.cif", ROCK_SALT, 4), "limit of 3"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("name", CASES)
def test_limits(tmp_path, name):
    make, expected = CASES[name]
    path = write(tmp_path, name, make())
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", CAPPED, path], text=True, env=environment)
    path.unlink()
    assert expected in output


@pytest.mark.parametrize(
    ("text", "label"),
    [(grid((10, 10, 20), 3.35), "a_221_Po"), (alloy(10), "a_221_{Co+Cr+Cu+Fe+Mn+Ni+Sc+Ti+V+Zn}")],
    ids=["2,000 atoms", "10 elements"],
)
def test_large_structures_within_the_limits_are_labelled(text, label):
    assert str(label_crystal(read_one(text).crystal, DEFAULT_SETTINGS).label) == label
