"""How the arrows cross the gap between two rows: down, along a track of their parent's own, and down."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

_CLEARANCE = 3.0
"""Points between the lines of different parents."""


class Landing(NamedTuple):
    """Where a parent's line may enter the row below: at a child, or at its own trunk."""

    parent: str
    child: str | None
    wanted: float
    lowest: float
    highest: float


class Crossing(NamedTuple):
    ends: dict[tuple[str, str | None], float]
    """The x of each (parent, child)."""
    tracks: dict[str, int]
    """Each parent's, from 0 at the top."""


def cross_gap(starts: Mapping[str, float], landings: Sequence[Landing]) -> Crossing:
    """`starts` has the x at which each parent's line leaves the row above."""
    ends = {(each.parent, each.child): _land(each, starts) for each in landings}
    pins: dict[str, list[float]] = {}
    for (parent, _), x in ends.items():
        pins.setdefault(parent, []).append(x)
    spans = {parent: (min(starts[parent], *xs), max(starts[parent], *xs)) for parent, xs in pins.items()}

    def crossings(upper: str, lower: str) -> int:
        return _within(pins[upper], spans[lower]) + _within([starts[lower]], spans[upper])

    tracks = {parent: 0 for parent, (left, right) in spans.items() if left == right}
    waiting = [parent for parent in spans if parent not in tracks]
    gain = {(a, b): crossings(b, a) - crossings(a, b) for a in waiting for b in waiting}
    laid: list[str] = []
    while waiting:
        parent = max(waiting, key=lambda a: sum(min(gain[a, b], 0) for b in waiting))
        left, right = spans[parent]
        above = (other for other in laid if spans[other][0] - 12 < right and left < spans[other][1] + 12)
        tracks[parent] = max((tracks[other] + 1 for other in above), default=0)
        waiting.remove(parent)
        laid.append(parent)
    return Crossing(ends, tracks)


def _land(landing: Landing, starts: Mapping[str, float]) -> float:
    """Straight down if possible, and never in line with another parent, where the two would look joined."""
    own = starts[landing.parent]
    if landing.lowest <= own <= landing.highest:
        return own
    others = [x for parent, x in starts.items() if parent != landing.parent]
    choices = [landing.wanted, *(x + side * 1.01 * _CLEARANCE for x in others for side in (-1, 1))]
    choices = [min(max(x, landing.lowest), landing.highest) for x in choices]
    return max(
        choices,
        key=lambda x: (min([_CLEARANCE, *(abs(x - other) for other in others)]), -abs(x - landing.wanted)),
    )


def _within(xs: Iterable[float], span: tuple[float, float]) -> int:
    return sum(span[0] < x < span[1] for x in xs)
