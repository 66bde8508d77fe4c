"""The templates of the report and the explorer. They escape every value that is not marked as markup here."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from crystalkin import __version__
from crystalkin.labels.label import Label
from crystalkin.schema.rows import OrbitPart
from crystalkin.views.captions import RELATIONS, VERDICTS, state_of, step_of
from crystalkin.views.symbols import symbol_html
from crystalkin.views.type_captions import type_line

STYLE_SHEET = Path(__file__).with_name("page.css")

_TEMPLATE_FOLDERS = [Path(__file__).parents[1] / name for name in ("web", "report", "explorer/templates")]


def render(template: str, **values: Any) -> bytes:
    """A file name that is not valid text loses its bad bytes here."""
    return templates().get_template(template).render(values).encode(errors="replace")


def address(path: str, **parameters: Any) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


@cache
def templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATE_FOLDERS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals.update(VERDICTS=VERDICTS, RELATIONS=RELATIONS, VERSION=__version__, address=address)
    environment.filters.update(
        group=_group,
        formula=formula_html,
        state=state_of,
        step=step_of,
        alike=_alike,
        counted=lambda n, one, many=None: f"{n:,} {one if n == 1 else many or one + 's'}",
        doi_address=lambda doi: f"https://doi.org/{quote(doi)}",
        type_line=lambda row: f"Type: {type_line(row)}",
        thousands="{:,}".format,
        percent=lambda share, digits=1: "–" if share is None else f"{share:.{digits}%}",
    )
    return environment


@lru_cache(maxsize=4096)
def _group(which: int | str) -> Markup:
    """The typeset symbol of a space group, or of a label's."""
    return Markup(symbol_html(which if isinstance(which, int) else Label.parse(which).space_group))


def _alike(parts: Sequence[OrbitPart]) -> Iterator[tuple[OrbitPart, int, str]]:
    """Each run of orbits that differ only in displacement: its first, its length, and how far they move."""
    for _, run in groupby(parts, key=lambda part: (part.wyckoff, part.species, part.share)):
        members = list(run)
        least, most = (f"{pick(part.shift or 0 for part in members):.2f}" for pick in (min, max))
        moves = "" if most == "0.00" else f"moves {most} Å" if least == most else f"moves {least} to {most} Å"
        yield members[0], len(members), moves


def formula_html(formula: str | None) -> Markup:
    pieces = re.split(r"([\d.]+)", formula or "")
    return Markup().join(Markup("<sub>{}</sub>").format(p) if n % 2 else p for n, p in enumerate(pieces))
