"""The scores of several models as a table for a paper, in Markdown or LaTeX, with 95% intervals."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from crystalkin.schema.rows import NoveltyRow

STEPS = {
    "generated": "Generated",
    "stable": "Stable",
    "unique": "Unique",
    "novel": "Novel",
    "no_relative": "No known relative",
}
"""Those of a row's funnel, in order."""

_Z = 1.959964  # For 95%.
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{each: "{" + each + "}" for each in "[]*"},  # After \\, these would be its arguments.
    **{each: "\\" + each for each in "&%$#_{}"},
}


class Share(NamedTuple):
    number: int
    total: int

    @property
    def percentages(self) -> tuple[float, float, float]:
        """The share, and the ends of its interval."""
        low, high = wilson_interval(*self)
        return 100 * self.number / self.total, 100 * low, 100 * high

    @property
    def digits(self) -> int:
        return 2 if 0 < self.number < self.total / 100 else 1


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """The 95% score interval of a share. Unlike the normal one, it holds near 0, where FT values lie."""
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def shares(row: NoveltyRow) -> dict[str, Share]:
    """By the table's headings. A column that was not asked for is left out."""
    unrelated = row.funnel.get("no_relative")
    before = {"Stable": row.stable, "Unique": row.unique, "Novel": row.novel}
    before |= {"U.N.": row.unique_novel} if row.sun is None else {"S.U.N.": row.sun}
    before["No known relative"] = unrelated
    types = {"Known type": row.known_type, "Derived type": row.derived_type, "New type": row.new_type}
    return {
        **{heading: Share(number, row.total) for heading, number in before.items() if number is not None},
        **({} if unrelated is None else {"Of those, unexplored": Share(row.funnel["unexplored"], unrelated)}),
        **{heading: Share(number, row.total) for heading, number in types.items() if number is not None},
        "FT_disorder": Share(row.n_disorder, row.evaluated),
        "FT_order": Share(row.n_order, row.evaluated),
    }


def table_note(rows: Sequence[NoveltyRow]) -> str:
    """What the shares are of, and what they were measured against."""

    def listed(names: Sequence[Sequence[str]]) -> str:
        return ", ".join(dict.fromkeys(name for each in names for name in each))

    stability = listed([[row.stability] for row in rows if row.stability])
    training, references = listed([row.training for row in rows]), listed([row.against for row in rows])
    left = "stable, " * bool(stability) + "unique" + ", novel" * bool(training)
    sentences = [
        "Per cent of all generated, with 95% Wilson intervals; the FT values are of the ordered ones.",
        stability and f"Stable: {stability}.",
        training and f"Novel: no duplicate in {training}.",
        f"No known relative: {left}, plausible, and with no match in {references}.",
        "Unexplored: no reference has its elements.",
        "By the paper's rule, which compares labels." * any(row.rule == "paper" for row in rows),
    ]
    return " ".join(filter(None, sentences))


def markdown_table(rows: Sequence[NoveltyRow]) -> str:
    def text(value: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _printable(value))

    def cell(share: Share | None) -> str:
        if not (share and share.total):
            return "–"
        return "{0:.{3}f} ({1:.{3}f}–{2:.{3}f})".format(*share.percentages, share.digits)

    headings, table = _columns(rows)
    lines = [
        ["Model", "Generated", *headings],
        [":--", *["--:"] * (len(headings) + 1)],
        *(
            [text(row.name), f"{row.total:,}", *map(cell, cells)]
            for row, cells in zip(rows, table, strict=True)
        ),
    ]
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", text(table_note(rows))])


def latex_table(rows: Sequence[NoveltyRow]) -> str:
    """It needs no package."""

    def text(value: str) -> str:
        return "".join(_LATEX.get(each, each) for each in _printable(value))

    def heading(value: str) -> str:
        if value.startswith("FT_"):
            return rf"FT$_\mathrm{{{value[3:]}}}$"
        first, _, last = value.rpartition(" ")
        return rf"\shortstack{{{first}\\{last}}}" if first else value

    def cell(share: Share | None) -> str:
        if not (share and share.total):
            return "--"
        (value, low, high), digits = share.percentages, share.digits
        return f"${value:.{digits}f}^{{+{abs(high - value):.{digits}f}}}_{{-{abs(value - low):.{digits}f}}}$"

    headings, table = _columns(rows)
    body = (
        [text(row.name), f"{row.total:,}", *map(cell, cells)] for row, cells in zip(rows, table, strict=True)
    )
    lines = [
        r"\begin{table*}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.3}",
        rf"\caption{{{text(table_note(rows))}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(headings) + 1)}}}",
        r"\hline",
        " & ".join(["Model", "Generated", *map(heading, headings)]) + r" \\",
        r"\hline",
        *(" & ".join(line) + r" \\" for line in body),
        r"\hline",
        r"\end{tabular}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def _columns(rows: Sequence[NoveltyRow]) -> tuple[list[str], list[list[Share | None]]]:
    found = list(map(shares, rows))
    headings = list(
        dict.fromkeys(heading for each in sorted(found, key=len, reverse=True) for heading in each)
    )
    return headings, [[each.get(heading) for heading in headings] for each in found]


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
