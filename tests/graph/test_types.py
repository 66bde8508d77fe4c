import json

import numpy as np
import pytest

import crystalkin
from crystalkin.crystal.errors import QueryError
from crystalkin.ingest import type_links, type_planning, writing
from crystalkin.queries import analogues
from crystalkin.views.terminal import tree_text
from crystalkin.views.tree import tree_svg
from crystalkin.views.type_captions import type_line
from tests.crystals import anatase, build, cubic, perovskite, rock_salt, rutile, trirutile
from tests.graph.crystals import layered
from tests.graph.stores import contents


def tilted(a_site, b_site):
    sites = (a_site, 0, 0.5, 0.25), (b_site, 0, 0, 0), ("O", 0, 0, 0.25), ("O", 0.22, 0.72, 0)
    return build(140, (5.5, 5.5, 7.85, 90, 90, 90), *sites)


def tetragonal(first, second, ratio):
    return build(123, (3, 3, 3 * ratio, 90, 90, 90), (first, 0, 0, 0), (second, 0.5, 0.5, 0.5))


MADE = {
    "periclase": rock_salt(),
    "halite": rock_salt("Na", "Cl", 5.64),
    "galena": rock_salt("Pb", "S", 5.93),
    "cassiterite": rutile("Sn", 4.74, 3.19),
    "tausonite": perovskite("Sr", "Ti", 3.9),
    "fluorite": build(225, cubic(5.46), ("Ca", 0, 0, 0), ("F", 0.25, 0.25, 0.25)),
    "CuAu": tetragonal("Cu", "Au", 1.3),
}
COMPUTED = {
    "tilted": tilted("Ca", "Zr"),
    "trirutile": trirutile(),
    "LiCoO2": layered("Li", "Co"),
    "BaO": rock_salt("Ba", a=5.5),
    "FePt": tetragonal("Fe", "Pt", 1.45),
    "MnAl": tetragonal("Mn", "Al", 1.7),
    "NiZn": tetragonal("Ni", "Zn", 1.12),
}


def fill(kb):
    kb.ingest(MADE, "made", "experimental")
    kb.ingest(COMPUTED, "computed", "computed")
    return kb


@pytest.fixture(scope="module")
def typed(tmp_path_factory, open_kb):
    with open_kb(tmp_path_factory.mktemp("types") / "types.db") as kb:
        yield fill(kb)


def test_each_store_gives_types_analogues_and_trees(empty, typed):
    kb = fill(empty)
    assert contents(kb) == contents(typed)
    (row,) = kb.match([rock_salt("K", "Br", 6.6)])
    assert (row.structure_type.name, row.structure_type.relation) == ("rock salt", "isotype")
    assert (row.analogues[0].id, row.analogues[0].relation) == ("halite", "isotype")
    assert row.analogues[0].substitution == {"Na": ["K"], "Cl": ["Br"]}
    assert type_line(row) == "rock salt type, as NaCl (made halite)"

    assert [(each.name, each.phases, each.systems) for each in kb.types()[:1]] == [("rock salt", 4, 4)]
    for text in ("Rock-salt", "galena", "PbS", row.structure_type.key):
        assert [each.key for each in kb.types(text)] == [row.structure_type.key]
    assert [each.formula for each in kb.structure_type(row.structure_type.key).members] == [
        "BaO",
        "MgO",
        "NaCl",
        "PbS",
    ]
    assert [each["example"] for each in kb.cypher("isotypes", entry="halite")] == [
        "BaO",
        "periclase",
        "galena",
    ]

    tree = kb.family("tilted", types=True)
    assert [(node.space_group, node.query) for node in tree.nodes] == [(221, False), (140, True)]
    assert [(edge.parent, edge.child, edge.subgroup_index) for edge in tree.edges] == [
        ("perovskite", "perovskite (a0a0c-)", 6)
    ]

    kb.remove("computed")
    assert not kb.cypher("MATCH (:StructureType)-[d:DERIVES_FROM]->() RETURN d.direct")
    assert kb.types("rock salt")[0].phases == 3


def test_types_come_from_the_datasets_that_are_searched(typed):
    def found(**options):
        (row,) = typed.match([tilted("Ba", "Hf")], **options)
        return (
            row.structure_type.relation,
            row.structure_type.subgroup_index,
            [each.id for each in row.analogues],
        )

    assert found() == ("derivative", 6, ["tausonite"])
    assert found(against=["made", "computed"]) == ("isotype", 1, ["tilted"])


def test_lines(typed):
    antifluorite = build(225, cubic(5.7), ("S", 0, 0, 0), ("Li", 0.25, 0.25, 0.25))
    rows = typed.match([trirutile(), tilted("Ba", "Hf"), antifluorite, anatase()])
    assert list(map(type_line, rows)) == [
        "an ordering of the rutile type, index 3; as SnO2 (made cassiterite)",
        "a distortion of the perovskite type, index 6; as SrTiO3 (made tausonite)",
        "fluorite type, as CaF2 (made fluorite) with cations and anions exchanged",
        "a new structure type",
    ]
    assert (rows[0].analogues[0].relation, rows[3].structure_type, rows[3].analogues) == (
        "aristotype",
        None,
        [],
    )


def test_a_small_orbit_may_stay_empty(open_kb, tmp_path):
    cage = ("Fe", 0.25, 0.25, 0.25), ("Sb", 0, 0.335, 0.16)
    filled = build(204, cubic(9.14), ("La", 0, 0, 0), *cage)
    empty = build(204, cubic(9.04), ("Co", 0.25, 0.25, 0.25), ("As", 0, 0.34, 0.155))
    with open_kb(tmp_path / "cages.db") as kb:
        kb.ingest({"filled": filled}, "made", "experimental")
        (row,) = kb.match([empty])
    assert (
        type_line(row)
        == "a lacunar form of the filled skutterudite type, index 1; as LaFe4Sb12 (made filled)"
    )
    assert (row.structure_type.relation, crystalkin.compare(filled, empty).relation) == ("derivative",) * 2


