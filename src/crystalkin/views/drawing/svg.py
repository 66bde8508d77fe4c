"""A scene as SVG, with text as text. It has no style sheet or script, so any page may hold it."""

from collections.abc import Iterable
from html import escape

from crystalkin import SIGNATURE
from crystalkin.views.captions import printable
from crystalkin.views.drawing.scene import WHITE, Box, Group, Line, Point, Polygon, Scene, Shape, Text

_FONTS = "STIXGeneral, 'Times New Roman', Times, 'Liberation Serif', serif"
_REACH = 18


def to_svg(scene: Scene) -> str:
    width, height = _number(scene.width), _number(scene.height)
    first_link = next((n for n, group in enumerate(scene.groups) if group.link), 0)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" '
            f'viewBox="0 0 {width} {height}" font-family="{_FONTS}" aria-label="{_text(scene.title)}">',
            f"<!-- {SIGNATURE} -->",
            _shape(Box(0, 0, scene.width, scene.height, WHITE)),
            *map(_group, scene.groups[:first_link]),
            *(_reach(group) for group in scene.groups if group.link and group.kind == "step"),
            *map(_group, scene.groups[first_link:]),
            "</svg>\n",
        ]
    )


def _reach(group: Group) -> str:
    """An unseen band along a link's lines, wide enough for a finger. All lie under the links themselves,
    so that no band takes a click on another arrow."""
    lines = (
        shape._replace(colour="transparent", weight=_REACH)
        for shape in group.shapes
        if isinstance(shape, Line)
    )
    link = f'href="{_text(group.link or "")}" class="reach" tabindex="-1" aria-hidden="true"'
    return f"<a {link}>{''.join(map(_shape, lines))}</a>"


def _group(group: Group) -> str:
    title = "<title>" + "\n".join(map(_text, group.title.split("\n"))) + "</title>" if group.title else ""
    drawn = f'<g class="{group.kind}">{title}{"".join(map(_shape, group.shapes))}</g>'
    return f'<a href="{_text(group.link)}">{drawn}</a>' if group.link else drawn


def _shape(shape: Shape) -> str:
    match shape:
        case Box(x, y, width, height, fill, stroke, weight, radius, dashed):
            outline = f' stroke="{stroke}" stroke-width="{_number(weight)}"' if stroke else ""
            dashes = ' stroke-dasharray="3 2"' if dashed else ""
            return (
                f'<rect x="{_number(x)}" y="{_number(y)}" rx="{_number(radius)}" '
                f'width="{_number(width)}" height="{_number(height)}" '
                f'fill="{fill or "none"}"{outline}{dashes}/>'
            )
        case Text(x, y, text, size, width, italic, colour, upright):
            slant = ' font-style="italic"' if italic else ""
            turn = "" if upright else f' transform="rotate(-90 {_number(x)} {_number(y)})"'
            # textLength holds the measured width, whichever font the reader has.
            return (
                f'<text x="{_number(x)}" y="{_number(y)}" font-size="{_number(size)}" fill="{colour}" '
                f'textLength="{_number(width)}" lengthAdjust="spacingAndGlyphs"{slant}{turn}>'
                f"{_text(text)}</text>"
            )
        case Line(points, colour, weight):
            steps = "".join(("L" if len(step) == 1 else "Q") + _points(step) for step in shape.steps())
            return (
                f'<path d="M{_points(points[:1])}{steps}" fill="none" stroke="{colour}" '
                f'stroke-width="{_number(weight)}"/>'
            )
        case Polygon(points, fill):
            return f'<polygon points="{_points(points)}" fill="{fill}"/>'


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)


def _number(value: float) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".")


def _text(text: str) -> str:
    return escape(printable(text))
