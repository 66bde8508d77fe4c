import csv
import io
import os
import shutil
import subprocess
import sys
from urllib.request import urlopen

import networkx

from tests.parallel.dask_cluster import dask_cluster

JSON = ("--format", "json")


def test_each_verdict_in_each_format(cli, db, examples):
    rows = {row["id"]: row for row in cli("match", examples, "--db", db, *JSON).rows}
    verdicts = {id: row["verdict"] for id, row in rows.items()}
    assert (verdicts["TaCr2O6"], verdicts["rutile"], verdicts["MgB4"]) == (
        "ordering_of_known",
        "known",
        "unexplored",
    )
    (best,) = rows["TaCr2O6"]["matches"]
    assert (best["id"], best["subgroup_index"], best["subgroup_kind"]) == ("CrTaO4", 3, "k")

    table = list(csv.DictReader(io.StringIO(cli("match", examples, "--db", db, "--format", "csv").out)))
    assert {row["id"]: row["verdict"] for row in table} == verdicts
    assert {row["id"]: row["best_id"] for row in table}["TaCr2O6"] == "CrTaO4"

    run = cli("match", examples / "TaCr2O6.cif", env=os.environ | {"CRYSTALKIN_DB": str(db)})
    assert all(
        text in run.out for text in ("ordering_of_known", "made CrTaO4", "f_a_136_O_{Cr+Ta}", "index 3 (k)")
    )
    assert run.err == "1 structure: 1 ordering_of_known.\n"


def test_top_and_the_papers_rule(cli, db, examples):
    query = ("match", examples / "Cu2GeS3-Cc.cif", "--db", db, "--rule", "paper", *JSON)
    (row,), (cut,) = cli(*query).rows, cli(*query, "--top", 1).rows
    assert [(m["relation"], m["verified"]) for m in row["matches"]] == [
        ("same", False),
        ("ordered_relative", False),
    ]
    assert cut["matches"] == row["matches"][:1]


def test_a_refused_query_has_no_verdict(cli, db, mixed):
    run = cli("match", mixed, "--db", db, "--strict", *JSON, status=1)
    assert [row["verdict"] for row in run.rows] == ["ordering_of_known", None]
    assert "Passed over 1 file" in run.err


def test_novelty_has_a_row_for_each_source(cli, db, examples, mixed, tmp_path):
    figure, report = tmp_path / "bars.svg", tmp_path / "report.html"
    run = cli(
        "novelty",
        mixed,
        examples,
        "--dataset",
        "made",
        "--db",
        db,
        *JSON,
        "--figure",
        figure,
        "--html",
        report,
    )
    assert [row["name"] for row in run.rows] == ["mixed", "examples", "made"]
    first, _, stored = run.rows
    assert (first["total"], first["failed"], first["ft_disorder"]) == (2, 1, 1.0)
    assert (stored["known"], stored["n_order"]) == (0, 2)
    assert "b.cif" in run.err
    assert "<svg" in figure.read_text()
    assert "MgB4" in report.read_text()


def test_sources_with_one_name_stay_apart(cli, db, examples, tmp_path):
    for model in "ab":
        (tmp_path / model).mkdir()
        shutil.copy(examples / "MgB4.cif", tmp_path / model / "out.cif")
    rows = cli("novelty", "a/out.cif", "b/out.cif", "--db", db, *JSON, cwd=tmp_path).rows
    assert [row["name"] for row in rows] == ["a/out.cif", "b/out.cif"]


def test_a_datasets_life(cli, mixed, examples, tmp_path):
    db = ("--db", tmp_path / "new.db")
    assert "ingest" in cli("match", examples, *db, status=1).err
    ingest = ("ingest", mixed, "--dataset", "d", "--kind", "computed", *db, *JSON)
    first, second = cli(*ingest), cli(*ingest, "--strict", status=1)
    assert (first.rows[0]["added"], second.rows[0]["added"], second.rows[0]["unchanged"]) == (1, 0, 1)
    assert "b.cif" in first.err
    assert [(row["name"], row["structures"]) for row in cli("datasets", *db, *JSON).rows] == [("d", 1)]
    assert cli("match", examples, *db, status=1).out == ""
    assert cli("match", mixed / "a.cif", *db, "--against", "d", *JSON).rows[0]["verdict"] == "known"
    assert cli("remove", "d", *db, *JSON).rows == [{"dataset": "d", "removed": 1}]
    assert cli("remove", "d", *db, status=1).err.count("\n") == 1


def test_a_reference_is_ingested_once(cli, mixed, examples, tmp_path):
    match = ("match", examples / "TaCr2O6.cif", "--reference", mixed, "--db", tmp_path / "new.db", *JSON)
    first, second = cli(*match), cli(*match)
    assert first.out == second.out
    assert first.rows[0]["verdict"] == "known"
    assert "b.cif" in first.err
    assert "dataset" not in second.err


