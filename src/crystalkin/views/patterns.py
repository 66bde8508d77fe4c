"""The powder patterns of a child and its parent as a figure, with a measured pattern over both."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crystalkin.labels.label import Label
from crystalkin.powder.observation import above_background
from crystalkin.powder.reflections import MAX_TWO_THETA
from crystalkin.readers.powder_pattern import MeasuredPattern, read_pattern
from crystalkin.schema.diffraction_rows import Diffraction, Reflection
from crystalkin.views.drawing.lettering import formula_mathtext, shorten
from crystalkin.views.drawing.printing import figure_bytes, journal_style
from crystalkin.views.drawing.saving import Destination, figure_format, write_file
from crystalkin.views.drawing.scene import MUTED
from crystalkin.views.symbols import symbol_mathtext

_SHARED: dict[str, Any] = {"color": "#1f3f77", "linewidth": 0.9}
_SUPERLATTICE: dict[str, Any] = {"color": "#d9480f", "linewidth": 1.1}
_MARK: dict[str, Any] = {"color": "#d9480f", "marker": "v", "markersize": 3.2, "linestyle": "none", "mew": 0}
_MEASURED: dict[str, Any] = {"color": "#8b9097", "linewidth": 0.5}
_MOST_NAMED = 6
_WEAK = 5.0  # Per cent. If no superlattice line is stronger, the intensity axis is a square root.


def save_patterns(row: Diffraction, path: Destination, measured: Destination | None = None) -> None:
    """As SVG, PDF or PNG, by the name's ending. `measured` is the file of a measured pattern."""
    pattern = None if measured is None else read_pattern(measured)
    write_file(path, patterns_bytes(row, figure_format(path), pattern))


def patterns_bytes(
    row: Diffraction, format: str, measured: MeasuredPattern | None = None, *, narrow: bool = False
) -> bytes:
    with journal_style():
        return figure_bytes(patterns_figure(row, measured, narrow=narrow), format)


def patterns_figure(
    row: Diffraction, measured: MeasuredPattern | None = None, *, narrow: bool = False
) -> Figure:
    """Call it inside `journal_style`. It is as wide as a journal's page or, if `narrow`, as one column."""
    panels = 2 if row.parent else 1
    figure = Figure((3.5 if narrow else 7.2, 0.75 + 1.6 * panels), layout="constrained")
    axes = figure.subplots(panels, sharex=True, sharey=True, squeeze=False)[:, 0]
    extra = [line for line in row.reflections if line.superlattice]
    shared = [(line.two_theta, line.child) for line in row.reflections if not line.superlattice]
    parent = [(line.two_theta, line.intensity) for line in row.parent_reflections]
    start = max(5 * ((min(row.reflections[0].two_theta, *[x for x, _ in parent[:1]], 90) - 2) // 5), 0)
    root = bool(extra) and max(line.child for line in extra) < _WEAK

    _sticks(axes[0], shared, _SHARED)
    _sticks(axes[0], [(line.two_theta, line.child) for line in extra], _SUPERLATTICE)
    _title(axes[0], "(a) Child: " if row.parent else "", row.child.formula, row.child.label, narrow)
    named = _named(extra, (MAX_TWO_THETA - start) / (22 if narrow else 48))
    for line in named:
        _name(axes[0], line)
    if row.parent:
        _sticks(axes[1], parent, _SHARED)
        kind = "Predicted parent" if row.parent.predicted else "Parent"
        _title(axes[1], f"(b) {kind}: ", row.parent.formula, row.parent.label, narrow)
    for each in axes:
        if measured:
            net = above_background(measured)
            shown = (measured.two_theta >= start) & (measured.two_theta <= MAX_TWO_THETA)
            highest = net[shown].max(initial=0) or 1
            each.plot(measured.two_theta[shown], 100 * net[shown] / highest, zorder=1, **_MEASURED)
        each.spines[["top", "right"]].set_visible(False)
        each.tick_params(labelsize=8.5)
    if root:
        axes[0].set_yscale("function", functions=(_signed_root, lambda y: y * np.abs(y)))
    axes[0].set_yticks([0, 1, 5, 20, 50, 100] if root else [0, 25, 50, 75, 100])
    axes[0].set(xlim=(start, MAX_TWO_THETA), ylim=((-0.5 if root else -4) if measured else 0, 104))
    source = "X-rays" if row.radiation == "xray" else "neutrons"
    axes[-1].set_xlabel(f"$2\\theta$ (°), {source} of $\\lambda$ = {row.wavelength:g} Å", parse_math=True)
    figure.supylabel("Intensity (%)" + ", square-root scale" * root, fontsize=9)
    _legend(axes[-1], bool(extra), measured, narrow)
    return figure


def _signed_root(y: Any) -> Any:
    return np.sign(y) * np.sqrt(np.abs(y))


def _sticks(axes: Axes, lines: Sequence[tuple[float, float]], style: dict[str, Any]) -> None:
    if lines:
        axes.vlines([x for x, _ in lines], 0, [y for _, y in lines], zorder=2, **style)


def _title(axes: Axes, start: str, formula: str, label: str, narrow: bool) -> None:
    group = symbol_mathtext(Label.parse(label).space_group)
    formula = formula_mathtext(shorten(formula, 9, 115 if narrow else 330))
    axes.set_title(f"{start}{formula}, {group}", loc="left", fontsize=9 if narrow else 10, parse_math=True)


def _named(lines: Sequence[Reflection], gap: float) -> list[Reflection]:
    """The strongest, at least `gap` degrees apart, so that their indices do not run together."""
    named: list[Reflection] = []
    for line in sorted(lines, key=lambda line: -line.child):
        if all(abs(line.two_theta - other.two_theta) >= gap for other in named):
            named.append(line)
    return [line for line in named[:_MOST_NAMED] if line.child >= named[0].child / 20]


def _name(axes: Axes, line: Reflection) -> None:
    joint = "\\," if max(map(abs, line.hkl)) > 9 else ""
    text = joint.join(f"\\overline{{{-n}}}" if n < 0 else str(n) for n in line.hkl)
    place, side = (line.two_theta, line.child), line.child > 70  # There is no room above a high line.
    axes.annotate(
        f"${text}$",
        place,
        (-5, -14) if side else (0, 4),
        textcoords="offset points",
        ha="center",
        va="bottom",
        rotation=90,
        fontsize=8,
        color=_SUPERLATTICE["color"],
        parse_math=True,
        bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.3, "alpha": 0.8},
        annotation_clip=False,
    )
    axes.plot(*place, zorder=3, clip_on=False, **_MARK)


def _legend(axes: Axes, superlattice: bool, measured: MeasuredPattern | None, narrow: bool) -> None:
    handles = [Line2D([], [], label="calculated", **_SHARED)]
    if superlattice:
        handles.append(Line2D([], [], label="superlattice", marker="v", markersize=3.2, **_SUPERLATTICE))
    if measured:
        label = "measured" if narrow else "measured, less its background"
        handles.append(Line2D([], [], label=label, color=_MEASURED["color"], linewidth=1))
    if len(handles) > 1:
        axes.figure.legend(
            handles=handles,
            loc="outside lower center",
            ncols=len(handles),
            frameon=False,
            fontsize=8.5,
            labelcolor=MUTED,
            handlelength=1.4,
            columnspacing=1.2,
            borderpad=0,
        )
