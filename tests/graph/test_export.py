import json
import subprocess

import networkx
import pyarrow.parquet
import pytest

from crystalkin.crystal.errors import DatabaseError, QueryError
from crystalkin.queries import subgraph
from crystalkin.schema.graph import EDGES, GEOMETRY, NODES
from crystalkin.store import session
from tests.graph.crystals import LAYERED, MG_RICH, MIXED, PREDICTED, TETRAGONAL, cif, rock_salt
from tests.graph.stores import SCRIPT, contents, neo4j_server, require_java

AWKWARD = 'a<b>&"c",\r\nd\\ é'


def totals(graph):
    return sum(len(graph[name]) for name in NODES), sum(len(graph[name]) for name in EDGES)


def of_type(graph, name, column):
    return sorted(values[column] for _, values in graph.nodes(data=True) if values["type"] == name)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(subgraph, "PIECE", 3)


def test_networkx_reads_graphml_and_json(kb, clean_graph, tmp_path):
    graph = kb.to_networkx()
    assert (len(graph), graph.size()) == totals(clean_graph)
    for name in ("g.graphml", "g.json"):
        assert tuple(dict(kb.export(tmp_path / name)).values()) == totals(clean_graph)
    from_graphml = networkx.read_graphml(tmp_path / "g.graphml", force_multigraph=True)
    from_json = networkx.node_link_graph(json.loads((tmp_path / "g.json").read_text()), edges="edges")
    for _, values in from_json.nodes(data=True):
        if "structure_id" in values:
            values["id"] = values.pop("structure_id")
    for loaded in (from_graphml, from_json):
        assert dict(loaded.nodes(data=True)) == dict(graph.nodes(data=True))
        assert networkx.utils.edges_equal(loaded.edges(data=True), graph.edges(data=True))


def test_pyarrow_reads_parquet(kb, clean_graph, tmp_path):
    kb.export(tmp_path / "tables", "parquet")
    for name, rows in clean_graph.items():
        loaded = pyarrow.parquet.read_table(tmp_path / "tables" / f"{name}.parquet").to_pylist()
        assert len(loaded) == len(rows) and all(row in rows for row in loaded), name


def test_py2neo_gets_every_node_and_edge(kb, clean_graph):
    graph = kb.to_py2neo()
    assert (len(graph.nodes), len(graph.relationships)) == totals(clean_graph)


