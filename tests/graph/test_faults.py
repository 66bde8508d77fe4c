import os
import random
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import ladybug
import neo4j
import pytest

from crystalkin.crystal.errors import DatabaseError, QueryError
from crystalkin.ingest import intake, writing
from crystalkin.schema.graph import FORMAT
from crystalkin.store import protocol
from tests.graph.conftest import fill
from tests.graph.crystals import LAYERED, MADE, MIXED, PREDICTED
from tests.graph.stores import ROOT, SCRIPT, contents, free_port, neo4j_server, require_java, run_on_server
from tests.graph.writer import STRUCTURES

KILLS = int(os.environ.get("CRYSTALKIN_TEST_KILLS", "4"))


@contextmanager
def writer(*arguments):
    command = [sys.executable, "-m", "tests.graph.writer", *map(str, arguments)]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def final_graph(tmp_path_factory, open_kb):
    with open_kb(tmp_path_factory.mktemp("final") / "final.db") as kb:
        fill(kb).ingest(STRUCTURES, "added", "experimental")
        return contents(kb)


def check_recovery(kb, original, clean_graph, final_graph):
    """Earlier data is whole, the graph is that of the structures in it, and a rerun completes it."""
    graph = contents(kb)
    for name in ("Structure", "Label", "HAS_LABEL", "HAS_PARENT", "IN_DATASET"):
        assert {*map(repr, clean_graph[name])} <= {*map(repr, graph[name])} <= {*map(repr, final_graph[name])}
    assert sorted(row["from_key"] for row in graph["IS_PHASE"]) == sorted(
        row["key"] for row in graph["Structure"]
    )
    # An ingest that ended before the kill adds to the counts that parents are predicted from.
    ended = any(row.name == "added" and row.complete for row in kb.datasets())
    for row, expected in zip(kb.match(PREDICTED, against="made"), original.match(PREDICTED), strict=True):
        assert (row.verdict, row.matches) == (expected.verdict, expected.matches)
        assert ended or row == expected
    kb.ingest(STRUCTURES, "added", "experimental")
    assert contents(kb) == final_graph
    kb.remove("added")
    assert contents(kb) == clean_graph


def test_kills_at_random_moments(empty, original, clean_graph, final_graph):
    fill(empty)
    chance = random.Random(1)
    cut_short = 0
    for _ in range(KILLS):
        with writer(empty.location) as process:
            # Most of the time goes on labelling, but the commits are where a kill can do harm.
            stage = chance.choice(["labelling", "linking", "linking", "linking"])
            last = chance.randrange(len(STRUCTURES) - 4)
            for line in process.stdout:
                if line.split()[0] == stage and int(line.split()[1]) >= last:
                    break
            time.sleep(chance.uniform(0, 0.1))
        cut_short += process.returncode == -9
        check_recovery(empty, original, clean_graph, final_graph)
    assert cut_short


@pytest.mark.parametrize("share", [0.5, 1.0, 1.1])
def test_a_write_that_runs_out_of_space_loses_nothing(
    tmp_path, open_kb, original, clean_graph, final_graph, share
):
    path = Path(shutil.copy(original.location, tmp_path / "test.db"))
    with writer(path, int(path.stat().st_size * share)) as process:
        _, message = process.communicate()
    assert process.returncode == 1
    assert message.count("\n") == 1 and ("make room" in message or "File too large" in message), message
    with open_kb(path) as kb:
        check_recovery(kb, original, clean_graph, final_graph)


def test_a_reader_beside_a_writer_gets_the_rows_from_before_or_after(empty):
    def answers():
        assert (
            empty.cypher("MATCH (s:Structure) WHERE NOT EXISTS { MATCH (s)-[:IS_PHASE]->(:Phase) } RETURN s")
            == []
        )
        return empty.match([LAYERED])[0], empty.family("mixed")

    fill(empty)
    before, seen = answers(), []
    with writer(empty.location) as process:
        while process.poll() is None:
            seen.append(answers())
    after = answers()
    assert process.returncode == 0
    for number in range(2):
        assert before[number] != after[number]
        assert all(each[number] in (before[number], after[number]) for each in seen)


