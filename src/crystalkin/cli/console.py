"""Messages, progress and refusals, on standard error."""

import os
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from crystalkin.schema.rows import IngestReport, LabelRow, UniqueRow

R = TypeVar("R", bound="LabelRow | UniqueRow")

_TERMINAL_INTERVAL = 0.2
_LOG_INTERVAL = 10.0
_REFUSALS_LISTED = 20
_CLEAR_LINE = "\r\x1b[K"


def printable(text: str) -> str:
    """Spells out control characters, so that text from a file cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def say(message: str) -> None:
    progress.clear()
    click.echo(printable(message), err=True)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


class _Progress:
    """One line that a terminal rewrites in place, and that a log gets now and then."""

    def __init__(self) -> None:
        self._stage = ""
        self._written = 0.0
        self._clocks: dict[str, tuple[float, deque[tuple[float, int]]]] = {}
        """For each stage, when it began and its recent counts. Linking goes on after each crowded system."""
        self._showing = False

    def __call__(self, stage: str, done: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            if stage == "upgrading":
                say("The database is of an earlier release. It is labelled and linked anew, this once.")
            self._stage, self._written = stage, self._written or now
            if stage not in self._clocks or done <= 1 or done < self._clocks[stage][1][-1][1]:
                self._clocks[stage] = now, deque([(now, done)])
        started, recent = self._clocks[stage]
        terminal = os.isatty(2)
        if now - self._written < (_TERMINAL_INTERVAL if terminal else _LOG_INTERVAL):
            return
        self._written, self._showing = now, terminal
        spent, total = now - started, getattr(done, "total", None)
        total = total if total and done <= total else None
        title = stage[0].upper() + stage[1:]
        line = f"{title}: {done:,}{f' of {total:,}' if total else ''} done in {_duration(spent)}"
        # The rate is that of the later half of the time: a resumed ingest starts with a burst.
        recent.append((now, done))
        while recent[1][0] < now - spent / 2:
            recent.popleft()
        then, before = recent[0]
        if total and before < done < total:
            line += f", about {_duration((now - then) * (total - done) / (done - before))} left"
        click.echo(_CLEAR_LINE + line if terminal else line, err=True, nl=not terminal)

    def of(self, stage: str, rows: Iterable[R]) -> Iterator[R]:
        for done, row in enumerate(rows, start=1):
            self(stage, done)
            yield row

    def clear(self) -> None:
        if self._showing:
            self._showing = False
            click.echo(_CLEAR_LINE, err=True, nl=False)


progress = _Progress()


class Refusals:
    """Lists and counts refused structures, and sets the exit status."""

    def __init__(self, strict: bool, *, in_rows: bool = False) -> None:
        """Where the errors are in the rows too, only the first are listed here."""
        self.refused = 0
        self.total = 0
        self.unlinked = 0
        self._strict = strict
        self._references_refused = 0
        self._in_rows = in_rows

    def note(self, row: "LabelRow | UniqueRow") -> None:
        self.refused += 1
        if not self._in_rows or self.refused <= _REFUSALS_LISTED:
            say(f"Refused: {row.error}")

    def note_reference(self, report: "IngestReport") -> None:
        """For a source that was ingested on the way. Its refusals are no part of the total.

        Those of a named source, which knows its kind, are not the user's to mend, and are only counted.
        """
        if report.kind == "unspecified":
            note_faults(report, Refusals(self._strict))
            self._references_refused += len(report.refused)
        else:
            note_excluded(report)
        stored = count(report.added + report.replaced + report.unchanged, "reference")
        if report.added or report.replaced or report.removed:
            say(f"Read {stored} into the dataset {report.dataset}; {len(report.refused):,} refused.")

    def watch(self, rows: Iterable[R]) -> Iterator[R]:
        for row in rows:
            self.total += 1
            if row.error:
                self.note(row)
            yield row

    def finish(self) -> None:
        sys.stdout.flush()
        if self.refused:
            say(f"{self.refused:,} of {count(self.total, 'structure')} refused.")
        if (
            self._strict and self.refused + self._references_refused + self.unlinked
        ) or 0 < self.total <= self.refused:
            raise click.exceptions.Exit(1)


def note_passed_over(files: int) -> None:
    if files:
        say(f"Passed over {count(files, 'file')} with no structure.")


def note_faults(report: "IngestReport", refusals: Refusals) -> None:
    for row in report.refused:
        refusals.note(row)
    for cause in report.unlinked:
        say(f"Not linked: {cause}. The next ingest tries again.")
    refusals.unlinked += len(report.unlinked)
    note_passed_over(report.passed_over - sum(report.excluded.values()))
    note_excluded(report)


def note_excluded(report: "IngestReport") -> None:
    if report.excluded:
        counts = ", ".join(f"{number:,} {reason}" for reason, number in report.excluded.items())
        hint = " Theoretical entries go into a dataset of --kind computed." * (
            "theoretical" in report.excluded
        )
        say(f"Passed over as no references: {counts.replace('_', ' ')}.{hint}")
