import pytest

from crystalkin.crystal.errors import QueryError
from crystalkin.queries.library import library
from tests.graph.stores import ROOT, contents

PARENT = "a_b_225_O_{Mg+Ni}"


def examples(rows):
    return sorted(row["example"] for row in rows if row["example"])


def test_every_library_query_is_documented_and_gives_the_same_rows_on_both_stores(kb, original):
    manual = (ROOT / "docs" / "graph.md").read_text(encoding="utf-8")
    for name, query in library().items():
        entry = "mixed" if name == "descendants" else "layered"
        parameters = {"entry": entry} if "entry" in query.parameters else {}
        rows = kb.cypher(name, parameters)
        assert rows == original.cypher(name, parameters), name
        assert rows or name in ("duplicates", "missed_symmetry")  # test_curation.py plants those.
        assert f"`{name}`" in manual


def test_the_library_agrees_with_the_family_tree(kb):
    assert examples(kb.cypher("ancestors", entry="layered")) == ["mixed"]
    assert examples(kb.cypher("descendants", entry=PARENT)) == ["layered", "mg-rich", "tetragonal"]
    assert examples(kb.cypher("siblings", entry="layered")) == ["mg-rich", "tetragonal"]
    assert kb.cypher("siblings", entry="tetrahedral") == []
    tree = kb.family("mixed")
    assert sorted(
        (row["parent_label"], row["child_label"]) for row in kb.cypher("subfamilies", system="Mg-Ni-O")
    ) == sorted((each.parent, member) for each in tree.subfamilies for member in each.members)
    (largest,) = kb.cypher("largest_families", limit=1)
    assert (largest["chemical_system"], largest["descendants"]) == ("Mg-Ni-O", len(tree.nodes) - 1)
    inferred = {row["label"]: row["ordered_children"] for row in kb.cypher("inferred_parents")}
    assert inferred["a_b_225_Cl_{K+Na}"] == 2 and PARENT not in inferred


def test_nodes_edges_and_paths_come_alike_from_both_stores(kb, original):
    query = "MATCH p = (s {id: $id})-[r:HAS_PARENT]->(l {sword: $label}) RETURN s, r, [l] AS ls, p"
    (row,) = kb.cypher(query, id="layered", label=PARENT)
    assert [row] == original.cypher(query, id="layered", label=PARENT)
    assert (row["s"]["formula"], row["r"]["paper"], row["ls"][0]["space_group"]) == ("MgNiO2", True, 225)
    assert row["p"] == {"nodes": [row["s"], *row["ls"]], "edges": [row["r"]]}
    assert len(kb.cypher("MATCH (s:Structure) RETURN s.id AS id", max_rows=3)) == 3


def test_words_that_write_are_harmless_as_text_or_names(kb):
    query = "// create\nWITH {load: 'LOAD FROM x; DELETE'} AS m /* set */ RETURN m.load AS `call`, $set AS b;"
    assert kb.cypher(query, set="https://a") == [{"call": "LOAD FROM x; DELETE", "b": "https://a"}]


def test_a_query_cannot_change_the_database_or_touch_a_file(kb, clean_graph, tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("a\n1\n")
    for query in [
        "CREATE (:Label {sword: 'x'})",
        "MATCH (s:Structure) DETACH DELETE s",
        "MATCH (s:Structure) set s.id = 'x' RETURN s",
        "RETURN 1; MATCH (n) DETACH DELETE n",
        f"COPY (MATCH (s:Structure) RETURN s.id) TO '{target}'",
        f"EXPORT DATABASE '{target}'",
        f"LOAD FROM '{source}' RETURN *",
        f"WITH 1 AS x LOAD /* hidden */ FROM '{source}' RETURN *",
        f"WITH 1 AS x LOAD WITH HEADERS (a STRING) FROM '{source}' RETURN *",
        f"WITH '//' AS x LOAD CSV FROM '{source.as_uri()}' AS line RETURN line",
        f"WITH 1 AS x CALL read_csv_serial('{source}') RETURN *",
        "WITH 1 AS x \\u0043ALL db.labels() YIELD label RETURN label",
        "RETURN `apoc`.text.join(['a'], '')",
        "CHECKPOINT ;",
        "DROP TABLE HAS_LABEL",
    ]:
        with pytest.raises(QueryError, match=r"may only read|one query at a time|escape"):
            kb.cypher(query)
    assert not target.exists()
    assert contents(kb) == clean_graph


def test_the_engines_refuse_a_write_even_without_the_guard(kb, clean_graph):
    with pytest.raises(QueryError, match=r"(?i)read"):
        kb._store.ask("MATCH (s:Structure) DETACH DELETE s", {}, 10, None)
    assert contents(kb) == clean_graph


def test_a_query_is_stopped_at_its_time_limit(kb):
    endless = (
        "MATCH (a:Label), (b:Label), (c:Label), (d:Label), (e:Label), (f:Label), (g:Label) "
        "WHERE a.space_group + b.space_group + c.space_group + d.space_group + e.space_group + f.space_group"
        " = g.space_group - 9999 RETURN count(*) AS n"
    )
    with pytest.raises(QueryError, match=r"time limit of 0\.3 s"):
        kb.cypher(endless, seconds=0.3)
    with pytest.raises(QueryError, match="time limit"):
        kb.cypher("UNWIND range(1, 3000) AS x UNWIND range(1, 3000) AS y RETURN x, y", seconds=0.3)
    assert repr(kb.cypher("UNWIND [1, 2] AS x RETURN sum(x) AS n")) == "[{'n': 3}]"


@pytest.mark.parametrize(
    ("query", "parameters", "message"),
    [
        ("MATCH (s:Structure RETURN s", {}, "the query failed"),
        ("RETURN 'open", {}, "never closed"),
        ("ancestors", {}, r"needs a value for \$entry"),
        ("largest_families", {"limt": 3}, r"no parameter \$limt"),
        ("cousins", {}, "the library has ancestors"),
    ],
)
def test_a_mistake_gets_one_line(kb, query, parameters, message):
    with pytest.raises(QueryError, match=message) as caught:
        kb.cypher(query, parameters)
    assert "\n" not in str(caught.value)
