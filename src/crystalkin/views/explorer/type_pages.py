"""The list of structure types, and the page of one, with its tree across all chemistries."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from flask import Blueprint, Response, abort, request

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.lattice import parameters, volume
from crystalkin.parallel.workers import Workers
from crystalkin.queries.entries import StoredStructure
from crystalkin.queries.steps import step_of_types
from crystalkin.schema.rows import FamilyEdge
from crystalkin.schema.type_rows import TypeDetails, TypeMember
from crystalkin.views.explorer import capacity
from crystalkin.views.explorer.browsing import asked_text
from crystalkin.views.explorer.responses import (
    PATTERNS,
    TREE,
    clickable_tree,
    panel,
    patterns_download,
    tree_download,
)
from crystalkin.views.explorer.step_panel import FindStep
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase


class _Derivation(NamedTuple):
    """A type and one of its parents, each shown as an entry that has it. An inferred type has none."""

    details: TypeDetails
    example: StoredStructure | None
    edge: FamilyEdge | None
    parent: StoredStructure | None


def type_pages(kb: "KnowledgeBase", workers: Workers) -> Blueprint:
    pages = Blueprint("types", __name__)

    def find_step(asked: _Derivation) -> FindStep | None:
        if asked.example is None or asked.parent is None:
            return None
        return partial(step_of_types, asked.example.to_record(), asked.parent.to_record(), kb.settings)

    @pages.get("/types")
    def types() -> bytes:
        text = asked_text()
        return render("types.html", text=text, rows=kb.types(text), most=capacity.TYPES_LISTED)

    @pages.get("/type")
    def page() -> bytes:
        asked = _asked(kb)
        key, lattice = asked.details.row.key, asked.example.crystal.lattice if asked.example else None
        family = kb.family(key, types=True, stored=True)
        shown = [each for each in (asked.parent, asked.example) if each and asked.example]
        return render(
            "type.html",
            **asked._asdict(),
            family=family,
            tree=clickable_tree(family, _type_address, "selected"),
            cell=None if lattice is None else (*parameters(lattice), volume(lattice)),
            panel=panel(workers, [each.to_record() for each in shown], find_step(asked), kb.settings),
        )

    @pages.get(f"/type/{TREE}")
    def tree(format: str) -> Response:
        return tree_download(workers, kb.family(_asked(kb).details.row.key, types=True, stored=True), format)

    @pages.get(f"/type/{PATTERNS}")
    def patterns(format: str) -> Response:
        return patterns_download(workers, find_step(_asked(kb)), format)

    return pages


def _type_address(key: str, parent: str | None) -> str:
    return address("/type", key=key, parent=parent) + ("#step" if parent else "")


def _asked(kb: "KnowledgeBase") -> _Derivation:
    try:
        details = kb.structure_type(request.args.get("key", ""))
    except QueryError:
        abort(
            404,
            "There is no such structure type. Its key may have changed in an ingest; search for it again.",
        )
    edges = [edge for edge in details.parents if edge.parent_key == request.args.get("parent")]
    edge = next(iter(edges + details.parents), None)
    parent = _example(kb, kb.structure_type(edge.parent_key)) if edge else None
    return _Derivation(details, _example(kb, details), edge, parent)


def _example(kb: "KnowledgeBase", details: TypeDetails) -> StoredStructure | None:
    """The entry that the type is named after, or else its simplest."""
    row = details.row

    def namesake(each: TypeMember) -> tuple[bool, bool]:
        return (each.name or "").casefold() == row.name.casefold(), each.formula == row.formula

    member = max(details.members, key=namesake, default=None)
    return kb.get(member.id, dataset=member.dataset) if member else None