def test_a_stored_entry_is_no_reference_for_its_own_type(typed):
    rows = {}
    typed.novelty(dataset="made", on_match=lambda row: rows.update({row.id: row}))
    assert rows["fluorite"].structure_type is None
    assert {each.id for each in rows["halite"].analogues} == {"periclase", "galena"}


def test_types_do_not_depend_on_the_order_of_ingests(typed, open_kb, tmp_path):
    with open_kb(tmp_path / "other.db") as kb:
        passing = {
            f"x{n}": tetragonal("Ti", "Ir", ratio) for n, ratio in enumerate(np.linspace(1.05, 1.8, 8))
        }
        kb.ingest(dict(list(COMPUTED.items())[:4]), "computed", "computed")
        kb.ingest(passing | {"lime": rock_salt("Ca", a=4.8), "cubic": perovskite()}, "passing", "computed")
        kb.ingest(COMPUTED, "computed")
        kb.ingest(MADE, "made", "experimental")
        kb.remove("passing")
        assert contents(kb) == contents(typed)


def test_an_ingest_cut_short_before_its_types_is_finished_by_the_next(empty, typed, monkeypatch):
    empty.ingest(MADE, "made", "experimental")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writing, "TypePlanning", lambda *_: 1 / 0)
        empty.ingest(COMPUTED, "computed", "computed")
    empty.ingest(COMPUTED, "computed", "computed")
    assert contents(empty) == contents(typed)


@pytest.mark.parametrize("cut_short", [False, True])
def test_types_that_take_several_turns_and_commits_are_the_same(empty, typed, monkeypatch, cut_short):
    monkeypatch.setattr(type_planning, "COMMITTED_TOGETHER", 2)
    monkeypatch.setattr(type_planning, "TURN_SECONDS", 0)
    empty.ingest(MADE, "made", "experimental")
    if cut_short:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(type_planning.TypePlanning, "_link", lambda *_: 1 / 0)
            empty.ingest(COMPUTED, "computed", "computed")
    empty.ingest(COMPUTED, "computed", "computed")
    assert contents(empty) == contents(typed)


def fail(*_, **__):
    raise MemoryError


@pytest.mark.parametrize("step", ["sort_into_types", "derive"])
def test_a_failure_to_store_types_is_reported_and_tried_again(typed, open_kb, tmp_path, monkeypatch, step):
    with open_kb(tmp_path / "failing.db") as kb:
        kb.ingest(COMPUTED, "computed", "computed")
        with monkeypatch.context() as patch:
            patch.setattr(type_links if step == "derive" else type_planning, step, fail)
            assert kb.ingest(MADE, "made", "experimental").unlinked
        if step == "sort_into_types":
            (row,) = kb.match([rock_salt("K", "Br", 6.6)])
            assert row.verdict is None and "run their ingest again" in row.error
        assert not kb.ingest(MADE, "made").unlinked
        assert contents(kb) == contents(typed)


def test_a_search_that_fails_is_no_new_type(typed, monkeypatch):
    monkeypatch.setattr(analogues, "_type_alone", fail)
    refused = []
    counts = typed.novelty([rock_salt("K", "Br", 6.6)], types=True, on_refused=refused.append)
    assert (counts.failed, counts.new_type) == (1, 0)
    assert "structure type could not be searched" in refused[0].error


def test_a_structure_of_a_new_type_hangs_below_the_nearest_known_one(typed):
    double = build(
        225, cubic(8), ("Ba", 0.25, 0.25, 0.25), ("Mg", 0, 0, 0), ("W", 0.5, 0.5, 0.5), ("O", 0.26, 0, 0)
    )
    tree = typed.family(double, types=True)
    assert "k2 → Fm-3m (225)  4a 4b 8c 24e  [not stored]  new type" in tree_text(tree)
    assert "structure type" in tree_svg(tree) and "disordered" not in tree_svg(tree)
    with pytest.raises(QueryError, match="no stored id, structure type"):
        typed.family("nothing", types=True)


def test_a_type_that_is_mixed_elsewhere_is_evidence_for_a_parent(open_kb, tmp_path):
    def predicted(a_site, b_site):
        with open_kb(tmp_path / f"{len(a_site)}{len(b_site)}.db") as kb:
            kb.ingest([perovskite(a_site, b_site)], "made", "experimental")
            sites = ("Ba", 0.25, 0.25, 0.25), ("Zr", 0, 0, 0), ("Sn", 0.5, 0.5, 0.5), ("O", 0.251, 0, 0)
            return kb.match([build(225, cubic(8.3), *sites)])[0].predicted_parent

    on_b, on_a = predicted("K", {"Nb": 0.5, "Ta": 0.5}), predicted({"K": 0.5, "Na": 0.5}, "Nb")
    assert on_b.label == on_a.label and on_b.probability > on_a.probability
    assert "the perovskite type is disordered on these sites in 1 of the 1" in on_b.reason
    assert "perovskite" not in on_a.reason


def test_the_export_of_a_dataset_has_its_types_without_their_coordinates(typed, tmp_path):
    typed.export(tmp_path / "made.json", dataset="made")
    graph = json.loads((tmp_path / "made.json").read_text())
    types = [node for node in graph["nodes"] if node["type"] in ("StructureType", "TypeCatalogue")]
    assert {node["name"] for node in types} >= {"rock salt", "rutile", "perovskite"}
    assert not any(node.get(name) for node in types for name in ("crystal", "specimen", "catalogue"))
