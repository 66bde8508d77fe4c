import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import crystalkin
from crystalkin.crystal.errors import CrystalkinError
from crystalkin.labels.groups import point_group_order, symbol
from crystalkin.readers import ReadOptions, Scan, scan
from crystalkin.views.drawing.lettering import typeset_group
from crystalkin.views.drawing.printing import journal_style, scene_figure
from crystalkin.views.drawing.scene import Line
from crystalkin.views.symbols import parts
from crystalkin.views.terminal import tree_text
from crystalkin.views.tree.figure import MOST_PHASES, save_tree, tree_scene, tree_svg
from tests.views.legibility import check_lettering, check_tree, extent, groups, inside, overlap
from tests.views.sample_entries import ODD_ID, family

LONG_LABEL = "a_b_c_e12_f40_14_" + "_".join(["{2(Al+Fe+Mg+Si+Ti+VAC),12O,3(Ca+K+Na)}"] * 12)
SMALL = family(
    [
        (225, "a_225_{Cu+Pt}", []),
        (221, "a_c_221_Cu_{Cu+Pt}", ["mixed", *map(str, range(30))]),
        (14, LONG_LABEL, ["x" * 500]),
        (123, "a_d_123_Cu_Pt", [ODD_ID, "bell\x07\x1b[31m"]),
    ],
    [(0, 1, "k", 4), (1, 2, "general", 96), (0, 3, "general", 6), (1, 3, "t", 3)],
)


@st.composite
def families(draw):
    labels = st.sampled_from(["a_1_C", "a_b_c2_44_Ge_S_{Cu,S}", "a_c_216_S_{Cu+Ge}", LONG_LABEL])
    ids = st.lists(st.text(min_size=1, max_size=40), max_size=4)
    size = draw(st.integers(1, 30))
    numbers = st.sampled_from([1, 2, 14, 62, 136, 194, 227])
    phases = draw(st.lists(st.tuples(numbers, labels, ids), min_size=size, max_size=size))
    phases.sort(key=lambda phase: -point_group_order(phase[0]))
    step = st.tuples(st.sampled_from(["t", "k", "general"]), st.integers(1, 2000))
    steps = [
        (parent, child, *draw(step))
        for child in range(1, size)
        for parent in draw(st.sets(st.integers(0, child - 1), max_size=4))
    ]
    return family(phases, steps)


@given(families())
def test_any_family_is_legible_and_higher_order_is_higher(tree):
    scene = tree_scene(tree, link=lambda key, parent: f"{parent}>{key}")
    check_tree(scene)
    boxes = {group.link.split(">")[1]: extent(group.shapes[0]) for group in groups(scene, "phase")}
    assert len(boxes) == len(tree.nodes)
    for a in tree.nodes:
        for b in tree.nodes:
            if point_group_order(a.space_group) > point_group_order(b.space_group):
                assert boxes[a.key][3] < boxes[b.key][1]
    arrows = {tuple(group.link.split(">")): group.shapes for group in groups(scene, "step")}
    assert set(arrows) == {(edge.parent_key, edge.child_key) for edge in tree.edges}
    for (parent, child), (line, head, *_) in arrows.items():
        assert inside(line.points[0] * 2, boxes[parent]) and inside(head.points[0] * 2, boxes[child], slack=1)
    ElementTree.fromstring(tree_svg(tree))


def test_the_largest_family_of_the_shared_data_is_legible(shared, tmp_path):
    """The orderings of rutile in Mn-O-F."""
    formula = re.compile(r"_chemical_formula_sum +'((Mn|O|F)\d+ ?){3}'")
    everything = scan([shared / "data" / "mp20", shared / "data" / "mpts52"])
    records = [record for record in everything if formula.search(record.content)]
    with crystalkin.open(tmp_path / "db", jobs=1) as kb:
        kb.ingest(Scan("mp", lambda _: iter(records), ReadOptions()), dataset="mp", kind="computed")
        tree = kb.family("mp-755424")
    assert len(tree.nodes) > 40
    scene = tree_scene(tree)
    check_tree(scene)
    assert scene.width < 1100 and 0.6 < scene.height / scene.width < 1.6


def test_past_the_limit_the_nearest_phases_are_drawn_and_the_legend_says_so():
    size = MOST_PHASES + 50
    phases = [(225, "a_225_{Cu+Pt}", []), *((1, "a2_1_{Cu,Pt}", [f"id{n}"]) for n in range(1, size))]
    scene = tree_scene(family(phases, [(0, n, "general", 96) for n in range(1, size)]))
    check_tree(scene)
    assert len(groups(scene, "phase")) == MOST_PHASES
    assert sum("query" in group.kind for group in scene.groups) == 1
    assert f"of {size}." in groups(scene, "legend")[0].shapes[-1].text


def test_a_chain_deeper_than_the_call_stack_is_written_out():
    size = 1100
    chain = family([(1, "a_1_C", ["id"])] * size, [(n - 1, n, "k", 2) for n in range(1, size)])
    assert len(tree_text(chain).splitlines()) == size


