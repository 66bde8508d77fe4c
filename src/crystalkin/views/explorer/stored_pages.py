"""The page of an entry and that of a phase. Both show its tree, and the step from one of its parents."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from flask import Blueprint, Response, abort, request

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.lattice import parameters, volume
from crystalkin.crystal.structure import composition_distance
from crystalkin.labels.cif_writer import to_cif
from crystalkin.parallel.workers import Workers
from crystalkin.queries.entries import StoredPhase, StoredStructure
from crystalkin.queries.formulas import parse_formula
from crystalkin.queries.steps import step_of_tree
from crystalkin.readers import Record
from crystalkin.schema.graph import structure_key
from crystalkin.schema.rows import DescentRow, Family, FamilyNode, StructureRow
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
from crystalkin.views.web.pages import address, render

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase

_PAGE = "/<any(entry, phase):kind>"


class _Subject(NamedTuple):
    """A phase, and the entry whose atoms are shown for it. An inferred phase has none."""

    phase: StoredPhase
    entry: StoredStructure | None

    @property
    def record(self) -> Record:
        return (self.entry or self.phase).to_record()


class _Place(NamedTuple):
    """Where the subject of a page stands."""

    subject: _Subject
    family: Family
    host: StoredPhase | None
    """The phase that stands for it in the tree, if that is the one without its trace elements."""
    descents: list[DescentRow]
    descent: DescentRow | None
    """The one that was asked for, or else the nearest."""
    parent: _Subject | None


def stored_pages(kb: "KnowledgeBase", workers: Workers) -> Blueprint:
    pages = Blueprint("stored", __name__)

    def find_step(place: _Place) -> FindStep | None:
        return place.parent and partial(step_of_tree, place.subject.record, place.parent.record, kb.settings)

    @pages.get(_PAGE)
    def page(kind: str) -> bytes:
        place = _place(kb, _asked(kb, kind))
        (phase, entry), parent = place.subject, place.parent
        names: dict[str, Any] = {"key": phase.node.key}
        if kind == "entry" and entry:
            names = {"dataset": entry.row.dataset, "id": entry.row.id}
        marked = (place.host or phase).node.key

        def link(key: str, above: str | None) -> str:
            stays = key == marked and above
            return (
                address(request.path, **names, parent=above) + "#step" if stays else phase_address(key, above)
            )

        lattice = (entry or phase).crystal.lattice
        drawn = [each.record for each in (parent, place.subject) if each]
        return render(
            f"{kind}.html",
            **place._asdict(),
            phase=phase,
            entry=entry and entry.row,
            formula=entry.row.formula if entry else phase.crystal.formula,
            cell=(*parameters(lattice), volume(lattice)),
            types=kb.types(structure_key(entry.row.dataset, entry.row.id)) if entry else [],
            here=request.path,
            names=names,
            tree=clickable_tree(place.family, link, "selected"),
            panel=panel(workers, [*drawn], find_step(place), kb.settings),
        )

    @pages.get(f"{_PAGE}/cif")
    def cif(kind: str) -> Response:
        phase, entry = _asked(kb, kind)
        if entry:
            return download(
                entry.row.id, "cif", workers.call(StoredStructure.to_cif, entry, entry.row.id).encode()
            )
        text = workers.call(partial(to_cif, settings=kb.settings), phase.crystal, phase.node.label)
        return download(phase.node.label, "cif", text.encode())

    @pages.get(f"{_PAGE}/{TREE}")
    def tree(kind: str, format: str) -> Response:
        return tree_download(workers, _family(kb, _asked(kb, kind)), format)

    @pages.get(f"{_PAGE}/{PATTERNS}")
    def patterns(kind: str, format: str) -> Response:
        return patterns_download(workers, find_step(_place(kb, _asked(kb, kind))), format)

    return pages


def _asked(kb: "KnowledgeBase", kind: str) -> _Subject:
    if kind == "entry":
        try:
            entry = kb.get(request.args.get("id", ""), dataset=request.args.get("dataset"))
        except QueryError as error:
            abort(404, str(error))
        return _Subject(kb.phase(entry.row.phase), entry)
    try:
        phase = kb.phase(request.args.get("key", ""))
    except QueryError:
        abort(404, "There is no such phase. Its key may have changed in an ingest; search for it again.")
    return _nearest_entry(kb, phase, phase.crystal.fractions)


def _nearest_entry(kb: "KnowledgeBase", phase: StoredPhase, fractions: dict[str, float]) -> _Subject:
    """The entries of a disordered phase differ in composition."""

    def distance(row: StructureRow) -> float:
        amounts = parse_formula(row.formula) or {}
        shares = {element: amount / sum(amounts.values()) for element, amount in amounts.items()}
        return round(composition_distance(shares, fractions), 3)

    row = min(phase.members, key=distance, default=None)
    return _Subject(phase, kb.structure(row.dataset, row.id) if row else None)


def _family(kb: "KnowledgeBase", subject: _Subject) -> Family:
    if subject.entry:
        row = subject.entry.row
        family = kb.family(row.id, dataset=row.dataset, stored=True)
        return family.model_copy(update={"nodes": [_headed_by(row, node) for node in family.nodes]})
    return kb.family(subject.phase.node.key, stored=True)


def _headed_by(row: StructureRow, node: FamilyNode) -> FamilyNode:
    """A box gives its first entry's name and formula. In the entry's own box, that must be this entry."""
    if node.key != row.phase:
        return node
    ids = sorted(node.structures, key=lambda id: id != row.id)
    return node.model_copy(
        update=row.model_dump(include={"name", "formula", "citation", "doi"}) | {"structures": ids}
    )


def _place(kb: "KnowledgeBase", subject: _Subject) -> _Place:
    family = _family(kb, subject)
    marked = [node.key for node in family.nodes if node.query and node.key != subject.phase.node.key]
    host = kb.phase(marked[0]) if marked else None
    descents = [*subject.phase.descents, *(host.descents if host else ())]
    asked = [each for each in descents if each.parent_key == request.args.get("parent")]
    descent = next(iter(asked + descents), None)
    fractions = (subject.entry or subject.phase).crystal.fractions
    parent = _nearest_entry(kb, kb.phase(descent.parent_key), fractions) if descent else None
    return _Place(subject, family, host, descents, descent, parent)
