"""What the pages of stored phases and of uploads both send: trees, cells and downloads."""

import io
import re
from collections.abc import Callable, Sequence
from functools import partial

from flask import Response, send_file
from markupsafe import Markup

from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.parallel.workers import Workers
from crystalkin.schema.rows import Family, Transformation
from crystalkin.views.drawing.svg import to_svg
from crystalkin.views.explorer.unit_cells import Cell, cells_of
from crystalkin.views.tree.figure import Linker, tree_bytes, tree_scene

FIGURE = "tree.<any(svg, pdf, png):format>"
"""The end of the route of a tree's download."""

_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "png": "image/png", "cif": "chemical/x-cif"}


def clickable_tree(family: Family, link: Linker, marked: str) -> Markup:
    return Markup(to_svg(tree_scene(family, link, marked)))


def drawn_cells(
    workers: Workers, crystals: Sequence[Crystal], settings: Settings, transformation: Transformation | None
) -> list[Cell] | str:
    """Or why they cannot be drawn, which is no reason to withhold the rest of a page."""
    draw: Callable[[Sequence[Crystal]], list[Cell] | str] = partial(
        cells_of, settings=settings, transformation=transformation
    )
    (cells,) = workers.map(draw, [crystals], lambda _, cause: cause)
    return cells


def tree_download(workers: Workers, family: Family, format: str) -> Response:
    plain = Family(nodes=family.nodes, edges=family.edges)
    return download("tree", format, workers.call(partial(tree_bytes, format=format), plain, "the tree"))


def download(stem: str, format: str, content: bytes) -> Response:
    name = re.sub(r"[^A-Za-z0-9+]+", "_", stem)[:100].strip("_")
    return send_file(
        io.BytesIO(content), _TYPES[format], as_attachment=True, download_name=f"{name}.{format}"
    )
