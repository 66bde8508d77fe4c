"""A measured powder pattern, as diffractometers export it in text."""

import math
import re
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crystalkin.crystal.errors import SourceError
from crystalkin.crystal.lattice import Floats

MOST_BYTES = 32 * 2**20
FEWEST_POINTS = 20

_FORMS = "give two columns, 2θ in degrees and counts, or a line of start, step and end followed by the counts"


class MeasuredPattern(NamedTuple):
    name: str
    two_theta: Floats
    """Degrees, rising."""
    counts: Floats


def read_pattern(path: str | PathLike[str]) -> MeasuredPattern:
    """A line that starts with no number is a heading or comment. Columns after the second are ignored."""
    file = Path(path).expanduser()
    try:
        with file.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise SourceError(f"{path} cannot be read: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise SourceError(
            f"{path} is over {MOST_BYTES // 2**20} MiB, which is too large for a powder pattern"
        )
    rows = list(filter(None, map(_leading_numbers, data.decode("utf-8-sig", "replace").splitlines())))
    angles, counts = _stepped(rows, path) or _columns(rows)
    if len(angles) < FEWEST_POINTS:
        raise SourceError(f"{path} holds no powder pattern of at least {FEWEST_POINTS} points; {_FORMS}")
    steps = np.diff(angles)
    if not ((steps > 0).all() or (steps < 0).all()) or min(angles) < -5 or max(angles) > 180:
        raise SourceError(f"{path}: the angles are not those of one scan in 2θ; {_FORMS}")
    order = np.argsort(angles)
    return MeasuredPattern(file.name, np.array(angles)[order], np.array(counts)[order])


def _leading_numbers(line: str) -> list[float]:
    """A comma inside a field is a decimal mark if something else parts the fields, as in `10,02;133`."""
    fields = re.split(r",?[;\s]+,?\s*", line.replace('"', "").strip())
    fields = fields[0].split(",") if len(fields) == 1 else [field.replace(",", ".") for field in fields]
    numbers = []
    for field in fields:
        try:
            number = float(field)
        except ValueError:
            break
        if not math.isfinite(number):
            break
        numbers.append(number)
    return numbers


def _stepped(rows: list[list[float]], path: object) -> tuple[list[float], list[float]] | None:
    """A first line of start, step and perhaps end, and then counts alone, any number to a line."""
    if len(rows) < 2 or len(rows[0]) < 2:
        return None
    (start, step, *end), counts = rows[0][:3], [count for row in rows[1:] for count in row]
    if not 0 < step < 1:
        return None
    expected = (end[0] - start) / step + 1 if end else len(counts)
    if max(map(len, rows[1:])) > 1 and not (end and abs(expected - len(counts)) < 1.5):
        return None
    if abs(expected - len(counts)) >= 1.5:
        raise SourceError(
            f"{path}: {start:g}° to {end[0]:g}° in steps of {step:g}° makes {expected:,.0f} points, "
            f"and the file has {len(counts):,}"
        )
    return [start + n * step for n in range(len(counts))], counts


def _columns(rows: list[list[float]]) -> tuple[list[float], list[float]]:
    pairs = [row for row in rows if len(row) > 1]
    return [row[0] for row in pairs], [row[1] for row in pairs]
