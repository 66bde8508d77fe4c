"""How each kind of result reads in a table, and which columns it has in CSV."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from crystalkin.cli.output import Layout
from crystalkin.crystal.settings import Rule
from crystalkin.labels.groups import symbol
from crystalkin.schema.rows import (
    Comparison,
    FamilyScores,
    LabelRow,
    Link,
    MatchRow,
    NoveltyRow,
    TypeMatch,
    UniqueRow,
)
from crystalkin.views.captions import short_citation
from crystalkin.views.score_table import STEPS
from crystalkin.views.type_captions import type_line

if TYPE_CHECKING:
    from crystalkin.schema.diffraction_rows import Diffraction

_BEST = (
    "id",
    "dataset",
    "relation",
    "label",
    "via",
    "subgroup_index",
    "subgroup_kind",
    "shift",
    "formula",
    "name",
    "citation",
    "doi",
)
"""The best match's fields that get CSV columns of their own, to sort and filter by."""
_MOST_ORBITS = 12
_COUNTS = (
    "unique",
    "novel",
    "unique_novel",
    "stable",
    "sun",
    "sun_family",
    "known_type",
    "derived_type",
    "new_type",
)


def plain(columns: Sequence[str], headings: Sequence[str] | None = None) -> Layout:
    """Every column, or those named by `headings`, as it is."""
    shown = headings or columns
    return Layout(shown, lambda row: [dict(row).get(name) for name in shown], columns)


def _structure_cells(row: LabelRow) -> list[str | None]:
    return [row.id, row.formula, symbol(row.space_group) if row.space_group else None]


def _notes(row: LabelRow | UniqueRow) -> Iterator[str]:
    if row.error:
        yield row.error
    for repair in row.repairs:
        yield f"repaired: {repair}"


def _parents(row: LabelRow) -> Iterator[str]:
    for parent in row.parents:
        index = f", index {parent.subgroup_index}" if parent.subgroup_index else ""
        yield f"parent {parent.label}  ({parent.method}{index})"
    yield from _notes(row)


LABELS = Layout(
    ["id", "formula", "group", "label"],
    lambda row: [*_structure_cells(row), row.label or "refused"],
    list(LabelRow.model_fields),
    details=_parents,
)


UNIQUE = Layout(
    ["id", "formula", "duplicate_of"],
    lambda row: [row.id, row.formula, "refused" if row.error else row.duplicate_of],
    list(UniqueRow.model_fields),
    details=_notes,
)


def _evidence(link: Link) -> str:
    facts = [] if link.verified else ["labels only"]
    if link.relation != "same" and link.subgroup_index:
        facts.append(f"index {link.subgroup_index} ({link.subgroup_kind})")
    if link.shift is not None:
        facts.append(f"shift {link.shift:.2f} Å")
    if link.ignored_elements:
        facts.append(f"ignoring {' '.join(link.ignored_elements)}")
    return ", ".join(facts)


def _link_line(link: Link) -> str:
    via = f"via {link.via}" if link.via != link.label else None
    parts = [link.relation, f"{link.dataset} {link.id}", link.formula, link.label, via, _evidence(link)]
    return "  ".join(filter(None, [*parts, link.name, short_citation(link.citation)]))


def matches(top: int, rule: Rule) -> Layout:
    """A table shows the `top` best matches of each query."""

    def details(row: MatchRow) -> Iterator[str]:
        if row.reason and not row.error:
            yield row.reason
        yield from map(_link_line, row.matches[:top])
        if 0 < top < len(row.matches):
            yield f"and {len(row.matches) - top} more"
        if rule == "geometry" and not row.error and (row.structure_type or not row.matches):
            yield type_line(row)
        if guess := row.predicted_parent:
            yield f"predicted parent, not in your references: {guess.label}  (p = {guess.probability:.2f})"
        yield from _notes(row)

    def record(row: MatchRow) -> dict[str, Any]:
        best = {f"best_{name}": getattr(best, name) for best in row.matches[:1] for name in _BEST}
        return dict(row) | best | {f"type_{name}": value for name, value in row.structure_type or ()}

    return Layout(
        ["id", "formula", "group", "verdict", "references"],
        lambda row: [*_structure_cells(row), row.verdict or "refused", None if row.error else row.references],
        [
            *MatchRow.model_fields,
            *(f"best_{name}" for name in _BEST),
            *(f"type_{name}" for name in TypeMatch.model_fields),
        ],
        record,
        details,
    )


