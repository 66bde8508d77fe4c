"""How each model's count falls from step to step: the upper part of the novelty figure."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from crystalkin.schema.rows import NoveltyRow
from crystalkin.views.drawing.lettering import shorten
from crystalkin.views.drawing.scene import INK, MUTED
from crystalkin.views.score_table import STEPS, wilson_interval

UNEXPLORED_COLOUR = "#a9aeb5"
_COLOUR = "#3d4653"
_TRACK = "#eef0f2"
_BAR = 0.34
_NARROW_COLUMNS = 2


def funnel_height(rows: Sequence[NoveltyRow], narrow: bool) -> float:
    """Inches."""
    return 0.5 + _shape(rows, narrow)[0] * (0.4 + 0.38 * len(rows))


def draw_funnel(figure: Figure | SubFigure, rows: Sequence[NoveltyRow], narrow: bool) -> None:
    """One column for each step, whose bars are shares of all generated, and one for the unexplored share."""
    steps = _steps(rows)
    panels = list(figure.subplots(*_shape(rows, narrow), sharey=True, squeeze=False).flat)
    for axes, step in zip(panels, [*steps, "unexplored"], strict=False):
        for y, row in enumerate(rows):
            total = row.funnel.get("no_relative" if step == "unexplored" else "generated")
            if total and step in row.funnel:
                _bar(axes, y, row, step, total)
        title = (
            "Of those,\nunexplored"
            if step == "unexplored"
            else STEPS[step].lower().replace("known ", "known\n")
        )
        title = title.capitalize() if step in (steps[0], "unexplored") else f"and {title}"
        axes.set_title(title, loc="left", fontsize=9, color=MUTED if step == "unexplored" else INK)
        axes.set(xlim=(0, 100), xticks=[], frame_on=False)
        axes.tick_params(left=False)
    for axes in panels[len(steps) + 1 :]:
        axes.set_axis_off()
    panels[0].set_yticks(range(len(rows)), [shorten(row.name, 9, 105) for row in rows])
    panels[0].set_ylim(len(rows) - 0.45, -0.55)
    figure.suptitle("(a) Samples left after each step", x=0.005, ha="left", fontsize=10)


def _steps(rows: Sequence[NoveltyRow]) -> list[str]:
    return [step for step in STEPS if any(step in row.funnel for row in rows)]


def _shape(rows: Sequence[NoveltyRow], narrow: bool) -> tuple[int, int]:
    panels = len(_steps(rows)) + 1
    return (math.ceil(panels / _NARROW_COLUMNS), _NARROW_COLUMNS) if narrow else (1, panels)


def _bar(axes: Axes, y: int, row: NoveltyRow, step: str, total: int) -> None:
    count, level = row.funnel[step], y + 0.2
    share = 100 * count / total
    axes.barh(level, 100, _BAR, color=_TRACK)
    axes.barh(level, share, _BAR, color=UNEXPLORED_COLOUR if step == "unexplored" else _COLOUR)
    if step == "no_relative":  # The part of it about which the references can say nothing.
        unexplored = 100 * row.funnel["unexplored"] / total
        axes.barh(level, unexplored, _BAR, left=share - unexplored, color=UNEXPLORED_COLOUR)
    if step != "generated":
        ends = [100 * end for end in wilson_interval(count, total)]
        axes.plot(ends, [level + _BAR / 2 + 0.07] * 2, color=INK, linewidth=1, clip_on=False)
    percent = f"{share:.1f}%" if 0 < share < 10 or 99 < share < 100 else f"{share:.0f}%"
    text = {"generated": f"{count:,}", "unexplored": percent}.get(step, f"{count:,} ({percent})")
    axes.text(0, y - 0.04, text, fontsize=8 if total < 100_000 else 6.5, va="bottom").set_in_layout(False)