def test_two_writers_at_once_give_the_clean_graph(location, open_kb, clean_graph, monkeypatch):
    def ingest(arguments):
        with open_kb(location) as kb:
            kb.ingest(*arguments)

    monkeypatch.setattr(writing, "BATCH", 2)
    with ThreadPoolExecutor() as threads:
        list(threads.map(ingest, [(MADE, "made", "experimental"), (PREDICTED, "predicted", "computed")]))
    with open_kb(location) as kb:
        assert contents(kb) == clean_graph


def test_an_interrupted_ingest_is_not_matched_against_and_resumes_without_labelling(
    empty, final_graph, monkeypatch
):
    def interrupt(stage, done):
        if stage == "linking" and done > 16:
            raise KeyboardInterrupt

    monkeypatch.setattr(writing, "BATCH", 8)
    before = fill(empty).match(STRUCTURES)
    with pytest.raises(KeyboardInterrupt):
        empty.ingest(STRUCTURES, "added", "experimental", progress=interrupt)
    # A server has kept the first commits. A file gets them all or none.
    kept = [row for row in empty.datasets() if row.name == "added"]
    assert [row.complete for row in kept] == ([False] if "://" in empty.location else [])
    assert empty.match(STRUCTURES) == before
    with pytest.raises(QueryError, match=r"'added' is incomplete|no dataset 'added'"):
        empty.match([MIXED], against="added")

    monkeypatch.setattr(intake, "prepare", print)  # any labelling would now end as a refusal
    report = empty.ingest(STRUCTURES, "added", "experimental")
    assert (report.unchanged, report.refused) == (sum(row.structures for row in kept), [])
    assert contents(empty) == final_graph
    assert not list(empty._store.scratch_path("ingest").parent.glob("*ingest*"))


def test_a_busy_database_says_so(empty, clean_graph, monkeypatch):
    @contextmanager
    def server_lock():
        with neo4j.GraphDatabase.driver(empty.location) as driver, driver.session() as session:
            session.begin_transaction().run("MATCH (h:Header) SET h.revision = h.revision").consume()
            yield

    fill(empty)
    monkeypatch.setattr(protocol, "BUSY_SECONDS", 0.2)
    held = server_lock() if "://" in empty.location else empty._store.writing()
    with held, pytest.raises(DatabaseError, match="is busy"):
        empty.ingest([MIXED], "more", "computed")
    assert contents(empty) == clean_graph


def test_a_file_that_another_program_writes_to_is_not_read(tmp_path, open_kb, original):
    path = shutil.copy(original.location, tmp_path / "test.db")
    with open_kb(path) as kb, ladybug.Database(path) as database:
        ladybug.Connection(database).execute("MATCH (d:Dataset) SET d.kind = 'generated'")
        with pytest.raises(DatabaseError, match="another program is writing"):
            kb.datasets()


def test_a_newer_format_is_refused(empty):
    empty.ingest([MIXED], "refs", "experimental")
    update = f"MATCH (h:Header) SET h.format = {FORMAT + 1}"
    if "://" in empty.location:
        run_on_server(empty.location, update)
    else:
        with ladybug.Database(empty.location) as database:
            ladybug.Connection(database).execute(update)
    for call in (empty.datasets, lambda: empty.ingest([LAYERED], "refs")):
        with pytest.raises(DatabaseError, match="upgrade crystalkin"):
            call()


def test_reading_creates_no_database(empty, tmp_path):
    assert empty.datasets() == []
    for call in (lambda: empty.match([MIXED]), lambda: empty.family("x"), lambda: empty.remove("x")):
        with pytest.raises(DatabaseError, match="ingest some references first"):
            call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["text", "cut", "foreign", "folder"])
def test_a_file_that_is_no_database_is_left_alone(tmp_path, open_kb, original, kind):
    path = tmp_path / "thing"
    if kind == "foreign":
        with ladybug.Database(path) as database:
            ladybug.Connection(database).execute("CREATE NODE TABLE Person(name STRING PRIMARY KEY)")
    elif kind == "folder":
        path.mkdir()
    else:
        path.write_bytes(b"my thesis" if kind == "text" else Path(original.location).read_bytes()[:20_000])
    before = path.is_dir() or path.read_bytes()
    with open_kb(path) as kb:
        for call in (kb.datasets, lambda: kb.ingest([MIXED], "refs", "experimental")):
            with pytest.raises(DatabaseError, match="thing") as caught:
                call()
            assert "\n" not in str(caught.value)
    assert before == (path.is_dir() or path.read_bytes())


