"""The novelty figure of several query sets: the funnel, then FT_disorder and FT_order by space group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from crystalkin.crystal.errors import QueryError
from crystalkin.schema.rows import NoveltyRow
from crystalkin.views.drawing.lettering import shorten
from crystalkin.views.drawing.printing import figure_bytes, journal_style
from crystalkin.views.drawing.saving import Destination, figure_format, write_file
from crystalkin.views.drawing.scene import INK, MUTED
from crystalkin.views.funnel import UNEXPLORED_COLOUR, draw_funnel, funnel_height
from crystalkin.views.score_table import wilson_interval
from crystalkin.views.symbols import symbol_mathtext

_P1 = {"facecolor": "#d1202b", "edgecolor": "white", "hatch": "//////"}
_COLOURS = ["#1f3f77", "#8ec3e6", "#2a8c74", "#f0c75e", "#7b5aa6"]  # Dark and light by turns, for greyscale.
_OTHER = "#dcdee1"
_BAR = 0.6
_PAPER: dict[str, Any] = {"marker": "^", "markersize": 3.5, "color": INK, "linestyle": "none"}
_INTERVAL: dict[str, Any] = {"color": INK, "linewidth": 0.8, "marker": "|", "markersize": 4, "mew": 0.8}


def save_novelty(rows: Sequence[NoveltyRow], path: Destination) -> None:
    """As SVG, PDF or PNG, by the name's ending."""
    write_file(path, novelty_bytes(rows, figure_format(path)))


def novelty_bytes(rows: Sequence[NoveltyRow], format: str, *, narrow: bool = False) -> bytes:
    with journal_style():
        return figure_bytes(novelty_figure(rows, narrow=narrow), format)


def novelty_figure(rows: Sequence[NoveltyRow], *, narrow: bool = False) -> Figure:
    """Call it inside `journal_style`. If `narrow`, the panels stand one under another, for a phone."""
    if not rows:
        raise QueryError("the novelty figure needs at least one set of queries")
    width, height = (3.6, 0.5 + 4 * (0.7 + 0.38 * len(rows))) if narrow else (7.2, 1.3 + 0.38 * len(rows))
    above = funnel_height(rows, narrow) if any(row.funnel for row in rows) else 0
    figure = Figure((width, above + height), layout="constrained")
    lower: Figure | SubFigure = figure
    if above:
        upper, lower = figure.subfigures(2, 1, squeeze=False, height_ratios=[above, height]).flat
        draw_funnel(upper, rows, narrow)
    letters = "bcde" if above else "abcd"
    if narrow:
        disorder, order, uncovered, families = lower.subplots(4, 1, sharey=True)
    else:
        digits = len(f"{max(row.families or 0 for row in rows):,}")
        widths = [3, 3, 1.8, max(1.6, 0.25 * digits)]
        disorder, order, uncovered, families = lower.subplots(1, 4, sharey=True, width_ratios=widths)
    styles = _group_styles(rows)
    differs = any((row.paper.n_disorder, row.paper.n_order) != (row.n_disorder, row.n_order) for row in rows)
    for y, row in enumerate(rows):
        if not row.evaluated:
            disorder.text(0.03, y, "no ordered query", transform=disorder.get_yaxis_transform(), va="center")
            continue
        for axes, count, split, paper in (
            (disorder, row.n_disorder, row.disorder_by_space_group, row.paper.n_disorder),
            (order, row.n_order, row.order_by_space_group, row.paper.n_order),
        ):
            _stack(axes, y, count, split, row.evaluated, styles)
            _interval(axes, y, count, row.evaluated)
            if differs:
                axes.plot(100 * paper / row.evaluated, y + _BAR / 2 + 0.09, clip_on=False, **_PAPER)
        uncovered.barh(y, 100 * row.unexplored / row.evaluated, _BAR, color=UNEXPLORED_COLOUR)
        _interval(uncovered, y, row.unexplored, row.evaluated)
        for x, number in ((0.5, row.families), (1, row.new_families)):
            families.text(x, y, "–" if number is None else f"{number:,}", ha="right", va="center")

    _share_axis(disorder, f"({letters[0]}) $FT_\\mathrm{{disorder}}$", 1.24)
    _share_axis(order, f"({letters[1]}) $FT_\\mathrm{{order}}$", 1.24)
    _share_axis(uncovered, f"({letters[2]}) No reference", 1.5)
    families.set_title(f"({letters[3]}) Families", loc="left" if narrow else "right", fontsize=10)
    families.set(xlim=(0, 1), xticks=[0.5, 1], frame_on=False)
    families.set_xticklabels(["distinct", "new"], ha="right", color=MUTED)
    families.tick_params(left=False, bottom=False)
    names = [f"{shorten(row.name, 9, 105)}\nn = {row.evaluated:,}" for row in rows]
    disorder.set_yticks(range(len(rows)), names)
    disorder.set_ylim(len(rows) - 0.45, -0.5)
    _legend(lower, styles, differs, narrow)
    return figure


