"""The pages of an uploaded file. It stays in memory, and never enters the database."""

import re
import secrets
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from flask import Blueprint, abort, redirect, request
from werkzeug import Response

from crystalkin.crystal.errors import CrystalkinError, QueryError
from crystalkin.crystal.settings import Rule
from crystalkin.labels.label import Label
from crystalkin.parallel.workers import Workers
from crystalkin.queries.label_rows import parent_cif_of
from crystalkin.queries.steps import step_between, step_from_label
from crystalkin.readers import ReadOptions, Record, Scan
from crystalkin.schema.rows import Family, Link, MatchRow
from crystalkin.views.captions import VERDICTS
from crystalkin.views.explorer import capacity
from crystalkin.views.explorer.responses import (
    PATTERNS,
    TREE,
    clickable_tree,
    download,
    panel,
    patterns_download,
    phase_address,
    tree_download,
)
from crystalkin.views.explorer.step_panel import FindStep
from crystalkin.views.explorer.upload_work import Contents, ancestor_labels, split_upload
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase

TOO_LARGE = f"The explorer takes files of up to {capacity.UPLOAD_BYTES // 2**20} MiB. Use `crystalkin match`."

_STRUCTURE = "/upload/<token>/<int:number>"
_COLUMNS: dict[str, Callable[[MatchRow], str | int | None]] = {
    "id": lambda row: row.id,
    "verdict": lambda row: list(VERDICTS).index(row.verdict or "refused"),
    "formula": lambda row: row.formula,
    "group": lambda row: row.space_group,
    "match": lambda row: row.matches[0].id if row.matches else None,
}


@dataclass
class _Query:
    record: Record
    row: MatchRow
    family: Family | None = None
    stored: set[str] = field(default_factory=set)
    """The keys of the family's phases that are in the database. The others exist only with this query."""


class _Upload(NamedTuple):
    name: str
    contents: Contents
    queries: list[_Query]
    against: list[str]
    rule: Rule = "geometry"


class _Comparison(NamedTuple):
    """The query beside a match or an idealised parent, or alone."""

    link: Link | None
    parent: Label | None
    drawn: list[Record | None]
    find_step: FindStep | None
    names: dict[str, Any]
    """The parameters of a request for it."""


def upload_pages(kb: "KnowledgeBase", workers: Workers) -> Blueprint:
    pages = Blueprint("uploads", __name__)
    kept: deque[tuple[str, _Upload]] = deque(maxlen=capacity.UPLOADS_KEPT)

    def find(token: str, number: int = 0) -> _Upload:
        found = dict(kept.copy()).get(token)
        if found is None or number >= len(found.queries):
            abort(404, f"Only this run's last {capacity.UPLOADS_KEPT} uploads are kept. Drop the file again.")
        return found

    @pages.post("/upload")
    def upload() -> Response:
        file = request.files.get("file")
        if not file or not file.filename:
            raise QueryError("Choose a file first.")
        contents = workers.call(partial(split_upload, name=file.filename), file.read(), "the upload")
        rows = kb.match(_as_source(contents.records), against=request.form.get("against") or None)
        queries = [_Query(*each) for each in zip(contents.records, rows, strict=True)]
        token = secrets.token_urlsafe(12)
        kept.append((token, _Upload(file.filename, contents, queries, max(row.against for row in rows))))
        return redirect(f"/upload/{token}" + "/0" * (len(rows) == 1), 303)

    @pages.get("/upload/<token>")
    def structures(token: str) -> bytes:
        found, verdict, sort = find(token), request.args.get("verdict"), request.args.get("sort")
        verdicts = [query.row.verdict or "refused" for query in found.queries]
        rows = [(n, query.row) for n, query in enumerate(found.queries) if verdict in (None, verdicts[n])]
        shown = {
            "rows": _sorted(rows, sort or ""),
            "counts": Counter(verdicts),
            "verdict": verdict,
            "sort": sort,
        }
        return render("uploads.html", here=request.path, upload=found, **shown)

    @pages.get(_STRUCTURE)
    def structure(token: str, number: int) -> tuple[bytes, int]:
        found = find(token, number)
        query = found.queries[number]
        shown = {"upload": found, "number": number, "listing": f"/upload/{token}", "row": query.row}
        if query.row.error:
            return render("refused.html", **shown), 400
        asked = _comparison(kb, query)
        work = partial(ancestor_labels, asked=asked.parent, settings=kb.settings)
        ancestors = workers.call(work, query.record, query.record.place)
        shown |= _family_values(kb, query, request.path, ancestors) | {
            "link": asked.link,
            "parent": asked.parent and str(asked.parent),
            "names": asked.names,
            "ancestors": ancestors,
            "others": [each.name for each in kb.datasets() if each.name not in found.against],
            "panel": panel(workers, asked.drawn, asked.find_step, kb.settings),
        }
        return render("upload.html", here=request.path, **shown), 200

    @pages.get(f"{_STRUCTURE}/cif")
    def cif(token: str, number: int) -> Response:
        record, label = (
            find(token, number).queries[number].record,
            Label.parse(request.args.get("parent", "")),
        )
        text = workers.call(partial(parent_cif_of, label=label, settings=kb.settings), record, record.place)
        return download(str(label), "cif", text.encode())

    @pages.get(f"{_STRUCTURE}/{TREE}")
    def tree(token: str, number: int, format: str) -> Response:
        return tree_download(workers, _placed(kb, find(token, number).queries[number]), format)

    @pages.get(f"{_STRUCTURE}/{PATTERNS}")
    def patterns(token: str, number: int, format: str) -> Response:
        return patterns_download(
            workers, _comparison(kb, find(token, number).queries[number]).find_step, format
        )

    return pages


