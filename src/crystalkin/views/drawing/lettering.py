"""Measure, break and typeset the text of a figure.

The face is STIX, which comes with matplotlib and has the widths of Times.
"""

import re
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from fontTools.ttLib import TTFont

from crystalkin.views.captions import printable
from crystalkin.views.drawing.scene import INK, Line, Shape, Text
from crystalkin.views.symbols import parts

ELLIPSIS = "…"

_UNKNOWN_WIDTH = 1.15  # Of the font size. No fallback font's character is wider.
_BREAKS = [re.compile(f"(?<={re.escape(mark)})") for mark in "_,+"]


@cache
def _widths(italic: bool) -> dict[int, float]:
    # Found without importing matplotlib, which takes longer than drawing a tree does.
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    name = "STIXGeneralItalic.ttf" if italic else "STIXGeneral.ttf"
    with TTFont(Path(spec.origin).with_name("mpl-data") / "fonts" / "ttf" / name) as font:
        metrics, em = font["hmtx"], font["head"].unitsPerEm
        return {code: metrics[glyph][0] / em for code, glyph in font.getBestCmap().items()}


@lru_cache(maxsize=4096)
def width_of(text: str, size: float, italic: bool = False) -> float:
    widths = _widths(italic)
    return size * sum(widths.get(ord(character), _UNKNOWN_WIDTH) for character in text)


def write(
    x: float, y: float, text: str, size: float, *, align: float = 0, italic: bool = False, colour: str = INK
) -> Text:
    """`align` is the share of the text that lies left of x."""
    width = width_of(text, size, italic)
    return Text(x - align * width, y, text, size, width, italic, colour)


def shorten(text: str, size: float, width: float) -> str:
    """Cut from the middle, since ids and file names often differ only at one end."""
    text = " ".join(printable(text).split())
    keep = min(len(text), int(width))
    short = text if keep == len(text) else ELLIPSIS * keep
    while keep > 1 and width_of(short, size) > width:
        keep -= 1
        short = text[: keep // 2] + ELLIPSIS + text[len(text) - (keep + 1) // 2 :]
    return short


def break_label(label: str, size: float, width: float, most: int) -> list[str]:
    """Break between fields, and inside one only if it is too wide. It is cut after `most` lines."""
    pieces = [label]
    for mark in _BREAKS:
        pieces = [
            p for each in pieces for p in (mark.split(each) if width_of(each, size) > width else [each])
        ]
    lines = [""]
    for piece in filter(None, pieces):
        if lines[-1] and width_of(lines[-1] + piece, size) > width:
            if len(lines) == most:
                lines[-1] += ELLIPSIS
                break
            lines.append("")
        lines[-1] += piece
    return lines


def typeset_group(
    x: float, y: float, number: int, size: float, colour: str = INK
) -> tuple[list[Shape], float]:
    """A space-group symbol that starts at x, and where it ends."""
    shapes: list[Shape] = []
    for role, text in parts(number):
        if role == "screw":
            run = write(x, y + 0.2 * size, text, 0.7 * size, colour=colour)
        else:
            run = write(x, y, text, size, italic=role == "letter", colour=colour)
        shapes.append(run)
        if role == "bar":
            top = y - 0.8 * size
            shapes.append(
                Line(((x + 0.03 * size, top), (x + run.width - 0.03 * size, top)), colour, size / 20)
            )
        x += run.width + (0.08 if role == "letter" else 0.02) * size  # An italic letter leans into the next.
    return shapes, x


def typeset_formula(x: float, y: float, formula: str, size: float) -> tuple[list[Shape], float]:
    """A formula that starts at x, with its amounts as subscripts, and where it ends."""
    shapes: list[Shape] = []
    for number, text in enumerate(re.split(r"([\d.]+)", formula)):
        if text:
            run = write(x, y + 0.17 * size, text, 0.75 * size) if number % 2 else write(x, y, text, size)
            shapes.append(run)
            x += run.width
    return shapes, x


def formula_mathtext(formula: str) -> str:
    """With its amounts as subscripts, for matplotlib."""
    return re.sub(r"[\d.]+", r"$_{\g<0>}$", formula)
