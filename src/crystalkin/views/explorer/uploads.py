"""The pages of an uploaded file. It stays in memory, and never enters the database."""

import secrets
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from flask import Blueprint, abort, redirect, request
from werkzeug import Response

from crystalkin.crystal.errors import CrystalkinError, QueryError
from crystalkin.labels.label import Label
from crystalkin.parallel.workers import Workers
from crystalkin.queries.label_rows import parent_cif_of
from crystalkin.readers import ReadOptions, Record, Scan
from crystalkin.schema.rows import Family, MatchRow
from crystalkin.views.explorer import capacity
from crystalkin.views.explorer.browsing import phase_address
from crystalkin.views.explorer.responses import FIGURE, clickable_tree, download, drawn_cells, tree_download
from crystalkin.views.explorer.upload_work import beside_parent, split_upload
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase

TOO_LARGE = f"The explorer takes files of up to {capacity.UPLOAD_BYTES // 2**20} MiB. Use `crystalkin match`."

_STRUCTURE = "/upload/<token>/<int:number>"


@dataclass
class _Query:
    record: Record
    row: MatchRow
    family: Family | None = None
    stored: set[str] = field(default_factory=set)
    """The keys of the family's phases that are in the database. The others exist only with this query."""


def upload_pages(kb: "KnowledgeBase", workers: Workers) -> Blueprint:
    pages = Blueprint("uploads", __name__)
    kept: deque[tuple[str, list[_Query]]] = deque(maxlen=capacity.UPLOADS_KEPT)

    def find(token: str, number: int = 0) -> list[_Query]:
        queries = dict(kept.copy()).get(token, [])
        if number >= len(queries):
            abort(
                404,
                f"Only the last {capacity.UPLOADS_KEPT} uploads of this run are kept. Drop the file again.",
            )
        return queries

    @pages.post("/upload")
    def upload() -> Response:
        file = request.files.get("file")
        if not file or not file.filename:
            raise QueryError("Choose a file first.")
        records = workers.call(partial(split_upload, name=file.filename), file.read(), "the upload")
        rows = kb.match(_as_source(records), against=request.form.get("against") or None)
        token = secrets.token_urlsafe(12)
        kept.append((token, [_Query(*each) for each in zip(records, rows, strict=True)]))
        return redirect(f"/upload/{token}" + "/0" * (len(rows) == 1), 303)

    @pages.get("/upload/<token>")
    def structures(token: str) -> bytes:
        return render("uploads.html", here=request.path, rows=[query.row for query in find(token)])

    @pages.get(_STRUCTURE)
    def structure(token: str, number: int) -> tuple[bytes, int]:
        query = find(token, number)[number]
        if query.row.error:
            return render("error.html", message=query.row.error), 400
        shown = _comparison_values(kb, workers, query)
        shown |= _family_values(kb, query, request.path, shown["ancestors"])
        return render("upload.html", row=query.row, here=request.path, **shown), 200

    @pages.get(f"{_STRUCTURE}/cif")
    def cif(token: str, number: int) -> Response:
        record, label = find(token, number)[number].record, Label.parse(request.args.get("parent", ""))
        text = workers.call(partial(parent_cif_of, label=label, settings=kb.settings), record, record.place)
        return download(str(label), "cif", text.encode())

    @pages.get(f"{_STRUCTURE}/{FIGURE}")
    def figure(token: str, number: int, format: str) -> Response:
        return tree_download(workers, _placed(kb, find(token, number)[number]), format)

    return pages


def _as_source(records: list[Record]) -> Scan:
    return Scan("the upload", lambda _: iter(records), ReadOptions())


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
        label = nodes[parent or key].label
        return address(here, parent=label) + "#step" if label in ancestors else None

    return {"family": family, "tree": clickable_tree(family, link, "query")}


def _comparison_values(kb: "KnowledgeBase", workers: Workers, query: _Query) -> dict[str, Any]:
    """The query beside what was asked for, or else its best match, or else its predicted parent."""
    row, settings = query.row, kb.settings
    parent, number = request.args.get("parent"), request.args.get("match", 0, type=int)
    link = row.matches[number] if parent is None and 0 <= number < len(row.matches) else None
    if parent is None and link is None and row.predicted_parent:
        parent = row.predicted_parent.label
    label = None if parent is None else Label.parse(parent)
    work = partial(beside_parent, label=label, settings=settings)
    crystals, step, ancestors = workers.call(work, query.record, query.record.place)
    reference = None
    if link and link.dataset:
        reference, crystal = kb.structure(link.dataset, link.id)
        crystals.insert(link.descent == "reference_from_query", crystal)
        step = link
    between_the_two = step.transformation if step and step.descent != "shared_parent" else None
    return {
        "link": link,
        "reference": reference,
        "parent": label and str(label),
        "step": step,
        "ancestors": ancestors,
        "cells": drawn_cells(workers, crystals, settings, between_the_two),
    }
