"""The pages of what is stored: the datasets, a search, and a phase in its tree."""

from functools import partial
from typing import TYPE_CHECKING

from flask import Blueprint, Response, abort, request

from crystalkin.crystal.errors import QueryError
from crystalkin.labels.cif_writer import to_cif
from crystalkin.parallel.workers import Workers
from crystalkin.queries.entries import StoredPhase
from crystalkin.schema.rows import Family
from crystalkin.views.explorer import capacity
from crystalkin.views.explorer.responses import FIGURE, clickable_tree, download, drawn_cells, tree_download
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase


def phase_address(key: str, parent: str | None = None) -> str:
    return address("/phase", key=key, parent=parent)


def browsing_pages(kb: "KnowledgeBase", workers: Workers) -> Blueprint:
    pages = Blueprint("browsing", __name__)

    def asked_phase() -> StoredPhase:
        try:
            return kb.phase(request.args.get("key", ""))
        except QueryError:
            abort(404, "There is no such phase. Its key may have changed in an ingest; search for it again.")

    def family_of(phase: StoredPhase) -> Family:
        family = kb.family(phase.node.key, stored=True)
        if len(family.nodes) == 1 and phase.members:  # It may stand alone only for its trace elements.
            return kb.family(phase.members[0].id, dataset=phase.members[0].dataset, stored=True)
        return family

    @pages.get("/")
    def home() -> bytes:
        return render("home.html", datasets=kb.datasets(), location=kb.location, capacity=capacity)

    @pages.get("/search")
    def search() -> bytes:
        text = request.args.get("q", "")
        if len(text) > capacity.SEARCH_CHARACTERS:
            raise QueryError(f"A search can have at most {capacity.SEARCH_CHARACTERS:,} characters.")
        rows = kb.search(text, limit=capacity.SEARCH_ROWS + 1)
        return render("search.html", text=text, rows=rows, most=capacity.SEARCH_ROWS)

    @pages.get("/phase")
    def phase() -> bytes:
        stored = asked_phase()
        family = family_of(stored)
        nearest = next(iter(stored.descents), None)
        descent = next((d for d in stored.descents if d.parent_key == request.args.get("parent")), nearest)
        parent = kb.phase(descent.parent_key) if descent else None
        crystals = [parent.crystal, stored.crystal] if parent else [stored.crystal]
        return render(
            "phase.html",
            phase=stored,
            family=family,
            tree=clickable_tree(family, phase_address, "selected"),
            descent=descent,
            parent=parent,
            cells=drawn_cells(workers, crystals, kb.settings, descent.transformation if descent else None),
        )

    @pages.get("/phase/cif")
    def cif() -> Response:
        stored = asked_phase()
        text = workers.call(partial(to_cif, settings=kb.settings), stored.crystal, stored.node.label)
        return download(stored.node.label, "cif", text.encode())

    @pages.get(f"/phase/{FIGURE}")
    def figure(format: str) -> Response:
        return tree_download(workers, family_of(asked_phase()), format)

    return pages