def test_an_empty_file_becomes_a_database(tmp_path, open_kb):
    (tmp_path / "new").touch()
    with open_kb(tmp_path / "new") as kb:
        assert kb.ingest([MIXED], "refs", "experimental").added == 1


def test_it_works_in_a_limited_address_space(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    command = [sys.executable, "-m", "tests.graph.writer", tmp_path / "test.db"]
    done = subprocess.run(command, cwd=ROOT, preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("bolt://127.0.0.1:{port}", "cannot reach"),
        ("neo4j://127.0.0.1:{port}", "cannot reach"),
        ("http://127.0.0.1:{port}", "not a Neo4j address"),
        ("bolt://127.0.0.1:port", "not a Neo4j address"),
        ("bolt://neo4j:hunter2@127.0.0.1:{port}", "not in the address"),
        ("bolt://neo4j:hunter2/?#@x@127.0.0.1:{port}", "not in the address"),
    ],
)
def test_a_wrong_address_gets_one_line_without_the_password(open_kb, monkeypatch, address, message):
    monkeypatch.setenv("NEO4J_PASSWORD", "hunter2")
    with (
        pytest.raises(DatabaseError, match=message) as caught,
        open_kb(address.format(port=free_port())) as kb,
    ):
        kb.datasets()
    assert "\n" not in str(caught.value) and "hunter2" not in str(caught.value)


def test_a_server_with_a_password(tmp_path, open_kb, monkeypatch):
    require_java()
    subprocess.run([SCRIPT, tmp_path, "admin", "dbms", "set-initial-password", "right-one"], check=True)
    with neo4j_server(tmp_path, NEO4J_AUTH_ENABLED="true") as address:
        monkeypatch.setenv("NEO4J_USERNAME", "neo4j")
        for password in ("", "wrong-one"):
            monkeypatch.setenv("NEO4J_PASSWORD", password)
            with (
                open_kb(address) as kb,
                pytest.raises(DatabaseError, match="refused the credentials") as caught,
            ):
                kb.datasets()
            assert "wrong-one" not in str(caught.value)
        monkeypatch.setenv("NEO4J_PASSWORD", "right-one")
        with open_kb(address) as kb:
            assert kb.datasets() == []


def test_an_interrupted_update_is_never_passed_off_as_the_whole_dataset(empty, final_graph, monkeypatch):
    def interrupt(stage, done):
        if stage == "linking" and done > 16:
            raise KeyboardInterrupt

    monkeypatch.setattr(writing, "BATCH", 8)
    fill(empty).ingest(dict([next(iter(STRUCTURES.items()))]), "added", "experimental")
    before = empty.match(STRUCTURES)
    with pytest.raises(KeyboardInterrupt):
        empty.ingest(STRUCTURES, "added", progress=interrupt)
    if "://" in empty.location:
        monkeypatch.setattr(protocol, "BUSY_SECONDS", 2)
        assert [row.name for row in empty.datasets() if not row.complete] == ["added"]
        with pytest.raises(QueryError, match="'added' is incomplete"):
            empty.match(STRUCTURES)
    else:
        assert empty.match(STRUCTURES) == before
    empty.ingest(STRUCTURES, "added")
    assert contents(empty) == final_graph


@pytest.mark.parametrize("share", [0.001, 0.1, 0.5, 0.99])
def test_a_truncated_database_is_called_so(tmp_path, open_kb, original, share):
    whole = Path(original.location).read_bytes()
    (tmp_path / "cut.db").write_bytes(whole[: int(len(whole) * share)])
    with open_kb(tmp_path / "cut.db") as kb, pytest.raises(DatabaseError, match="cut off or damaged"):
        kb.match([LAYERED])


def test_a_match_during_an_update_on_a_server_waits_for_it(empty_server, open_kb):
    def ask(stage, done):
        if (stage, done) == ("linking", 1) and not asked:
            asked.append(threads.submit(reader.match, [LAYERED]))
            time.sleep(1)

    asked = []
    with open_kb(empty_server) as kb, open_kb(empty_server) as reader, ThreadPoolExecutor() as threads:
        kb.ingest([MIXED], "made", "experimental")
        kb.ingest([LAYERED], "made", progress=ask)
        assert asked[0].result()[0].verdict == "known"
