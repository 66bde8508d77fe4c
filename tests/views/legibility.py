"""Measure that nothing in a figure overlaps or is cut off."""

from itertools import combinations, pairwise
from unittest import mock

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text as Lettering

from crystalkin.views.drawing.scene import Line, Text


def overlap(a, b, slack=0.01):
    """Of two (left, top, right, bottom)."""
    return a[0] < b[2] - slack and b[0] < a[2] - slack and a[1] < b[3] - slack and b[1] < a[3] - slack


def inside(a, b, slack=0.01):
    return a[0] >= b[0] - slack and a[1] >= b[1] - slack and a[2] <= b[2] + slack and a[3] <= b[3] + slack


def extent(shape):
    if not isinstance(shape, Text):
        return shape.x, shape.y, shape.x + shape.width, shape.y + shape.height
    above, below = 0.72 * shape.size, 0.22 * shape.size
    if shape.upright:
        return shape.x, shape.y - above, shape.x + shape.width, shape.y + below
    return shape.x - above, shape.y - shape.width, shape.x + below, shape.y


def groups(scene, kind):
    return [group for group in scene.groups if group.kind.split()[0] == kind]


def check_tree(scene):
    whole = (0, 0, scene.width, scene.height)
    boxes = [extent(group.shapes[0]) for group in groups(scene, "phase")]
    texts = [extent(shape) for group in scene.groups for shape in group.shapes if isinstance(shape, Text)]
    assert all(inside(each, whole) for each in boxes + texts)
    for kind in (boxes, texts):
        assert not [pair for pair in combinations(kind, 2) if overlap(*pair)]
    for group in scene.groups:
        for text in (extent(shape) for shape in group.shapes if isinstance(shape, Text)):
            if group.kind.startswith("phase"):
                assert inside(text, extent(group.shapes[0]))
            else:
                assert not any(overlap(text, box) for box in boxes)

    segments = set()
    for group in groups(scene, "step"):
        line = next(shape for shape in group.shapes if isinstance(shape, Line))
        for (x1, y1), (x2, y2) in pairwise(line.points):
            assert y2 >= y1 and (x1 == x2 or y1 == y2)
            segments.add((line.points[0], (min(x1, x2), y1, max(x1, x2), y2)))
    for _, segment in segments:
        assert inside(segment, whole)
        assert not any(overlap(segment, each) for each in boxes + texts)
    for (parent, a), (other, b) in combinations(segments, 2):
        if parent != other and (a[0] == a[2]) == (b[0] == b[2]):
            assert not overlap(a, b, slack=-1), "the lines of two parents run together"


def check_lettering(figure):
    """As matplotlib sets it, and not as it was planned."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    with mock.patch.object(Lettering, "draw", autospec=True, side_effect=Lettering.draw) as draw:
        figure.draw(renderer)
    shown = {text for (text, _), _ in draw.call_args_list if text.get_visible() and text.get_text()}
    extents = [(text.get_text(), tuple(text.get_window_extent(renderer).extents)) for text in shown]
    assert [text for text, each in extents if not inside(each, figure.bbox.extents, slack=0.5)] == []
    overlapping = [(a[0], b[0]) for a, b in combinations(extents, 2) if overlap(a[1], b[1], slack=0.5)]
    assert not overlapping, overlapping
    return [text for text, _ in extents]
