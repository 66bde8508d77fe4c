"""ASE's databases and trajectories. Neither route unpickles anything."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from crystalkin.crystal.errors import SourceError
from crystalkin.readers.objects import from_atoms
from crystalkin.readers.records import NoStructures, ReadOptions, Record, refused


def find_database(path: Path, options: ReadOptions) -> Iterator[Record]:
    """The file is opened read-only, which `ase.db.connect` cannot do."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            columns = {row[1] for row in database.execute("PRAGMA table_info(systems)")}
            if not {"numbers", "positions", "cell", "key_value_pairs"} <= columns:
                raise NoStructures("is not an ASE database")
            query = "SELECT id, numbers, positions, cell, key_value_pairs, energy FROM systems ORDER BY id"
            for number, *arrays, pairs, energy in database.execute(query):
                yield from_atoms(
                    _atoms(*arrays), {"energy": energy, **json.loads(pairs)}, options, f"row {number}"
                )
    except sqlite3.DatabaseError as failure:
        if failure.sqlite_errorname == "SQLITE_NOTADB":
            raise NoStructures("is not an ASE database") from None
        raise SourceError(f"is a damaged ASE database ({failure})") from None


def _atoms(numbers: bytes | None, positions: bytes | None, cell: bytes) -> Any:
    from ase import Atoms

    return Atoms(
        numbers=np.frombuffer(numbers or b"", "<i4"),
        positions=np.frombuffer(positions or b"", "<f8").reshape(-1, 3),
        cell=np.frombuffer(cell, "<f8").reshape(3, 3),
    )


def find_trajectory(path: Path, options: ReadOptions) -> Iterator[Record]:
    from ase import Atoms
    from ase.io import ulm

    with path.open("rb") as stream:
        if stream.read(8) not in (b"- of Ulm", b"AFFormat"):
            raise SourceError(
                "is not an ASE trajectory, or is one of the old pickled kind, which is unsafe to load"
            )
    with ulm.open(path) as frames:
        for index in range(len(frames)):
            frame = frames[index]
            # Frames repeat the first one's elements unless they list their own.
            numbers = (frame if "numbers" in frame else frames[0]).numbers
            atoms = Atoms(
                numbers=numbers,
                positions=frame.positions,
                cell=frame.cell,
                info=frame.get("info"),
            )
            shares = (atoms.info.get("occupancy") or {}).values()
            if any(x != 1 for share in shares for x in share.values()):
                yield refused(
                    "has partial occupancies, which a trajectory does not tie to sites", f"frame {index + 1}"
                )
                continue
            results = frame.calculator.asdict() if "calculator" in frame else {}
            keys = {key: results[key] for key in ("energy", "free_energy", "magmom") if key in results}
            yield from_atoms(atoms, keys | atoms.info, options, f"frame {index + 1}")
