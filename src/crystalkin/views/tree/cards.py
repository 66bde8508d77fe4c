"""The box of one phase in a tree, and the legend that explains it."""

from collections.abc import Iterator
from typing import NamedTuple

from crystalkin.labels.groups import symbol
from crystalkin.schema.rows import FamilyEdge, FamilyNode
from crystalkin.schema.type_rows import TypeNode
from crystalkin.views.captions import compound_of, entries_of, state_of, step_of
from crystalkin.views.drawing.lettering import (
    break_label,
    shorten,
    typeset_formula,
    typeset_group,
    width_of,
    write,
)
from crystalkin.views.drawing.scene import INK, MUTED, WHITE, Box, Group, Shape, Text

BLUE = "#0b5cad"
SMALL = 8.0

_DISORDERED = "#f7dcab"  # A clear grey in greyscale.
_SYMBOL, _LABEL, _ENTRY = 12.0, 8.5, 7.5
_HEAD, _LEADING, _PADDING = 17.0, 10.0, 5.0
_MOST_LABEL_LINES = 6


class Card(NamedTuple):
    """A phase's text, broken into lines."""

    node: FamilyNode
    compound: list[str]
    """Its name, and its formula."""
    label: list[str]
    entries: list[str]
    width: float
    height: float


def card_of(node: FamilyNode, text_width: float, least_width: float) -> Card:
    label = break_label(node.label, _LABEL, text_width, _MOST_LABEL_LINES)
    if len(label) > 3:
        text_width *= 1.5
        label = break_label(node.label, _LABEL, text_width, _MOST_LABEL_LINES)
    entries = _entry_lines(node, text_width)
    widths = [_heading(node, 0, 0)[1], *(width_of(line, _LABEL) for line in label)]
    compound = [shorten(text, _LABEL, text_width) for text in (node.name, node.formula) if text]
    widths += [width_of(line, _LABEL) for line in compound[: bool(node.name)]]
    widths += [typeset_formula(0, 0, line, _LABEL)[1] for line in compound[bool(node.name) :]]
    width = max(widths + [width_of(line, _ENTRY) for line in entries]) + 2 * _PADDING
    height = _HEAD + _LEADING * len(compound + label + entries) + 4
    return Card(node, compound, label, entries, max(width, least_width), height)


def _entry_lines(node: FamilyNode, width: float) -> list[str]:
    if node.inferred:
        return ["inferred"]
    if isinstance(node, TypeNode):
        return [state_of(node)]
    ids, lines = node.structures + node.with_traces, list[str]()
    for shown, id in enumerate(ids):
        short = shorten(id, _ENTRY, width) or "?"
        if lines and width_of(f"{lines[-1]}, {short}", _ENTRY) <= width:
            lines[-1] += f", {short}"
        elif len(lines) < (2 if len(ids) == shown + 1 else 1):
            lines.append(short)
        else:
            return [*lines, f"and {len(ids) - shown:,} more"]
    return lines


def _heading(node: FamilyNode, x: float, y: float) -> tuple[list[Shape], float]:
    shapes, end = typeset_group(x, y, node.space_group, _SYMBOL, WHITE if node.query else INK)
    number = write(end + 3, y, f"({node.space_group})", SMALL, colour=WHITE if node.query else MUTED)
    return [*shapes, number], number.x + number.width


def _frame(x: float, y: float, width: float, height: float, ordered: bool, inferred: bool) -> Box:
    fill, radius = (WHITE, 0) if ordered else (_DISORDERED, min(6, height / 2.5))
    return Box(x, y, width, height, fill, INK, radius=radius, dashed=inferred)


def draw_card(card: Card, centre: float, top: float, link: str | None) -> Group:
    node, left = card.node, centre - card.width / 2
    frame = _frame(left, top, card.width, card.height, node.ordered, node.inferred)
    shapes: list[Shape] = [frame]
    if node.query:
        shapes = [
            frame._replace(stroke=BLUE, weight=1.8),
            Box(left, top, card.width, _HEAD - 1, BLUE, radius=frame.radius),
            Box(left, top + _HEAD / 2, card.width, _HEAD / 2 - 0.5, BLUE),
        ]
    shapes += _heading(node, centre - _heading(node, 0, 0)[1] / 2, top + 12.7)[0]
    lines = [(line, _LABEL, INK) for line in card.compound + card.label]
    lines += [(line, _ENTRY, MUTED) for line in card.entries]
    for number, (line, size, colour) in enumerate(lines):
        y = top + _HEAD + 8.5 + _LEADING * number
        if node.formula and number == len(card.compound) - 1:
            shapes += typeset_formula(centre - typeset_formula(0, 0, line, size)[1] / 2, y - 0.6, line, size)[
                0
            ]
        else:
            shapes.append(write(centre, y, line, size, align=0.5, colour=colour))
    title = [
        f"{symbol(node.space_group)}, {state_of(node)}",
        node.label,
        compound_of(node),
        entries_of(node, 20),
    ]
    title += [node.citation or ""]
    state = "type" if isinstance(node, TypeNode) else state_of(node).replace(",", "")
    kind = f"phase {state}" + " query" * node.query
    return Group(kind, shapes, "\n".join(filter(None, title)), link)


def step_label(edge: FamilyEdge, x: float, y: float, colour: str = INK) -> list[Text]:
    """Such as `t2`, with the letter in italics as in International Tables."""
    step = step_of(edge)
    if edge.subgroup_kind in ("t", "k"):
        letter = write(x, y, step[0], SMALL + 1, italic=True, colour=colour)
        return [letter, write(x + letter.width + 1, y, step[1:], SMALL + 1, colour=colour)]
    return [write(x, y, step, SMALL, colour=colour)]


def draw_legend(
    left: float, top: float, width: float, marked: str, notes: list[str], types: bool
) -> tuple[Group, float]:
    """The legend, flowed into the width, and its bottom."""
    shapes: list[Shape] = []
    x, y = left, top + 8
    for swatch, name in _swatches(marked, types):
        if x > left and x + 19 + width_of(name, SMALL) > left + width:
            x, y = left, y + 13
        text = write(x + 19, y, name, SMALL)
        shapes += [swatch._replace(x=x, y=y - 7), text]
        x = text.x + text.width + 11
    y += 3
    for note in notes:
        y += 10.5
        shapes.append(write(left, y, note, SMALL, colour=MUTED))
    return Group("legend", shapes), y + 3


def _swatches(marked: str, types: bool) -> Iterator[tuple[Box, str]]:
    yield _frame(0, 0, 15, 9, ordered=True, inferred=False), "structure type" if types else "ordered"
    if not types:
        yield _frame(0, 0, 15, 9, ordered=False, inferred=False), "disordered"
    yield _frame(0, 0, 15, 9, ordered=True, inferred=True), "inferred, no entry"
    yield Box(0, 0, 15, 9, BLUE, BLUE), marked