def test_the_importer_of_neo4j_makes_a_working_database(open_kb, tmp_path, monkeypatch):
    require_java()
    with open_kb(tmp_path / "source.db") as source:
        source.ingest(PREDICTED | {AWKWARD: MIXED, "bell\a": LAYERED}, AWKWARD, "experimental")
        source.export(tmp_path / "csv", "neo4j-csv")
        source.export(tmp_path / "g.graphml")
        assert AWKWARD in of_type(networkx.read_graphml(tmp_path / "g.graphml"), "Structure", "id")
        command = [SCRIPT, tmp_path / "home", "admin", "database", "import", "full", "neo4j", "@import.args"]
        done = subprocess.run(command, cwd=tmp_path / "csv", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        with neo4j_server(tmp_path / "home") as address, open_kb(address) as imported:
            monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
            assert contents(imported) == contents(source)
            assert imported.match([LAYERED]) == source.match([LAYERED])
            assert imported.ingest({"more": MIXED}, "more", "computed").added == 1


@pytest.mark.parametrize(
    ("limits", "ids"),
    [
        ({"dataset": "predicted"}, sorted(PREDICTED)),
        ({"system": "o-ni-mg"}, ["layered", "mg-rich", "mixed", "tetragonal", "tetrahedral"]),
        ({"family": "layered"}, ["layered", "mg-rich", "mixed", "tetragonal"]),
        ({"family": "layered", "dataset": "made", "labels_only": True}, ["mixed", "tetragonal"]),
        ({"system": "Mg-O"}, ["periclase"]),
    ],
)
def test_a_part_of_the_graph_has_no_loose_end(kb, limits, ids):
    graph = kb.to_networkx(**limits)
    assert all("type" in values for _, values in graph.nodes(data=True))
    assert of_type(graph, "Structure", "id") == ids
    assert not list(networkx.isolates(graph))
    if limits == {"dataset": "predicted"}:
        assert "a_b_225_Cl_{K+Na}" in of_type(graph, "Phase", "sword")
        assert "Ba-O-Ti" not in of_type(graph, "ChemicalSystem", "name")


@pytest.mark.parametrize("format", ["graphml", "json", "neo4j-csv"])
def test_the_label_graph_holds_no_coordinates_even_over_an_earlier_export(open_kb, tmp_path, format):
    with open_kb(tmp_path / "test.db") as kb:
        table = tmp_path / "t.csv"
        table.write_text(f'id,cif,xyz\nx,"{cif(LAYERED)}",0.123456\n')
        kb.ingest(table, "refs", "experimental")
        graph = contents(kb)
        secrets = [
            "0.123456",
            *(
                row[c]
                for name in ("Structure", "Phase")
                for row in graph[name]
                for c in row.keys() & {"crystal", "specimen"}
            ),
        ]
        path = tmp_path / "out"
        for labels_only in (False, True):
            kb.export(path, format, labels_only=labels_only)
            text = "".join(file.read_text() for file in (path.iterdir() if path.is_dir() else [path]))
            assert [secret in text for secret in secrets] == [not labels_only] * len(secrets)
            assert "a_b_225_O_{Mg+Ni}" in text


def test_a_refused_export_leaves_the_files_alone(original, tmp_path):
    original.export(tmp_path / "g.json")
    earlier = (tmp_path / "g.json").read_text()
    for path, format, limits, message in [
        (tmp_path / "g.json", None, {"dataset": "icsd"}, "no dataset"),
        (tmp_path / "g.json", None, {"system": "Eu-O"}, "no chemical system"),
        (tmp_path / "g.json", "parquet", {}, "cannot write"),
        (tmp_path / "absent" / "g.json", None, {}, "cannot write"),
        (tmp_path / "g.txt", None, {}, "name the format"),
        (original.location, "json", {}, "database"),
    ]:
        with pytest.raises(QueryError, match=message):
            original.export(path, format, **limits)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("g.json", earlier)]


def test_a_copy_is_the_same_graph_even_after_an_interrupted_one(original, clean_graph, empty):
    def interrupt(stage, done):
        if done > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        original.copy_to(empty.location, progress=interrupt)
    with pytest.raises(QueryError, match=r"incomplete|no experimental dataset"):
        empty.match([LAYERED])
    assert tuple(dict(original.copy_to(empty.location)).values()) == totals(clean_graph)
    assert contents(empty) == clean_graph
    with pytest.raises(DatabaseError, match="already holds made, predicted"):
        original.copy_to(empty.location)


def test_a_server_can_be_copied_to_a_file(kb, clean_graph, open_kb, tmp_path):
    kb.copy_to(tmp_path / "copy.db")
    with open_kb(tmp_path / "copy.db") as copy:
        assert contents(copy) == clean_graph


def test_a_copy_that_was_cut_short_is_not_added_to(original, empty_server, open_kb):
    def interrupt(stage, done):
        if done > 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        original.copy_to(empty_server, progress=interrupt)
    with open_kb(empty_server) as kb:
        with pytest.raises(DatabaseError, match="cut short"):
            kb.ingest([MIXED], "made")
        kb.remove("made")
        assert [name for name, rows in contents(kb).items() if rows] == ["Header"]


def test_a_datasets_export_holds_no_geometry_that_another_has_shaped(empty):
    empty.ingest({"a": MIXED, "b": LAYERED, "c": TETRAGONAL}, "icsd", "experimental")
    empty.ingest({"same": LAYERED, "mine": MG_RICH, "apart": rock_salt("Ca")}, "mine", "computed")
    graph = empty.to_networkx(dataset="mine")
    with_geometry = {node for node, values in graph.nodes(data=True) if GEOMETRY & values.keys()}
    own = {f"Phase:{empty.structure('mine', id).row.phase}" for id in ("mine", "apart")}
    assert with_geometry == own | {f"Structure:mine/{id}" for id in ("same", "mine", "apart")}
    assert f"Phase:{empty.structure('icsd', 'a').row.phase}" in graph
    assert "icsd" not in repr([*graph.nodes(data=True), *graph.edges(data=True)])