def test_compare_and_parent(cli, examples, tmp_path):
    child, parent = examples / "Cu2GeS3-Imm2.cif", tmp_path / "parent.cif"
    cli("parent", child, "a_c_216_S_{Cu+Ge}", "--output", parent)
    assert cli("parent", child, "a_c_216_S_{Cu+Ge}").out == parent.read_text()
    (row,) = cli("compare", child, parent, *JSON).rows
    assert (row["related"], row["relation"], row["subgroup_index"]) == (True, "disordered_parent", 18)
    assert cli("compare", child, examples / "rutile.cif").out.startswith("not related\n")


def test_family_and_polymorphs(cli, db, tmp_path):
    (tree,) = cli("family", "Cu2GeS3-Cc", "--db", db, *JSON, "--figure", tmp_path / "tree.png").rows
    assert "a_c_216_S_{Cu+Ge}" in {edge["parent"] for edge in tree["edges"]}
    assert (tmp_path / "tree.png").read_bytes().startswith(b"\x89PNG")
    text = cli("family", "Cu2GeS3-Cc", "--db", db).out
    assert all(node["label"] in text for node in tree["nodes"])
    (pair,) = cli("polymorphs", "Cu2GeS3", "--db", db, *JSON).rows
    assert {pair["a"], pair["b"]} == {"Cu2GeS3-Cc", "Cu2GeS3-Imm2"}
    assert cli("polymorphs", "--share", "--db", db, *JSON).rows[0]["share"] == 1


def test_cypher(cli, db):
    query = (
        "MATCH (s:Structure) WHERE s.space_group = $number AND s.chemical_system = $system RETURN s.id AS id"
    )
    parameters = ("--param", "number=136", "--param", "system=O-Ti", "--db", db)
    assert cli("cypher", query, *parameters, *JSON).rows == [{"id": "rutile"}]
    assert cli("cypher", "-", *parameters, "--format", "csv", input=query).out == "id\nrutile\n"
    echoed = cli(
        "cypher", "RETURN $a AS a, $b AS b", "--param", "a=0015558", "--param", 'b="12"', "--db", db, *JSON
    )
    assert echoed.rows == [{"a": "0015558", "b": "12"}]
    assert (
        cli("cypher", "RETURN date('2020-01-02') AS d", "--db", db, "--format", "csv").out
        == "d\n2020-01-02\n"
    )
    assert "ancestors" in cli("cypher", "--list").out
    assert cli("cypher", "MATCH (n) DETACH DELETE n", "--db", db, status=1).err.count("\n") == 1


def test_export_and_copy(cli, db, tmp_path):
    (counts,) = cli("export", tmp_path / "all.graphml", "--db", db, *JSON).rows
    graph = networkx.read_graphml(tmp_path / "all.graphml")
    assert counts == {"nodes": len(graph), "edges": graph.number_of_edges()}
    (part,) = cli("export", tmp_path / "part", "--as", "parquet", "--system", "O-Ti", "--db", db, *JSON).rows
    assert 0 < part["nodes"] < counts["nodes"]
    cli("copy", tmp_path / "copy.db", "--db", db)
    assert cli("datasets", "--db", tmp_path / "copy.db").out == cli("datasets", "--db", db).out


def test_serve_names_its_address_and_stops_cleanly(db):
    command = [sys.executable, "-m", "crystalkin", "serve", "--port", "0", "--db", db]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            with urlopen(server.stdout.readline().strip(), timeout=60) as page:
                assert b"crystalkin" in page.read()
            server.terminate()
            assert "Traceback" not in server.communicate(timeout=60)[1]
        finally:
            server.kill()


def test_a_cluster_gives_the_same_rows(cli, db, examples, references, tmp_path):
    with dask_cluster(tmp_path) as dask:
        remote = ("--db", tmp_path / "remote.db", "--scheduler", dask.address)
        cli("ingest", references, "--dataset", "made", "--kind", "experimental", *remote)
        dask.workers[0].kill()
        for command in ("label", "match", "novelty"):
            run = cli(command, examples, *JSON, *remote)
            local = cli(command, examples, *JSON, "--db", db)
            assert (run.out, run.err) == (local.out, local.err)


def test_a_strict_reference_fails_on_every_run(cli, examples, mixed, tmp_path):
    for _ in range(2):
        options = ["--reference", mixed, "--strict", "--db", tmp_path / "strict.db"]
        assert "b.cif" in cli("match", examples / "rutile.cif", *options, status=1).err


def test_sync_removes_the_entry_of_a_deleted_file(cli, references, tmp_path):
    folder = shutil.copytree(references, tmp_path / "refs")
    command = ["ingest", folder, "--dataset", "d", "--kind", "computed", "--db", tmp_path / "sync.db"]
    cli(*command)
    (folder / "rutile.cif").unlink()
    (row,) = cli(*command, "--sync", "--format", "json").rows
    assert (row["unchanged"], row["removed"]) == (3, 1)