def test_the_lettering_of_pdf_and_png_does_not_overlap():
    with journal_style():
        assert "general 96" in check_lettering(scene_figure(tree_scene(SMALL)))


def test_a_browser_keeps_the_text_of_the_svg_in_its_boxes(page, tmp_path):
    save_tree(SMALL, tmp_path / "tree.svg")
    page.goto((tmp_path / "tree.svg").as_uri())
    measure = """groups => groups.map(group => [...group.querySelectorAll("rect:first-of-type, text")]
        .map(shape => shape.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height]))"""
    phases = page.eval_on_selector_all(".phase", measure)
    assert len(phases) == 4
    for box, *texts in phases:
        assert all(inside(text, box, slack=1) for text in texts)
        assert not any(overlap(a, b, slack=2) for a in texts for b in texts if a is not b)


def test_every_symbol_is_typeset_whole():
    marks = {"bar": "-", "screw": "_"}
    for number in range(1, 231):
        assert "".join(marks.get(role, "") + text for role, text in parts(number)) == symbol(number)
    letter, four, bar, two, screw, _ = typeset_group(0, 0, 113, 10)[0]  # P-42_1m
    assert letter.italic and not four.italic
    assert isinstance(bar, Line) and four.x < bar.points[0][0] < bar.points[1][0] < two.x
    assert screw.text == "1" and screw.y > 0 and screw.size < 10


def test_the_kinds_of_phase_differ_in_greyscale():
    phases = [
        (225, "a_225_{Cu+Pt}", []),
        (139, "a_139_{Cu+Pt}", ["a"]),
        (2, "a_2_Cu", ["b"]),
        (1, "a_1_Cu", ["c"]),
    ]
    scene = tree_scene(family(phases, []))
    inferred, disordered, ordered, query = (group.shapes[0] for group in groups(scene, "phase"))

    def grey(box):
        return Image.new("RGB", (1, 1), box.fill).convert("L").getpixel((0, 0))

    assert grey(ordered) - grey(disordered) > 25 and disordered.radius > ordered.radius
    assert inferred.dashed and not disordered.dashed
    assert query.weight > 2 * ordered.weight


def test_ids_stay_text_in_svg():
    root = ElementTree.fromstring(tree_svg(SMALL))
    tags = {element.tag.partition("}")[2] for element in root.iter()}
    assert tags == {"svg", "g", "title", "rect", "text", "path", "polygon"}
    whole = "".join(root.itertext())
    assert ODD_ID in whole and LONG_LABEL in whole


@pytest.mark.parametrize("ending, start", [("svg", b"<svg"), ("PDF", b"%PDF"), ("png", b"\x89PNG")])
@pytest.mark.filterwarnings("error")
def test_each_format_is_the_same_every_time_whatever_the_matplotlib_settings(tmp_path, ending, start):
    first, second = tmp_path / f"first.{ending}", tmp_path / f"second.{ending}"
    save_tree(SMALL, first)
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight", "font.weight": "bold"}):
        save_tree(SMALL, str(second))
    assert first.read_bytes().startswith(start)
    assert first.read_bytes() == second.read_bytes()
    assert b"/Type3" not in first.read_bytes()


def test_a_figure_that_cannot_be_written_says_why(tmp_path):
    with pytest.raises(CrystalkinError, match=r"must end in \.svg, \.pdf or \.png"):
        save_tree(SMALL, tmp_path / "tree.jpg")
    with pytest.raises(CrystalkinError, match=r"cannot write .*: No such file"):
        save_tree(SMALL, tmp_path / "absent" / "tree.svg")


def test_the_terminal_tree_writes_a_phase_with_two_parents_once():
    lines = tree_text(SMALL).splitlines()
    assert lines[:2] == [
        "Fm-3m (225)  a_225_{Cu+Pt}  [disordered, inferred]",
        "├─ k4 → Pm-3m (221)  a_c_221_Cu_{Cu+Pt}  [disordered]  mixed, 0, 1, 2 and 27 more",
    ]
    assert lines[2].startswith("│  ├─ t3 → P4/mmm (123)") and lines[2].endswith("◀ query")
    assert lines[4:] == ["└─ general 6 → P4/mmm (123)  a_d_123_Cu_Pt  (see above)"]
    assert all(line.isprintable() for line in lines)


def test_the_picture_in_the_manual_is_the_tree_of_the_examples(kb):
    def words(svg):
        return sorted(element.text for element in ElementTree.fromstring(svg).findall(".//{*}text"))

    tree = kb.family("Cu2GeS3-Imm2")
    picture = Path(__file__).parents[2] / "docs" / "images" / "cu2ges3-tree.svg"
    assert words(tree._repr_svg_()) == words(picture.read_text(encoding="utf-8"))
    steps = [shape.text for group in groups(tree_scene(tree), "step") for shape in group.shapes[2:]]
    assert "general 18" in steps
