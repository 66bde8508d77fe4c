"""One HTML file with the novelty figure and every query's verdict and evidence."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup

from crystalkin.schema.rows import MatchRow, NoveltyRow
from crystalkin.views.captions import RELATIONS, VERDICTS
from crystalkin.views.drawing.saving import Destination, write_file
from crystalkin.views.novelty import novelty_bytes
from crystalkin.views.score_table import STEPS, shares, table_note, wilson_interval
from crystalkin.views.symbols import symbol_html
from crystalkin.views.web.pages import STYLE_SHEET, render, templates

MOST_MATCHES = 5
"""Listed for each query. A common phase has a hundred refinements, which would add nothing but size."""

_HERE = Path(__file__).parent


def save_report(
    rows: Sequence[NoveltyRow], matches: Mapping[str, Sequence[MatchRow]], path: Destination
) -> None:
    """`matches` has the queries of each row, by its name."""
    style = "".join(file.read_text(encoding="utf-8") for file in (STYLE_SHEET, _HERE / "report.css"))
    script = (_HERE / "report.js").read_text(encoding="utf-8")
    parts: Any = templates().get_template("parts.html").module
    queries = [
        _query(name, query, " ".join(parts.details(query, MOST_MATCHES).split("\n")))
        for name, found in matches.items()
        for query in found
    ]
    data = {
        "queries": queries,
        "groups": {number: symbol_html(number) for number in {each["group"] for each in queries} - {None}},
        "verdicts": [(verdict, name) for verdict, (name, _) in VERDICTS.items()],
    }
    bases = defaultdict(list)
    for row in rows:
        bases[tuple(row.against), row.rule].append(row.name)
    page = render(
        "report.html",
        rows=rows,
        verdicts={name: _verdicts(found) for name, found in matches.items()},
        bases=bases,
        steps={step: title for step, title in STEPS.items() if any(step in row.funnel for row in rows)},
        shares=shares,
        note=table_note(rows),
        interval=wilson_interval,
        figures=[
            base64.b64encode(novelty_bytes(rows, "svg", narrow=each)).decode() for each in (False, True)
        ],
        data=data,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; img-src data:; style-src {_hash(style)}; script-src {_hash(script)}",
    )
    write_file(path, page)


def _verdicts(queries: Sequence[MatchRow]) -> dict[str, Counter[str]]:
    """The scores count ordered queries alone, so the others are counted apart."""
    ordered: Counter[str] = Counter(query.verdict or "refused" for query in queries if query.ordered)
    every: Counter[str] = Counter(query.verdict or "refused" for query in queries)
    return {"ordered": ordered, "others": every - ordered}


def _query(name: str, query: MatchRow, details: str) -> dict[str, Any]:
    """The cells of a row as plain values, and what it unfolds to as escaped markup."""
    best = query.matches[0] if query.matches else None
    return {
        "set": name,
        "id": query.id,
        "formula": query.formula,
        "group": query.space_group,
        "label": query.label,
        "verdict": query.verdict or "refused",
        "match": best and best.id,
        "relation": RELATIONS[best.relation] if best and best.relation else query.error,
        "index": best and best.subgroup_index,
        "shift": best and best.shift,
        "details": details,
    }


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
