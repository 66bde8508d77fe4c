"""A database among other people's nodes, users and processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crystalkin.crystal.errors import DatabaseError
from tests.graph.conftest import fill
from tests.graph.crystals import LAYERED, MADE, MIXED, PREDICTED
from tests.graph.stores import ROOT, run_on_server

THEIRS = "MATCH (n) WHERE n.theirs OPTIONAL MATCH (n)-[r]->() RETURN n, labels(n), type(r) ORDER BY n.name"


def forget_schema(address):
    for kind in ("CONSTRAINT", "INDEX"):
        for row in run_on_server(
            address, f"SHOW {kind} YIELD name, labelsOrTypes WHERE labelsOrTypes IS NOT NULL RETURN name"
        ):
            run_on_server(address, f"DROP {kind} {row['name']}")


def indexed_labels(address):
    rows = run_on_server(address, "SHOW INDEXES YIELD labelsOrTypes AS labels")
    return {label for row in rows for label in row["labels"] or ()}


def test_other_peoples_datasets_and_headers_are_left_alone(empty_server, original, open_kb):
    run_on_server(
        empty_server,
        "CREATE (:Dataset {theirs: true, name: 'made'})-[:BY]->(:Person {theirs: true, name: 'x'}), "
        "(:Dataset {theirs: true, name: 'census', kind: 'table'}), (:Header {theirs: true, name: 'title'})",
    )
    before = run_on_server(empty_server, THEIRS)
    original.copy_to(empty_server)
    with open_kb(empty_server) as kb:
        assert kb.datasets() == original.datasets()
        assert kb.match(PREDICTED) == original.match(PREDICTED)
        assert kb.to_networkx().size() == original.to_networkx().size()
        kb.ingest([LAYERED], "census", "computed")
        assert [kb.remove(name) for name in ("made", "census", "predicted")] == [len(MADE), 1, len(PREDICTED)]
    assert run_on_server(empty_server, THEIRS) == before
    assert not indexed_labels(empty_server) & {"Dataset", "Header", "Person"}


def test_a_server_where_others_use_our_indexed_labels_is_refused_untouched(empty_server, original, open_kb):
    forget_schema(empty_server)
    run_on_server(empty_server, "CREATE (:Label {theirs: true, name: 'Blue Note'}), (:Phase {theirs: true})")
    with open_kb(empty_server) as kb:
        for call in (
            lambda: kb.ingest([MIXED], "refs", "experimental"),
            lambda: original.copy_to(empty_server),
        ):
            with pytest.raises(DatabaseError, match=r"other people's nodes .*\(Label, Phase\)"):
                call()
    assert run_on_server(empty_server, "MATCH (n) RETURN count(n) AS n") == [{"n": 2}]
    assert not indexed_labels(empty_server)


def test_other_peoples_edges_to_our_nodes_outlive_relinking_and_removal(empty_server, open_kb):
    notes = "MATCH (:Note)-[:ON]->(n) RETURN labels(n)[0] AS label, n.checked AS checked ORDER BY label"
    with open_kb(empty_server) as kb:
        kb.ingest({"mixed": MIXED}, "made", "experimental")
        run_on_server(
            empty_server,
            "MATCH (s:Structure)-[:IS_PHASE]->(p) SET p.checked = true CREATE (s)<-[:ON]-(:Note)-[:ON]->(p)",
        )
        kb.ingest({"layered": LAYERED}, "made")
        assert [tuple(row.values()) for row in kb.cypher(notes)] == [("Phase", True), ("Structure", None)]
        kb.remove("made")
        assert [row["label"] for row in kb.cypher(notes)] == ["RemovedPhase", "RemovedStructure"]
        assert len(kb.to_networkx()) == 1


def access(path):
    status = Path(path).stat()
    return status.st_uid, status.st_gid, status.st_mode & 0o777


@pytest.fixture
def private(original, tmp_path):
    """A database that only its owner and group may read. They are not ours, as far as we can arrange that."""
    path = Path(shutil.copy(original.location, tmp_path / "private.db"))
    os.chown(path, *((1234, 4321) if os.getuid() == 0 else (-1, os.getgroups()[-1])))
    path.chmod(0o640)
    return path


def test_an_ingest_keeps_owner_group_and_mode_also_for_its_working_files(private, open_kb):
    before, seen = access(private), set()

    def look(stage, done):
        seen.update(access(path) for path in private.parent.iterdir() if path.is_file())

    with open_kb(private) as kb:
        kb.ingest([LAYERED], "more", "computed", progress=look)
        kb.remove("made")
    assert access(private) == before
    assert seen == {before}


def test_a_copy_is_as_private_as_its_source(private, kb, open_kb, tmp_path):
    on_server = "://" in kb.location
    with open_kb(kb.location if on_server else private) as source:
        source.copy_to(tmp_path / "copy.db")
    owner, group, mode = access(tmp_path / "copy.db")
    assert (owner, mode) == (os.getuid(), 0o600 if on_server else 0o640)
    assert on_server or group == access(private)[1]


@pytest.mark.parametrize("child", ["assert kb.match([LAYERED]) == rows; kb.close()", "kb.close()", "pass"])
def test_a_forked_child_can_use_close_or_leave_an_open_database(location, open_kb, child):
    with open_kb(location) as kb:
        fill(kb)
    program = f"""
import os, sys, crystalkin
from tests.graph.crystals import LAYERED
kb = crystalkin.open(sys.argv[1], jobs=1)
rows = kb.match([LAYERED])
if (pid := os.fork()) == 0:
    import signal; signal.alarm(120)
    {child}
    sys.exit()
assert os.waitpid(pid, 0)[1] == 0
assert kb.match([LAYERED]) == rows
"""
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", program, location], cwd=ROOT, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
