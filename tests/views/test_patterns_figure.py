import pytest

from crystalkin.views.drawing.printing import journal_style
from crystalkin.views.patterns import patterns_figure
from tests.crystals import build, perovskite, trirutile
from tests.powder.test_measured import simulated
from tests.powder.test_reflections import MIXED_RUTILE, row_of
from tests.views.legibility import check_lettering


@pytest.mark.parametrize("narrow", [False, True])
def test_the_measured_pattern_lies_over_both_and_no_text_collides(narrow):
    row = row_of(trirutile(), MIXED_RUTILE)
    with journal_style():
        figure = patterns_figure(row, simulated(0), narrow=narrow)
        assert {"$101$", "superlattice"} <= set(check_lettering(figure))
    child, parent = figure.axes
    assert [len(each.get_segments()) for each in child.collections] == [
        sum(line.superlattice == kind for line in row.reflections) for kind in (False, True)
    ]
    assert len(parent.collections[0].get_segments()) == len(row.parent_reflections)
    assert max(child.lines[-1].get_ydata()) == max(parent.lines[-1].get_ydata()) == 100


def test_weak_superlattice_lines_get_a_square_root_scale():
    sites = ("Sr", 0, 0.5, 0.25), ("Ti", 0, 0, 0), ("O", 0, 0, 0.25), ("O", 0.22, 0.72, 0)
    row = row_of(build(140, (5.5, 5.5, 7.8, 90, 90, 90), *sites), perovskite("Sr", "Ti", 3.9))
    with journal_style():
        assert {"$211$", "Intensity (%), square-root scale"} <= set(check_lettering(patterns_figure(row)))