@pytest.mark.parametrize("format", ["graphml", "json", "neo4j-csv"])
def test_the_label_graph_names_no_folder(empty, tmp_path, format):
    (folder := tmp_path / "secret project").mkdir()
    (folder / "x.cif").write_text(cif(MIXED))
    (folder / "bad.cif").write_text("data_cut\n_cell_length_a 3\n")
    empty.match([LAYERED], reference=folder)
    empty.ingest([LAYERED], "reference-1", "computed")
    empty.export(path := tmp_path / "out", format, labels_only=True)
    text = "".join(file.read_text() for file in (path.iterdir() if path.is_dir() else [path]))
    assert "secret" not in text and "reference-2/x" in text
    graph = empty.to_networkx(labels_only=True)
    assert graph.has_edge("Structure:reference-2/x", "Dataset:reference-2")


@pytest.mark.parametrize(("format", "suffix"), [("parquet", ".parquet"), ("neo4j-csv", ".csv")])
def test_an_export_to_a_folder_touches_only_an_exports_files(original, tmp_path, format, suffix):
    theirs = {"notes.txt": "mine", f"Phase{suffix}": "phase,melting point\nice,273\n"}
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
    original.export(tmp_path, format, labels_only=True)
    before = {file.name: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(QueryError, match=f"Phase{suffix}: it exists"):
        original.export(tmp_path, format)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == before
    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs


def test_the_label_graph_is_not_put_beside_the_coordinates_of_another_format(original, tmp_path):
    original.export(tmp_path, "parquet")
    with pytest.raises(QueryError, match="holds another export"):
        original.export(tmp_path, "neo4j-csv", labels_only=True)
    assert not list(tmp_path.glob("*.csv"))


def test_phases_alone_come_with_formulas_names_and_citations(empty, tmp_path):
    cited = cif(MIXED).replace(
        "data_test", "data_x\n_chemical_name_mineral Bunsenite\n_journal_name_full 'J. <Test>'"
    )
    empty.ingest({"a": MIXED, "b": cited, "layered": LAYERED}, "refs", "experimental")
    empty.ingest([PREDICTED["nak-layers"], PREDICTED["nak-sheets"]], "more", "computed")
    empty.export(tmp_path / "phases.graphml", phases_only=True)
    graph = networkx.read_graphml(tmp_path / "phases.graphml")
    assert {kind for _, kind in graph.nodes(data="type")} == {"Phase"}
    child, parent = (f"Phase:{empty.structure('refs', id).row.phase}" for id in ("layered", "a"))
    assert graph.has_edge(child, parent)
    shown = [graph.nodes[parent][name] for name in ("formula", "name", "citation", "entries")]
    assert shown == ["Mg0.5Ni0.5O", "Bunsenite", "J. <Test>", 2]
    inferred = [values for _, values in graph.nodes(data=True) if values["sword"] == "a_b_225_Cl_{K+Na}"]
    assert [(each["formula"], each["entries"]) for each in inferred] == [("K0.5Na0.5Cl", 0)]


def test_large_and_small_pieces_give_the_same_files(open_kb, tmp_path, monkeypatch):
    with open_kb(tmp_path / "test.db") as kb:
        kb.ingest(PREDICTED | {AWKWARD: MIXED, "温度\t😀": LAYERED}, AWKWARD, "experimental")
        kb.export(tmp_path / "small.json")
        monkeypatch.setattr(subgraph, "PIECE", 1000)
        monkeypatch.setattr(session, "_FEW_KEYS", 0)
        kb.export(tmp_path / "large.json")
    assert (tmp_path / "small.json").read_bytes() == (tmp_path / "large.json").read_bytes()
    nodes = json.loads((tmp_path / "large.json").read_text(encoding="ascii"))["nodes"]
    assert {AWKWARD, "温度\t😀"} <= {node.get("structure_id") for node in nodes}
