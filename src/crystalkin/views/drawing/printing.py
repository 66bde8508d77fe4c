"""Figures through matplotlib: the style that they share, and a scene as PDF or PNG."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib import patches
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.text import Text as Lettering
from matplotlib.transforms import Affine2D

from crystalkin import SIGNATURE
from crystalkin.views.drawing.scene import Box, Line, Polygon, Scene, Shape, Text

_DPI = 300
_LONGEST_SIDE = 8000  # Pixels.
_STYLE = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "mathtext.fontset": "stix",
    "text.parse_math": False,  # A `$` in a user's text is a dollar sign.
    "text.hinting": "none",
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.hashsalt": "crystalkin",
    "hatch.linewidth": 0.5,
    "path.snap": False,
}
_METADATA: dict[str, dict[str, str | None]] = {
    "pdf": {"CreationDate": None, "Creator": SIGNATURE},
    "svg": {"Date": None, "Creator": SIGNATURE},
    "png": {"Software": SIGNATURE},
}


@contextmanager
def journal_style() -> Iterator[None]:
    """The same figure whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def figure_bytes(figure: Figure, format: str) -> bytes:
    """Call it inside `journal_style`."""
    buffer = io.BytesIO()
    dpi = min(_DPI, _LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(buffer, format=format, dpi=dpi, metadata=_METADATA[format])
    return buffer.getvalue()


def scene_figure(scene: Scene) -> Figure:
    """Call it inside `journal_style`."""
    figure = Figure((scene.width / 72, scene.height / 72))
    from_points = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
    for group in scene.groups:
        for shape in group.shapes:
            figure.add_artist(_artist(shape)).set(transform=from_points, zorder=1)
    return figure


def _artist(shape: Shape) -> Artist:
    match shape:
        case Box(x, y, width, height, fill, stroke, weight, radius, dashed):
            return patches.FancyBboxPatch(
                (x, y),
                width,
                height,
                boxstyle=patches.BoxStyle("round", pad=0, rounding_size=radius),
                facecolor=fill or "none",
                edgecolor=stroke or "none",
                linewidth=weight,
                linestyle=(0, (3 / weight, 2 / weight)) if dashed else "solid",
            )
        case Text(x, y, text, size, _, italic, colour, upright):
            style = "italic" if italic else "normal"
            turn = 0 if upright else 90
            return Lettering(
                x, y, text, color=colour, size=size, style=style, rotation=turn, rotation_mode="anchor"
            )
        case Line(points, colour, weight):
            vertices, codes = [points[0]], [Path.MOVETO]
            for step in shape.steps():
                vertices += step
                codes += [Path.LINETO] if len(step) == 1 else [Path.CURVE3] * 2
            return patches.PathPatch(Path(vertices, codes), fill=False, edgecolor=colour, linewidth=weight)
        case Polygon(points, fill):
            return patches.Polygon(points, facecolor=fill, edgecolor="none")
