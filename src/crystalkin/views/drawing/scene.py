"""A drawing as plain shapes, which `svg` and `printing` turn into files.

Lengths are in points, and y grows downwards.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

Point = tuple[float, float]

INK = "#1a1a1a"
MUTED = "#565b61"
WHITE = "#ffffff"


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str | None = None
    stroke: str | None = None
    weight: float = 0.7
    radius: float = 0
    dashed: bool = False


class Text(NamedTuple):
    """One run of one style. It starts at x, on the baseline y."""

    x: float
    y: float
    text: str
    size: float
    width: float
    italic: bool = False
    colour: str = INK
    upright: bool = True
    """If not, it reads from bottom to top."""


class Line(NamedTuple):
    points: tuple[Point, ...]
    colour: str = INK
    weight: float = 0.7

    def steps(self, radius: float = 4) -> Iterator[tuple[Point, ...]]:
        """From the first point on: (end,) for a straight part, and (corner, end) for a rounded corner."""
        for before, corner, after in zip(self.points, self.points[1:], self.points[2:], strict=False):
            yield (_towards(corner, before, radius),)
            yield corner, _towards(corner, after, radius)
        yield (self.points[-1],)


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    fill: str = INK


Shape = Box | Text | Line | Polygon


@dataclass(frozen=True)
class Group:
    """The shapes of one thing, such as a phase."""

    kind: str
    shapes: list[Shape]
    title: str = ""
    """The whole text, shown on hovering, where the shapes may shorten it."""
    link: str | None = None


@dataclass(frozen=True)
class Scene:
    width: float
    height: float
    title: str
    groups: list[Group]


def arrow_head(x: float, y: float, colour: str, down: bool = True) -> Polygon:
    """With its tip at (x, y)."""
    base = y - 5.5 if down else y + 5.5
    return Polygon(((x, y), (x - 2.2, base), (x + 2.2, base)), colour)


def _towards(start: Point, end: Point, distance: float) -> Point:
    dx, dy = end[0] - start[0], end[1] - start[1]
    share = min(distance / (abs(dx) + abs(dy) or 1), 0.5)
    return start[0] + share * dx, start[1] + share * dy
