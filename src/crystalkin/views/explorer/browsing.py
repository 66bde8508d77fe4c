"""The pages that lead to what is stored: the datasets, and a search."""

from contextlib import suppress
from typing import TYPE_CHECKING

from flask import Blueprint, redirect, request
from werkzeug import Response

from crystalkin.crystal.errors import QueryError
from crystalkin.views.explorer import capacity
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase


def asked_text() -> str:
    text = request.args.get("q", "")
    if len(text) > capacity.SEARCH_CHARACTERS:
        raise QueryError(f"A search can have at most {capacity.SEARCH_CHARACTERS:,} characters.")
    return text


def browsing_pages(kb: "KnowledgeBase") -> Blueprint:
    pages = Blueprint("browsing", __name__)

    @pages.get("/")
    def home() -> bytes:
        return render("home.html", datasets=kb.datasets(), location=kb.location, capacity=capacity)

    @pages.get("/search")
    def search() -> bytes | Response:
        text, page = asked_text(), max(request.args.get("page", 1, type=int), 1)
        start = (page - 1) * capacity.SEARCH_ROWS
        rows = kb.search(text, limit=capacity.SEARCH_ROWS, offset=start)
        last = -(-rows.total // capacity.SEARCH_ROWS)
        if 0 < last < page:
            return redirect(address("/search", q=text, page=last))
        types = kb.types(text) if text.strip() and page == 1 else []
        return render("search.html", types=types, text=text, rows=rows, start=start, page=page, pages=last)

    @pages.get("/find")
    def find() -> Response:
        """Where a value in a query's result leads: the entry, phase or type that it names, or a search."""
        text = asked_text()
        with suppress(QueryError):
            row = kb.get(text, dataset=request.args.get("dataset")).row
            return redirect(address("/entry", dataset=row.dataset, id=row.id))
        with suppress(QueryError):
            return redirect(address("/phase", key=kb.phase(text).node.key))
        with suppress(QueryError):
            return redirect(address("/type", key=kb.structure_type(text).row.key))
        return redirect(address("/search", q=text))

    return pages
