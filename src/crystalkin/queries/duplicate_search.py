"""Find each structure's first earlier duplicate, in a stream of any length.

Structures wait in a temporary file. Only those that share a formula with another are compared.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from crystalkin.crystal.errors import StructureError
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.ingest.progress import Done, Progress
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.duplicates import Candidate, DuplicateIndex, formula_key
from crystalkin.parallel.workers import TIME_LIMIT, Workers

_LEAST_BLOCK = 200
_MOST_BLOCKS = 16
"""A large group is answered in blocks, on several cores. Each block is sent all that stands before it."""


class Sample(NamedTuple):
    """A structure as the search takes it."""

    system: str
    key: str
    data: bytes
    labelled: bool
    """Whether `data` is that of a `Labelled`, or of a `Crystal` as read."""

    @classmethod
    def of(cls, structure: Crystal | Labelled) -> "Sample":
        if isinstance(structure, Crystal):
            return cls(structure.chemical_system, formula_key(structure), structure.to_bytes(), False)
        return cls(structure.system, formula_key(structure.crystal), structure.to_bytes(parents=False), True)


class Repeat(NamedTuple):
    """A structure that is not known to be the first of its kind. Structures go by their numbers."""

    number: int
    first: int | None = None
    among_marked: bool = False
    """It is marked, and so is one of its earlier duplicates."""
    error: str | None = None
    """Why the search failed."""


class _Block(NamedTuple):
    """Structures that may be duplicates of each other, of which those from `start` on need an answer."""

    numbers: list[int]
    keys: list[str]
    marks: list[bool]
    data: list[bytes]
    labelled: list[bool]
    invariants: list[bytes]
    start: int


class DuplicateSearch:
    def __init__(self, workers: Workers, settings: Settings, progress: Progress, exact: bool = False) -> None:
        self._workers, self._settings, self._progress, self._exact = workers, settings, progress, exact
        self._added = self._answered = 0
        self._table = sqlite3.connect("", check_same_thread=False)
        self._table.execute(
            "CREATE TABLE samples (number INTEGER PRIMARY KEY, system, key, data, labelled, mark, invariant)"
        )
        self._table.execute("CREATE INDEX systems ON samples (system, key)")

    def close(self) -> None:
        self._table.close()

    def add(self, sample: Sample, *, marked: bool = False) -> int:
        """Gives the structure's number. They count from 0."""
        self._table.execute(
            "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, NULL)", (self._added, *sample, marked)
        )
        self._added += 1
        return self._added - 1

    def forget(self, numbers: Iterable[int]) -> None:
        self._table.executemany("DELETE FROM samples WHERE number = ?", zip(numbers))

    def repeats(self) -> Iterator[Repeat]:
        """Of the structures added since the last call, in no order."""
        start, self._answered = self._answered, self._added
        groups = [group for group in self._groups(start) if len(group) > 1 and group[-1] >= start]
        failed = self._prepare(groups)
        yield from (Repeat(number, error=cause) for number, cause in failed.items() if number >= start)
        groups = [[number for number in group if number not in failed] for group in groups]
        size = _block_size(max(map(len, groups), default=0))
        answers = self._workers.map(
            partial(_answer, settings=self._settings, exact=self._exact),
            (block for group in groups for block in self._blocks(group, start)),
            _unanswered,
            seconds=TIME_LIMIT * size / 10,
            chunk=32 if size == _LEAST_BLOCK else 1,
        )
        done = 0
        for count, repeats in answers:
            self._progress("comparing", done := done + count)
            yield from repeats

    def _groups(self, start: int) -> Iterator[list[int]]:
        """Those of one formula, or all of a chemical system in which some have no key."""
        rows = self._table.execute(
            "SELECT system, key, number FROM samples "
            "WHERE system IN (SELECT system FROM samples WHERE number >= ?) ORDER BY system, key, number",
            (start,),
        )
        for _, system in groupby(rows, lambda row: row[0]):
            groups = {key: [row[2] for row in group] for key, group in groupby(system, lambda row: row[1])}
            if "" in groups:
                yield sorted(number for group in groups.values() for number in group)
            else:
                yield from groups.values()

    def _prepare(self, groups: list[list[int]]) -> dict[int, str]:
        """Give each structure its invariant. Returns the causes of those that failed."""
        waiting = [n for group in groups for n in group if self._row(n, "invariant IS NULL")[0]]
        work = partial(_invariant, settings=self._settings)
        results: Iterator[bytes | str] = self._workers.map(
            work, (self._row(n, "data, labelled") for n in waiting), lambda _, cause: cause
        )
        failed = {}
        for done, (number, result) in enumerate(zip(waiting, results, strict=True), start=1):
            self._progress("measuring", Done(done, len(waiting)))
            if isinstance(result, str):
                failed[number] = result
            else:
                self._table.execute("UPDATE samples SET invariant = ? WHERE number = ?", (result, number))
        return failed

    def _blocks(self, group: list[int], start: int) -> Iterator[_Block]:
        rows = [self._row(number, "number, key, mark, data, labelled, invariant") for number in group]
        size = _block_size(len(group))
        for first in range(max(sum(number < start for number in group), 1), len(group), size):
            numbers, keys, marks, data, labelled, invariants = map(
                list, zip(*rows[: first + size], strict=True)
            )
            yield _Block(numbers, keys, marks, data, labelled, invariants, first)

    def _row(self, number: int, columns: str) -> tuple[Any, ...]:
        return self._table.execute(f"SELECT {columns} FROM samples WHERE number = ?", (number,)).fetchone()


def _block_size(group: int) -> int:
    return max(_LEAST_BLOCK, math.ceil(group / _MOST_BLOCKS))


def _candidate(data: bytes, labelled: bool, settings: Settings) -> Candidate:
    return Candidate(Labelled.from_bytes(data, settings) if labelled else Crystal.from_bytes(data), settings)


def _invariant(row: tuple[Any, ...], settings: Settings) -> bytes:
    data, labelled = row
    return _candidate(data, labelled, settings).shape.invariant.tobytes()


def _answer(block: _Block, settings: Settings, exact: bool) -> tuple[int, list[Repeat]]:
    def structure(place: int) -> Candidate:
        return _candidate(block.data[place], block.labelled[place], settings)

    index = DuplicateIndex(structure, block.keys, list(map(np.frombuffer, block.invariants)), settings)
    repeats = []
    for place in range(block.start, len(block.data)):
        number, marked = block.numbers[place], block.marks[place]
        is_duplicate, candidates = partial(index.is_duplicate, place, exact=exact), index.candidates(place)
        try:
            if (first := next(filter(is_duplicate, candidates), None)) is not None:
                others = (each for each in candidates if block.marks[each])
                among_marked = marked and (block.marks[first] or any(map(is_duplicate, others)))
                repeats.append(Repeat(number, block.numbers[first], bool(among_marked)))
        except StructureError as error:
            repeats.append(Repeat(number, error=str(error)))
    return len(block.data) - block.start, repeats


def _unanswered(block: _Block, cause: str) -> tuple[int, list[Repeat]]:
    numbers = block.numbers[block.start :]
    return len(numbers), [Repeat(number, error=cause) for number in numbers]
