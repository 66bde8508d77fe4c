"""The family tree as a figure. One scene serves SVG, PDF, PNG, the notebook and the explorer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle, groupby, pairwise

from crystalkin.schema.rows import Family, FamilyEdge
from crystalkin.schema.type_rows import TypeNode
from crystalkin.views.captions import step_of
from crystalkin.views.drawing.lettering import write
from crystalkin.views.drawing.saving import Destination, figure_format, write_file
from crystalkin.views.drawing.scene import MUTED, Box, Group, Line, Point, Scene, Shape, arrow_head
from crystalkin.views.drawing.svg import to_svg
from crystalkin.views.tree.arrangement import TRUNK_WIDTH, Row, lay_out
from crystalkin.views.tree.cards import BLUE, Card, card_of, draw_card, draw_legend, step_label
from crystalkin.views.tree.routes import Landing, cross_gap

MOST_PHASES = 200
"""A larger family is drawn as the phases nearest the query, and the legend says so."""
MOST_TYPES = 30
"""A larger tree of structure types is drawn as those with most phases, and all that lie above them."""

_MARGIN = 8.0
_AXIS = 42.0
_LEFT = _AXIS + 10
_LEGEND_WIDTH = 262.0
_TRACK = 5.5
_STUB = 21.0  # From the last track to a box: room for an arrow's label.
_BAND = "#f4f5f7"
_ARROWS = ["#33383d", "#b3470a", "#13795b", "#8a3fa8", "#8c6d00", "#c2255c", "#0f7c91"]
"""In a large tree each parent's arrows have a colour, so that the eye can follow a long trunk."""
_SMALL_TREE = 12
_AXIS_TITLE = "Point-group order"
_NOTES = [
    "Arrows lead from group to subgroup, with the kind and index of the step.",
    "t: the lattice is kept; k: the point group is kept; general: neither is.",
]

Linker = Callable[[str, str | None], str | None]
"""The address for a phase's key alone, or with that of a parent. None makes no link."""


def tree_svg(family: Family) -> str:
    return to_svg(tree_scene(family))


def save_tree(family: Family, path: Destination) -> None:
    """As SVG, PDF or PNG, by the name's ending."""
    write_file(path, tree_bytes(family, figure_format(path)))


def tree_bytes(family: Family, format: str) -> bytes:
    if format == "svg":
        return tree_svg(family).encode()
    from crystalkin.views.drawing.printing import figure_bytes, journal_style, scene_figure

    with journal_style():
        return figure_bytes(scene_figure(tree_scene(family)), format)


def tree_scene(family: Family, link: Linker | None = None, marked: str = "query") -> Scene:
    """`marked` is the legend's word for the phases that stand out."""
    total, notes = len(family.nodes), _NOTES if family.edges else []
    types = [node for node in family.nodes if isinstance(node, TypeNode)]
    if len(types) > MOST_TYPES:
        family = _commonest(types, family.edges)
        notes = [*notes, f"The {len(family.nodes)} most common types are shown, of {total:,}."]
    elif total > MOST_PHASES:
        family = _nearest(family)
        notes = [*notes, f"The {len(family.nodes)} phases nearest the {marked} are shown, of {total:,}."]
    arrivals = defaultdict(list)
    for edge in family.edges:
        arrivals[edge.child_key].append(edge)
    text_width = 150 if total <= _SMALL_TREE else 105
    cards = {
        node.key: card_of(node, text_width, max(70, sum(map(_port_width, arrivals[node.key])) + 4))
        for node in family.nodes
    }
    rows = lay_out(family, {key: card.width for key, card in cards.items()}) if cards else []
    inner = max((x + cards[key].width / 2 for row in rows for key, x in row.phases.items()), default=0)
    inner = max([inner, *(x + TRUNK_WIDTH / 2 for row in rows for x in row.trunks.values())])
    full = max([inner, _LEGEND_WIDTH if family.edges else 150])
    for places in (places for row in rows for places in (row.phases, row.trunks)):
        places.update({key: x + _LEFT + (full - inner) / 2 for key, x in places.items()})

    tops, routes = _route(rows, cards, arrivals)
    bottoms = [
        top + max(cards[key].height for key in row.phases) for top, row in zip(tops, rows, strict=True)
    ]
    width = _LEFT + full + _MARGIN + 4
    axis, bottom = _draw_axis(rows, tops, bottoms, width - _MARGIN / 2)
    legend, bottom = draw_legend(_LEFT, bottom + 8, full, marked, notes, bool(types))
    # The query's own arrows go last, on top of the trunks that they share.
    edges = sorted(family.edges, key=lambda edge: cards[edge.child_key].node.query)
    parents = dict.fromkeys(parent for parent, _ in routes)
    colours = dict(zip(parents, cycle(_ARROWS[:1] if total <= _SMALL_TREE else _ARROWS)))
    arrows = [
        _draw_arrow(
            edge,
            routes[edge.parent_key, edge.child_key],
            BLUE if cards[edge.child_key].node.query else colours[edge.parent_key],
            link,
        )
        for edge in edges
    ]
    phases = [
        draw_card(cards[key], x, top, link(key, None) if link else None)
        for top, row in zip(tops, rows, strict=True)
        for key, x in sorted(row.phases.items(), key=lambda item: item[1])
    ]
    return Scene(width, bottom + _MARGIN, "Family tree", [axis, *arrows, *phases, legend])


