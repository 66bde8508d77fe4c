import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from crystalkin.crystal.errors import QueryError
from crystalkin.schema.rows import FamilyScores, NoveltyRow
from crystalkin.views.drawing.printing import journal_style
from crystalkin.views.novelty import novelty_figure, save_novelty
from crystalkin.views.score_table import wilson_interval
from tests.views.legibility import check_lettering
from tests.views.sample_entries import ODD_ID


def scores(name, evaluated, disorder, order, unexplored=0, steps=()):
    def counts(n_disorder, n_order):
        shares = [count / evaluated if evaluated else None for count in (n_disorder, n_order)]
        return {"n_disorder": n_disorder, "n_order": n_order, "ft_disorder": shares[0], "ft_order": shares[1]}

    return NoveltyRow(
        name=name,
        total=evaluated,
        failed=0,
        evaluated=evaluated,
        known=0,
        unexplored=unexplored,
        families=evaluated,
        funnel=dict.fromkeys(steps, evaluated * 199 // 200) | {"generated": evaluated} if steps else {},
        new_families=evaluated // 2,
        disorder_by_space_group=disorder,
        order_by_space_group=order,
        paper=FamilyScores(**counts(0, sum(order.values()))),
        **counts(sum(disorder.values()), sum(order.values())),
    )


@given(st.integers(1, 10**6), st.floats(0, 1))
def test_the_interval_is_wilsons(total, share):
    count = round(share * total)
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert wilson_interval(count, total) == pytest.approx(expected, abs=1e-7)


def test_bars_add_up_to_the_score_and_p1_comes_first_and_is_hatched():
    split = {1: 40, 2: 5, 8: 4, 12: 3, 38: 3, 160: 3, 166: 1, 225: 1}
    with journal_style():
        disorder, order, uncovered, _ = novelty_figure([scores("a", 1000, split, {62: 20}, 850)]).axes
    first, *rest = disorder.patches
    assert (first.get_x(), first.get_width()) == (0, 4) and first.get_hatch()
    assert not any(bar.get_hatch() for bar in [*rest, *order.patches])
    assert rest[-1].get_x() + rest[-1].get_width() == pytest.approx(6)
    assert [bar.get_width() for bar in (*order.patches, *uncovered.patches)] == [2, 85]
    assert disorder.lines[0].get_xdata() == pytest.approx([4.69, 7.65], abs=0.01)


@st.composite
def sets(draw):
    evaluated = draw(st.sampled_from([0, 1, 30, 10_000, 2_000_000]))
    groups = st.sampled_from([1, 14, 88, 137, 138, 142, 194, 227])
    split = st.dictionaries(groups, st.integers(1, max(evaluated // 8, 1)), max_size=min(evaluated, 8))
    name = draw(st.sampled_from(["a", "DiffCSP++", "runs/" * 30 + "samples.extxyz", ODD_ID, "two\nlines"]))
    steps = *draw(st.sampled_from([(), ("stable", "novel")])), "unique", "no_relative", "unexplored"
    return scores(name, evaluated, draw(split), draw(split), draw(st.integers(0, evaluated)), steps)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(sets(), min_size=1, max_size=8))
def test_no_text_overlaps_or_is_cut_off(rows):
    with journal_style():
        assert "95% interval" in check_lettering(novelty_figure(rows))


@pytest.mark.parametrize("ending", ["svg", "pdf", "png"])
@pytest.mark.filterwarnings("error")
def test_a_name_is_not_read_as_mathematics(tmp_path, ending):
    rows = [scores(name, 1, {1: 1}, {1: 1}, 1) for name in ("$\\nosuch$", ODD_ID, "bad\udcffbyte")]
    save_novelty(rows, tmp_path / f"novelty.{ending}")
    assert (tmp_path / f"novelty.{ending}").stat().st_size > 10_000
    with journal_style():
        assert "$\\nosuch$\nn = 1" in check_lettering(novelty_figure(rows))


def test_no_set_is_an_error(tmp_path):
    with pytest.raises(QueryError, match="at least one set"):
        save_novelty([], tmp_path / "novelty.svg")
