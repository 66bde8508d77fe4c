"""Formats that ASE reads: the output of VASP, pw.x, CASTEP and FHI-aims."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import ase.io
from ase.io import aims

from crystalkin.crystal.errors import StructureError
from crystalkin.readers import dictionaries, limits
from crystalkin.readers.objects import from_atoms
from crystalkin.readers.records import Entry, ReadOptions, Record
from crystalkin.readers.streams import decoded

UNFINISHED = "the run did not finish: this is its last complete step"
_TAIL = 2**16


@contextmanager
def reading(what: str) -> Iterator[None]:
    """ASE's readers warn, and fail with whatever error the missing line happens to cause."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except StructureError:
        raise
    except Exception as failure:
        cause = " ".join(str(failure).split())[:200] or type(failure).__name__
        raise StructureError(f"is cut off, or is not {what} with a structure ({cause})") from None


def last_frame(text: IO[str], format: str, what: str, **keywords: Any) -> Any:
    with reading(what):
        if format == "aims-output":  # For this one, ase.io.read takes only a file's name.
            return aims.read_aims_output(text, **keywords)
        return ase.io.read(text, index=-1, format=format, parallel=False, **keywords)


def entry_of(atoms: Any) -> Entry:
    record = from_atoms(atoms, {}, ReadOptions())
    return replace(record.parse(record.content), properties=record.properties)


def _find_final(
    path: Path, options: ReadOptions, format: str, what: str, ending: bytes, **keywords: Any
) -> Iterator[Record]:
    """A run's last structure. A log can be too long to send to a worker, so it is read here."""
    size = path.stat().st_size
    if size > limits.LOG_BYTES:
        raise StructureError(f"is over the limit of {limits.LOG_BYTES >> 20} MiB; give the final structure")
    with path.open("rb") as stream:
        stream.seek(max(0, size - _TAIL))
        finished = ending in stream.read()
    with decoded(path.open("rb")) as text:
        record = from_atoms(last_frame(text, format, what, **keywords), {}, options)
    yield record if finished or record.parse is not dictionaries.parse else unfinished(record)


def unfinished(record: Record) -> Record:
    return replace(record, parse=_parse_unfinished)


def _parse_unfinished(content: Any) -> Entry:
    entry = dictionaries.parse(content)
    return replace(entry, repairs=(UNFINISHED, *entry.repairs))


find_outcar = partial(_find_final, format="vasp-out", what="an OUTCAR", ending=b"General timing")
find_espresso_output = partial(_find_final, format="espresso-out", what="pw.x output", ending=b"JOB DONE")
find_castep_output = partial(_find_final, format="castep-castep", what="CASTEP output", ending=b"Total time")
find_aims_output = partial(
    _find_final,
    format="aims-output",
    what="FHI-aims output",
    ending=b"Have a nice day",
    non_convergence_ok=True,
)
