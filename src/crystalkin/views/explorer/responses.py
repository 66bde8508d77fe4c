"""What the pages of stored phases and of uploads both send: trees, steps and downloads."""

import io
import re
from collections.abc import Callable
from functools import partial

from flask import Response, abort, request, send_file
from markupsafe import Markup

from crystalkin.crystal.settings import Settings
from crystalkin.parallel.workers import Workers
from crystalkin.queries.diffraction import experiment_of
from crystalkin.readers import Record
from crystalkin.schema.rows import Family
from crystalkin.views.drawing.svg import to_svg
from crystalkin.views.explorer.step_panel import FindStep, Panel, panel_of, patterns_of
from crystalkin.views.tree.figure import Linker, tree_bytes, tree_scene
from crystalkin.views.web.pages import address

TREE = "tree.<any(svg, pdf, png):format>"
"""The end of the route of a tree's download."""
PATTERNS = "patterns.<any(svg, pdf, png):format>"

_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png", "cif": "chemical/x-cif"}


def phase_address(key: str, parent: str | None = None) -> str:
    return address("/phase", key=key, parent=parent) + ("#step" if parent else "")


def clickable_tree(family: Family, link: Linker, marked: str) -> Markup:
    return Markup(to_svg(tree_scene(family, link, marked)))


def panel(
    workers: Workers, drawn: list[Record | None], find_step: FindStep | None, settings: Settings
) -> Panel:
    """If it cannot be made it says why, which is no reason to withhold the rest of a page."""
    work: Callable[[list[Record | None]], Panel] = partial(panel_of, find_step=find_step, settings=settings)
    (made,) = workers.map(work, [drawn], lambda _, cause: Panel([], fault=cause))
    return made


def tree_download(workers: Workers, family: Family, format: str) -> Response:
    plain = Family(nodes=family.nodes, edges=family.edges)
    return download("tree", format, workers.call(partial(tree_bytes, format=format), plain, "the tree"))


def patterns_download(workers: Workers, find_step: FindStep | None, format: str) -> Response:
    """The request may give `radiation`, `wavelength` and `narrow`."""
    if find_step is None:
        abort(404, "This structure has no parent to compare its pattern with.")
    experiment = experiment_of(request.args.get("radiation", "xray"), request.args.get("wavelength", "Cu"))
    draw = partial(patterns_of, experiment=experiment, format=format, narrow="narrow" in request.args)
    return download(f"patterns {experiment.radiation}", format, workers.call(draw, find_step, "the patterns"))


def download(stem: str, format: str, content: bytes) -> Response:
    name = re.sub(r"[^A-Za-z0-9+-]+", "_", stem)[:100].strip("_-") or "structure"
    return send_file(
        io.BytesIO(content), _TYPES[format], as_attachment=True, download_name=f"{name}.{format}"
    )