def comparison_lines(row: Comparison) -> Iterator[str]:
    yield f"{row.relation}: {row.formula} ({row.id}), {row.label}" if row.related else "not related"
    yield from _wrapped(row.explanation)
    if row.name or row.citation:
        yield from _wrapped(f"B: {'. '.join(filter(None, (row.name, row.citation)))}")
    if row.chain:
        yield "Maximal subgroups:"
        yield from (
            f"  ↓ {step.kind}{step.index:<3} {step.symbol} ({step.space_group})" for step in row.chain
        )
    moved = [(split, part) for split in row.splitting for part in split.parts if (part.shift or 0) >= 0.005]
    if moved:
        yield "Displacements, from the parent's orbit to the child's:"
        for split, part in sorted(moved, key=lambda pair: -(pair[1].shift or 0))[:_MOST_ORBITS]:
            yield f"  {part.shift:.2f} Å  {split.wyckoff} {split.species} → {part.wyckoff} {part.species}"
    if len(moved) > _MOST_ORBITS:
        yield f"  and {len(moved) - _MOST_ORBITS} smaller"


def diffraction_lines(row: "Diffraction") -> Iterator[str]:
    """What stands above the table of reflections."""
    yield f"child   {row.child.formula} ({row.child.id}), {row.child.label}"
    if parent := row.parent:
        origin = "predicted" if parent.predicted else parent.id
        origin = "idealised" if origin == parent.label else origin
        yield f"parent  {parent.formula} ({origin}), {parent.label}"
    if row.ignored_elements:
        yield f"left out of both: {' '.join(row.ignored_elements)}"
    yield from _wrapped(row.advice)
    yield from _wrapped(row.measured.summary if row.measured else "")
    source = "X-rays" if row.radiation == "xray" else "Neutrons"
    yield from ("", f"{source} of {row.wavelength:g} Å; intensities in per cent of the strongest line")


REFLECTIONS = Layout(
    ["hkl", "d", "two_theta", "child", "parent", ""],
    lambda line: [
        " ".join(map(str, line.hkl)),
        f"{line.d:.4f}",
        f"{line.two_theta:6.3f}",
        f"{line.child:6.2f}",
        None if line.parent is None else f"{line.parent:6.2f}",
        "superlattice" * line.superlattice,
    ],
    [],
)


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)


def _scores(scores: FamilyScores) -> list[str]:
    pairs = (scores.ft_disorder, scores.n_disorder), (scores.ft_order, scores.n_order)
    return ["-" if share is None else f"{share:.2%} ({number})" for share, number in pairs]


def _novelty_details(row: NoveltyRow) -> Iterator[str]:
    yield f"against {', '.join(row.against)} by the {row.rule} rule; the columns count ordered queries"
    if row.funnel:
        steps = (
            f"{row.funnel[step]:,} {title.lower()}" for step, title in STEPS.items() if step in row.funnel
        )
        yield f"{' → '.join(steps)}, of them {row.funnel['unexplored']:,} unexplored"
    counts = ((name, getattr(row, name)) for name in _COUNTS)
    yield ", ".join(f"{name} {number:,}" for name, number in counts if number is not None)
    yield "verdicts: " + ", ".join(
        f"{number:,} {verdict}" for verdict, number in row.verdicts.items() if number
    )
    yield f"distinct families: {row.families}, of them new: {row.new_families}"
    yield "by the paper's rule: FT_disorder {}, FT_order {}".format(*_scores(row.paper))


NOVELTY = Layout(
    ["name", "total", "failed", "evaluated", "known", "unexplored", "FT_disorder", "FT_order"],
    lambda row: [row.name, row.total, row.failed, row.evaluated, row.known, row.unexplored, *_scores(row)],
    [
        *dict.fromkeys(["name", "total", "failed", "evaluated", *NoveltyRow.model_fields]),
        *(f"paper_{name}" for name in FamilyScores.model_fields),
    ],
    lambda row: dict(row) | {f"paper_{name}": value for name, value in row.paper},
    _novelty_details,
)