def _nearest(family: Family) -> Family:
    neighbours: dict[str, list[str]] = defaultdict(list)
    for edge in family.edges:
        neighbours[edge.child_key].insert(0, edge.parent_key)
        neighbours[edge.parent_key].append(edge.child_key)
    queue = [node.key for node in family.nodes if node.query] or [family.nodes[0].key]
    seen = set(queue)
    for key in queue:
        new = [each for each in neighbours[key] if each not in seen]
        seen.update(new)
        queue += new
    kept = set(queue[:MOST_PHASES])
    return Family(
        nodes=[node for node in family.nodes if node.key in kept],
        edges=[edge for edge in family.edges if {edge.parent_key, edge.child_key} <= kept],
    )


def _commonest(types: list[TypeNode], edges: list[FamilyEdge]) -> Family:
    kept: set[str] = set()
    for node in sorted(types, key=lambda node: (not node.query, -node.phases)):
        new = {node.key} if len(kept) < MOST_TYPES else set()
        while new:
            kept |= new
            new = {edge.parent_key for edge in edges if edge.child_key in new} - kept
    return Family(
        nodes=[node for node in types if node.key in kept],
        edges=[edge for edge in edges if edge.child_key in kept],
    )


def _label_width(edge: FamilyEdge) -> float:
    last = step_label(edge, 4, 0)[-1]
    return last.x + last.width


def _port_width(edge: FamilyEdge) -> float:
    return _label_width(edge) + 18


def _landings(
    row: Row, starts: Mapping[str, float], cards: Mapping[str, Card], arrivals: Mapping[str, list[FamilyEdge]]
) -> Iterator[Landing]:
    """Each arrow has a stretch of its child's top edge, which also holds its label."""
    for parent, x in row.trunks.items():
        yield Landing(parent, None, x, x - TRUNK_WIDTH / 2, x + TRUNK_WIDTH / 2)
    for key, centre in row.phases.items():
        edges, width = sorted(arrivals[key], key=lambda edge: starts[edge.parent_key]), cards[key].width
        left, spare = centre - width / 2, width - sum(map(_port_width, edges))
        for edge in edges:
            right = left + _port_width(edge) + spare / len(edges)
            lowest, highest = left + 8, right - max(8, _label_width(edge))
            yield Landing(edge.parent_key, key, min((left + right) / 2, highest), lowest, highest)
            left = right


def _route(
    rows: list[Row], cards: Mapping[str, Card], arrivals: Mapping[str, list[FamilyEdge]]
) -> tuple[list[float], dict[tuple[str, str], list[Point]]]:
    """Each row's top, and the corners of each (parent, child) arrow."""
    tops = [2 * _MARGIN] if rows else []
    trunks: dict[str, list[Point]] = {}
    routes = {}
    for above, row in pairwise(rows):
        trunks |= {key: [(x, tops[-1] + cards[key].height)] for key, x in above.phases.items()}
        starts = {key: trunks[key][-1][0] for key in (*above.phases, *above.trunks)}
        ends, tracks = cross_gap(starts, list(_landings(row, starts, cards, arrivals)))
        first_track = tops[-1] + max(cards[key].height for key in above.phases) + 9
        tops.append(first_track + _TRACK * max(tracks.values(), default=0) + _STUB)
        onward = {}
        for (parent, child), x in ends.items():
            y = first_track + _TRACK * tracks[parent]
            points = trunks[parent] + ([] if x == starts[parent] else [(starts[parent], y), (x, y)])
            if child is None:
                onward[parent] = points
            else:
                routes[parent, child] = [*points, (x, tops[-1])]
        trunks = onward
    return tops, routes


def _draw_arrow(edge: FamilyEdge, route: list[Point], colour: str, link: Linker | None) -> Group:
    query, (x, y) = colour == BLUE, route[-1]
    y -= 0.9 if query else 0.3
    shapes: list[Shape] = [
        Line((*route[:-1], (x, y - 4)), colour, 1.3 if query else 0.7),
        arrow_head(x, y, colour),
        *step_label(edge, x + 4, y - 7.5, colour),
    ]
    if link:  # The arrow's head and label make one target.
        shapes.append(Box(x - 8, y - _STUB + 2, _port_width(edge) - 4, _STUB - 2, "transparent"))
    title = f"{step_of(edge)} from {edge.parent}"
    if edge.shift is not None and edge.strain is not None:
        title += f"\nshift {edge.shift:.2f} Å, strain {edge.strain:.1%}"
    return Group("step", shapes, title, link(edge.child_key, edge.parent_key) if link else None)


def _draw_axis(rows: list[Row], tops: list[float], bottoms: list[float], right: float) -> tuple[Group, float]:
    """A band for each point-group order, and where the axis ends."""
    shapes: list[Shape] = []
    for order, numbers in groupby(range(len(rows)), key=lambda number: rows[number].order):
        band = list(numbers)
        top, bottom = tops[band[0]] - 4, bottoms[band[-1]] + 4
        middle = (top + bottom) / 2
        shapes += [
            Box(_AXIS, top, right - _AXIS, bottom - top, _BAND),
            Line(((_AXIS - 3, middle), (_AXIS, middle)), MUTED),
            write(_AXIS - 6, middle + 3.2, str(order), 9.5, align=1),
        ]
    title = write(_MARGIN + 8, 0, _AXIS_TITLE, 9.5)
    end = max([*bottoms, title.width + 2]) + 4
    shapes += [
        Line(((_AXIS, end), (_AXIS, 8)), MUTED),
        arrow_head(_AXIS, 4, MUTED, down=False),
        title._replace(y=(end + 4 + title.width) / 2, upright=False),
    ]
    return Group("axis", shapes), end