def _group_styles(rows: Sequence[NoveltyRow]) -> dict[int, dict[str, Any]]:
    """P1, then the groups that fill most of their bars. The rest are drawn together."""
    shares: dict[int, float] = defaultdict(float)
    for row in rows:
        for split in (row.disorder_by_space_group, row.order_by_space_group):
            for group, count in split.items():
                shares[group] += count / sum(split.values())
    leading = sorted(shares.keys() - {1}, key=lambda group: (-shares[group], group))[: len(_COLOURS)]
    return {1: _P1} | {group: {"facecolor": c} for group, c in zip(sorted(leading), _COLOURS, strict=False)}


def _stack(
    axes: Axes, y: int, count: int, split: Mapping[int, int], total: int, styles: Mapping[int, dict[str, Any]]
) -> None:
    parts = [(split.get(group, 0), style) for group, style in styles.items()]
    parts.append((count - sum(number for number, _ in parts), {"facecolor": _OTHER}))
    start = 0
    for number, style in parts:
        if number:
            axes.barh(y, 100 * number / total, _BAR, left=100 * start / total, linewidth=0, **style)
            start += number


def _interval(axes: Axes, y: int, count: int, total: int) -> None:
    low, high = (100 * end for end in wilson_interval(count, total))
    axes.plot([low, high], [y, y], clip_on=False, **_INTERVAL)
    share = 100 * count / total
    text = f"{share:.2f}" if 0 < share < 1 else f"{share:.1f}"
    axes.annotate(text, (high, y), (3, -0.5), textcoords="offset points", va="center", fontsize=8)


def _share_axis(axes: Axes, title: str, room: float) -> None:
    """`room` leaves space for the value beside the longest bar."""
    longest = max(axes.dataLim.x1, 0.1) if axes.lines else 100
    ticks = [x for x in MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0, room * longest) if x <= 100]
    axes.set_xticks(ticks, [f"{x:g}" for x in ticks])
    axes.set_xlim(0, room * longest)
    axes.set_title(title, loc="left", fontsize=10, parse_math=True)
    axes.set_xlabel("% of ordered queries", fontsize=8.5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines["bottom"].set_bounds(0, min(room * longest, 100))
    axes.tick_params(left=False, labelsize=8.5)


def _legend(
    figure: Figure | SubFigure, styles: Mapping[int, dict[str, Any]], with_paper: bool, narrow: bool
) -> None:
    handles = [
        *(Patch(label=symbol_mathtext(group), linewidth=0, **style) for group, style in styles.items()),
        Patch(label="other groups", facecolor=_OTHER),
        Line2D([], [], label="95% interval", **_INTERVAL),
        *[Line2D([], [], label="paper's rule", **_PAPER)] * with_paper,
    ]
    legend = figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=3 if narrow else len(handles),
        frameon=False,
        fontsize=8.5,
        handlelength=1.3,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    for text in legend.get_texts():
        text.set_parse_math(True)
