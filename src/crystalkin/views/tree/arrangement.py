"""Where a family's phases go: rows by point-group order, and places in the rows from Graphviz.

A level with many phases takes several rows, so that the tree keeps the shape of a page. All the arrows
of one parent share a trunk, which takes one narrow place in each row that it passes.
"""

import math
import threading
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from crystalkin.crystal.errors import CrystalkinError
from crystalkin.labels.groups import point_group_order
from crystalkin.schema.rows import Family

SPACING = 7
"""Points between neighbours in a row."""
TRUNK_WIDTH = 8

_LEAST_ROW_WIDTH = 460  # Points. With the axis, that is a journal's full page width.
_ROW_PITCH = 115  # Points of height for each row, allowing for rows that are not full.
_graphviz = threading.Lock()  # It keeps global state.


class Row(NamedTuple):
    order: int
    """Of the point groups in it."""
    phases: dict[str, float]
    """The centre of each phase's box."""
    trunks: dict[str, float]
    """Where the trunk of each parent passes."""


def lay_out(family: Family, widths: Mapping[str, float]) -> list[Row]:
    """The rows from the top. The leftmost box or trunk starts at 0."""
    children = defaultdict(list)
    for edge in family.edges:
        children[edge.parent_key].append(edge.child_key)
    limit = max(_LEAST_ROW_WIDTH, math.sqrt(_ROW_PITCH * sum(w + SPACING for w in widths.values())))
    rows = _fill_rows(family, children, widths, limit)
    level = {key: number for number, row in enumerate(rows) for key in row.phases}
    for parent in level:
        for row in rows[level[parent] + 1 : max(map(level.__getitem__, children[parent]), default=0)]:
            row.trunks[parent] = 0
    _place(rows, children, widths, limit)
    return rows


def _fill_rows(
    family: Family, children: Mapping[str, list[str]], widths: Mapping[str, float], limit: float
) -> list[Row]:
    orders = {node.key: point_group_order(node.space_group) for node in family.nodes}
    bands = defaultdict(list)
    for key in _depth_first(orders, children):
        bands[orders[key]].append(key)
        for child in children[key]:  # No subgroup is larger than its group, so no arrow points up.
            orders[child] = min(orders[child], orders[key])

    rows: list[Row] = []
    for order, keys in sorted(bands.items(), reverse=True):
        generation = dict.fromkeys(keys, 0)
        for key in keys:
            for child in generation.keys() & children[key]:
                generation[child] = max(generation[child], generation[key] + 1)
        # A parent within the level goes first, so that its children need no row of their own.
        keys.sort(key=lambda key: (generation.keys().isdisjoint(children[key]), generation[key]))
        total = sum(widths[key] + SPACING for key in keys)
        used = [0.0] * min(math.ceil(total / limit), len(keys))
        rows += [Row(order, {}, {}) for _ in used]
        earliest = dict.fromkeys(keys, 0)
        for key in keys:
            free = (n for n in range(earliest[key], len(used)) if used[n] + widths[key] <= 1.15 * limit)
            # Dealing siblings out over the rows keeps them in a column, and their trunk straight.
            dealt = generation.keys().isdisjoint(children[key])
            number = min(free, key=used.__getitem__ if dealt else int, default=len(used))
            if number == len(used):
                used.append(0)
                rows.append(Row(order, {}, {}))
            used[number] += widths[key] + SPACING
            rows[number - len(used)].phases[key] = 0
            for child in earliest.keys() & children[key]:
                earliest[child] = max(earliest[child], number + 1)
    return [row for row in rows if row.phases]


def _depth_first(orders: Mapping[str, int], children: Mapping[str, list[str]]) -> list[str]:
    """Each phase after all its parents, and close to its siblings."""
    waiting = dict.fromkeys(orders, 0)
    for key in orders:
        for child in children[key]:
            waiting[child] += 1
    stack, visited = [key for key in reversed(waiting) if not waiting[key]], []
    while stack:
        visited.append(key := stack.pop())
        for child in reversed(children[key]):
            waiting[child] -= 1
            if not waiting[child]:
                stack.append(child)
    return visited


def _place(
    rows: list[Row], children: Mapping[str, list[str]], widths: Mapping[str, float], limit: float
) -> None:
    """Graphviz sees numbers alone, never a user's text."""
    places = [(n, key) for n, row in enumerate(rows) for key in (*row.phases, *row.trunks)]
    names = {place: str(number) for number, place in enumerate(places)}
    sizes = {(n, key): widths[key] if key in rows[n].phases else TRUNK_WIDTH for n, key in places}
    lines = [
        f'digraph {{ nodesep={SPACING / 72}; splines=none; ratio=compress; size="{1.05 * limit / 72},10000";',
        'nslimit=20; node [shape=box, fixedsize=true, label=""]; top [width=0];',
        *(f"{names[place]} [width={sizes[place] / 72}];" for place in places),
    ]
    with_parent = {child for each in children.values() for child in each}
    for n, key in places:
        if key in rows[n].phases and key not in with_parent:  # This keeps separate trees on the same rows.
            lines.append(f"top -> {names[n, key]} [minlen={n + 1}];")
        for below in rows[n + 1 : n + 2]:
            lines += [f"{names[n, key]} -> {names[n + 1, c]};" for c in children[key] if c in below.phases]
            if key in below.trunks:
                lines.append(f"{names[n, key]} -> {names[n + 1, key]} [weight=3];")
    try:
        import pygraphviz
    except ImportError as error:
        raise CrystalkinError(
            f"drawing a tree needs Graphviz's system libraries ({error}); on Debian or Ubuntu, "
            "run `apt install libexpat1 libglib2.0-0 libx11-6 libxext6 libxrender1`"
        ) from None
    with _graphviz:
        graph = pygraphviz.AGraph(string="\n".join([*lines, "}"]))
        graph.layout("dot")
        centres = {place: float(graph.get_node(names[place]).attr["pos"].split(",")[0]) for place in places}
        graph.close()
    left = min(centres[place] - sizes[place] / 2 for place in places)
    for n, key in places:
        (rows[n].phases if key in rows[n].phases else rows[n].trunks)[key] = centres[n, key] - left
