"""The page that runs a read query."""

import json
import re
import threading
from typing import TYPE_CHECKING, Any

from flask import Blueprint, request

from crystalkin.crystal.errors import QueryError
from crystalkin.queries.library import library
from crystalkin.schema.rows import Records
from crystalkin.store.guard import parameter_names
from crystalkin.views.explorer import capacity
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase

_NAMES_ONE = re.compile(r"(.*[._])?(id|example|duplicate_of|phase|key|type)")
_NAMES_MANY = re.compile(r"(.*[._])?(label|sword|via|formula|system|name)")


def query_pages(kb: "KnowledgeBase") -> Blueprint:
    """`kb` is for these queries alone: an embedded database answers one request at a time."""
    pages = Blueprint("querying", __name__)
    places = threading.BoundedSemaphore(capacity.QUERIES_AT_ONCE)

    def run(text: str, values: dict[str, Any]) -> Records:
        if not places.acquire(blocking=False):  # The server's other threads are for its other pages.
            raise QueryError("Earlier queries are still running. Try again in a few seconds.")
        try:
            return kb.cypher(text, values, seconds=capacity.QUERY_SECONDS, max_rows=capacity.QUERY_ROWS + 1)
        finally:
            places.release()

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
        rows, reason, error = None, None, None
        if text and None not in fields.values():
            # In the library, only a parameter whose default is a number is not text.
            values = {
                key: given if name and isinstance(defaults.get(key, ""), str) else _as_value(given or "")
                for key, given in fields.items()
            }
            try:
                found = run(name or text, values)
                rows, reason = [{key: _cell(row, key) for key in row} for row in found], found.reason
            except QueryError as failure:
                error = str(failure)
        shown = {"text": text, "name": name, "fields": fields, "rows": rows, "reason": reason, "error": error}
        return render("query.html", library=library(), capacity=capacity, **shown), 400 if error else 200

    return pages


def _as_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _cell(row: dict[str, Any], column: str) -> tuple[str, str | None]:
    """A value's text, and the page that it leads to, which the column's name tells."""
    value = row[column]
    text = "" if value is None else _as_text(value)
    if len(text) > capacity.CELL_CHARACTERS:
        return text[: capacity.CELL_CHARACTERS] + "…", None
    if value and isinstance(value, str):
        if _NAMES_ONE.fullmatch(column):
            dataset = row.get("dataset")
            return text, address("/find", q=text, dataset=dataset if isinstance(dataset, str) else None)
        if _NAMES_MANY.fullmatch(column):
            return text, address("/search", q=text)
    return text, None