def _as_source(records: list[Record]) -> Scan:
    return Scan("the upload", lambda _: iter(records), ReadOptions())


def _sorted(rows: list[tuple[int, MatchRow]], sort: str) -> list[tuple[int, MatchRow]]:
    """By a column, falling if its name has a minus sign. Numbers in text count, and empty cells go last."""
    value = _COLUMNS.get(sort.lstrip("-"))
    if value is None:
        return rows

    def key(item: tuple[int, MatchRow]) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(value(item[1])).casefold())

    return sorted(sorted(rows, key=key, reverse=sort[0] == "-"), key=lambda item: value(item[1]) is None)


def _placed(kb: "KnowledgeBase", query: _Query) -> Family:
    if query.family is None:
        family = kb.family(_as_source([query.record]))
        for node in family.nodes:
            if node.key not in query.stored:
                with suppress(QueryError):
                    query.stored.update(each.key for each in kb.family(node.key, stored=True).nodes)
        query.family = family
    return query.family


def _family_values(kb: "KnowledgeBase", query: _Query, here: str, ancestors: set[str]) -> dict[str, Any]:
    try:
        family = _placed(kb, query)
    except CrystalkinError as error:
        return {"family": None, "tree": str(error)}
    nodes = {node.key: node for node in family.nodes}

    def link(key: str, parent: str | None) -> str | None:
        if key in query.stored:
            return phase_address(key, parent)
        above = nodes[parent or key]
        matches = [n for n, match in enumerate(query.row.matches) if match.id in above.structures]
        if parent and matches:
            return address(here, match=matches[0]) + "#step"
        return address(here, parent=above.label) + "#step" if above.label in ancestors else None

    return {"family": family, "tree": clickable_tree(family, link, "query")}


def _comparison(kb: "KnowledgeBase", query: _Query) -> _Comparison:
    """With what was asked for, or else the best match, or else the predicted parent."""
    row, record = query.row, query.record
    parent, number = request.args.get("parent"), request.args.get("match", 0, type=int)
    if parent is None and 0 <= number < len(row.matches):
        link = row.matches[number]
        reference = kb.get(link.id, dataset=link.dataset).to_record()
        drawn = [record, reference] if link.descent == "reference_from_query" else [reference, record]
        step = partial(step_between, record, reference, kb.settings)
        return _Comparison(link, None, [*drawn], step, {"match": number})
    if parent is None and row.predicted_parent:
        parent = row.predicted_parent.label
    if parent is None:
        return _Comparison(None, None, [record], None, {})
    label = Label.parse(parent)
    return _Comparison(
        None, label, [None, record], partial(step_from_label, record, label, kb.settings), {"parent": parent}
    )
