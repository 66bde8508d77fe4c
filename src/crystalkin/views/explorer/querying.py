"""The page that runs a read query."""

import json
from typing import TYPE_CHECKING, Any

from flask import Blueprint, request

from crystalkin.crystal.errors import QueryError
from crystalkin.queries.library import library
from crystalkin.store.guard import parameter_names
from crystalkin.views.explorer import capacity
from crystalkin.views.web.pages import render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase


def query_pages(kb: "KnowledgeBase") -> Blueprint:
    pages = Blueprint("querying", __name__)

    @pages.get("/query")
    def query() -> tuple[bytes, int]:
        """`q` is Cypher or a library name, and `$name` a parameter. It runs once each has a value."""
        text = request.args.get("q", "").replace("\r\n", "\n").strip()
        if len(text) > capacity.QUERY_CHARACTERS:
            raise QueryError(f"A query can have at most {capacity.QUERY_CHARACTERS:,} characters here.")
        name = next((name for name, each in library().items() if text in (name, each.text.strip())), None)
        defaults = library()[name].defaults if name else {}
        text = library()[name].text.strip() if name else text
        fields = {
            key: request.args.get(f"${key}", _as_text(defaults[key]) if key in defaults else None)
            for key in sorted(parameter_names(text))
        }
        rows, error = None, None
        if text and None not in fields.values():
            # In the library, only a parameter whose default is a number is not text.
            values = {
                key: given if name and isinstance(defaults.get(key, ""), str) else _as_value(given or "")
                for key, given in fields.items()
            }
            try:
                found = kb.cypher(
                    text, values, seconds=capacity.QUERY_SECONDS, max_rows=capacity.QUERY_ROWS + 1
                )
                rows = [{key: _cell(value) for key, value in row.items()} for row in found]
            except QueryError as failure:
                error = str(failure)
        shown = {"text": text, "name": name, "fields": fields, "rows": rows, "error": error}
        return render("query.html", library=library(), capacity=capacity, **shown), 400 if error else 200

    return pages


def _as_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _cell(value: Any) -> str:
    text = "" if value is None else _as_text(value)
    return text if len(text) <= capacity.CELL_CHARACTERS else text[: capacity.CELL_CHARACTERS] + "…"
