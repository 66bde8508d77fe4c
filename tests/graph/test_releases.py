"""Databases of earlier releases upgrade themselves, on both stores."""

import json
import lzma
import os
import shlex
import subprocess
import sys
from dataclasses import replace

import neo4j
import pytest

from crystalkin.crystal.errors import DatabaseError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest import upgrading, writing
from crystalkin.schema.graph import FORMAT, METHOD, NODES, pack
from crystalkin.schema.migrations import stored_doi, upgraded_settings
from tests.fixtures.make_release_database import DISORDERED_RUTILE, EXAMPLES, HERE
from tests.graph.crystals import MIXED, rock_salt
from tests.graph.stores import ROOT, contents, run_anywhere, run_on_server

RELEASES = ["0.1.0"]
EXAMPLES_OF_THEN = [
    EXAMPLES / f"{name}.cif" for name in ("Cu2GeS3-Cc", "Cu2GeS3-Imm2", "CuPt", "MgB4", "TaCr2O6", "rutile")
]


def unpack_release(release, path):
    path.write_bytes(lzma.decompress((HERE / f"release-{release}.db.xz").read_bytes()))
    return path


def send_to_server(path, address):
    """Every node and edge as it is, which is how that release stored them on a server."""

    def plain(values):
        return {name: value for name, value in values.items() if name[0] != "_"}

    ids = {}
    with neo4j.GraphDatabase.driver(address) as driver, driver.session() as session:
        for table in run_anywhere(path, "CALL show_tables() WHERE type = 'NODE' RETURN name"):
            for row in run_anywhere(path, f"MATCH (n:{table['name']}) RETURN n"):
                creation = f"CREATE (n:{table['name']}) SET n = $values RETURN elementId(n)"
                ids[str(row["n"]["_ID"])] = session.run(creation, values=plain(row["n"])).single()[0]
        for row in run_anywhere(path, "MATCH ()-[r]->() RETURN r"):
            edge = row["r"]
            session.run(
                "MATCH (a), (b) WHERE elementId(a) = $a AND elementId(b) = $b "
                f"CREATE (a)-[r:{edge['_LABEL']}]->(b) SET r = $values",
                a=ids[str(edge["_SRC"])],
                b=ids[str(edge["_DST"])],
                values=plain(edge),
            ).consume()


@pytest.fixture(params=RELEASES)
def old(request, location, tmp_path):
    """The location of a database that an earlier release wrote."""
    if "://" not in str(location):
        return unpack_release(request.param, location)
    send_to_server(unpack_release(request.param, tmp_path / "old.db"), location)
    return location


def fill(kb):
    return [
        kb.ingest(EXAMPLES_OF_THEN, "examples", "computed"),
        kb.ingest({"disordered": DISORDERED_RUTILE}, "parents", "experimental"),
    ]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory, open_kb):
    with open_kb(tmp_path_factory.mktemp("fresh") / "fresh.db") as kb:
        fill(kb)
        yield kb


def worked_out(kb):
    """All but what only a new reading of the sources can give."""
    graph = contents(kb)
    for row in graph["Structure"]:
        for name in ("digest", "repairs", "named_after", "stated_group", "understated"):
            del row[name]
    for row in graph["TypeCatalogue"]:
        del row["catalogue"]  # it holds its entries' digests
    return graph


def test_an_earlier_database_gives_the_rows_of_a_fresh_one(old, fresh, open_kb):
    counts = []
    with open_kb(
        old, progress=lambda stage, done: counts.append((stage, done, getattr(done, "total", None)))
    ) as kb:
        assert kb.settings == Settings() and not counts
        assert kb.match(EXAMPLES) == fresh.match(EXAMPLES)
        assert ("upgrading", 7, 7) in counts and ("linking", 7, 7) in counts
        assert worked_out(kb) == worked_out(fresh)
        assert kb.cypher("MATCH (h:Header) RETURN h.format AS f, h.method AS m") == [
            {"f": FORMAT, "m": METHOD}
        ]
        assert kb.ingest([MIXED], "parents").added == 1
        assert kb.remove("parents") == 2
    with open_kb(old, progress=lambda *_: pytest.fail("it was upgraded twice")) as kb:
        assert [row.name for row in kb.datasets()] == ["examples"]


def test_an_ingest_refreshes_what_the_earlier_release_read(old, fresh, open_kb):
    with open_kb(old) as kb:
        assert [(each.added, each.replaced, each.unchanged) for each in fill(kb)] == [(0, 0, 6), (0, 0, 1)]
        assert contents(kb) == contents(fresh)


def test_a_database_of_an_earlier_method_is_linked_anew(location, fresh, open_kb):
    with open_kb(location) as kb:
        fill(kb)
    run_anywhere(location, f"MATCH (h:Header) SET h.method = {METHOD - 1}")
    run_anywhere(location, "MATCH (c:ChemicalSystem) SET c.mapped = 'in another form'")
    with open_kb(location) as kb:
        assert kb.match(EXAMPLES) == fresh.match(EXAMPLES) and worked_out(kb) == worked_out(fresh)


def test_changed_settings_are_kept_and_the_others_get_the_new_defaults():
    earlier = {"max_shift": 0.123, "trace": 0.321, "since_dropped": 1.0}
    header = {
        "defaults": json.dumps(earlier),
        "settings": json.dumps(earlier | {"trace": 0.02, "since_dropped": 2}),
    }
    assert upgraded_settings(header) == Settings(trace=0.02)


def test_a_setting_that_was_changed_outlives_the_upgrade(old, open_kb):
    ((stored,),) = (row.values() for row in run_anywhere(old, "MATCH (h:Header) RETURN h.settings"))
    changed = json.dumps(json.loads(stored) | {"symmetry_tolerance": 0.05})
    run_anywhere(old, f"MATCH (h:Header) SET h.settings = '{changed}'")
    with open_kb(old, settings=Settings(symmetry_tolerance=0.05)) as kb:
        assert len(kb.match(EXAMPLES / "rutile.cif")) == 1
    with open_kb(old) as kb:
        assert kb.settings == Settings(symmetry_tolerance=0.05)


def test_a_name_and_a_doi_are_recovered(old, open_kb):
    citation, columns = "Doe, J. (1999). J. Test 1, 2-3. doi:10.1000/x.1", '{"name": "Rutile"}'
    run_anywhere(
        old, f"MATCH (s:Structure {{id: 'rutile'}}) SET s.citation = '{citation}', s.properties = '{columns}'"
    )
    with open_kb(old) as kb:
        query = "MATCH (s:Structure {id: 'rutile'}) RETURN s.name AS name, s.doi AS doi"
        assert kb.cypher(query) == [{"name": "Rutile", "doi": "10.1000/x.1"}]
    assert stored_doi({"citation": "Doe, J. (1999)"}) is None


@pytest.mark.parametrize(("stage", "done"), [("upgrading", 3), ("linking", 2), ("linking", 7)])
def test_a_killed_upgrade_loses_nothing(old, fresh, open_kb, stage, done):
    program = f"""
import os, sys, crystalkin
from crystalkin.ingest import writing
writing.BATCH = 1
def progress(stage, done):
    if stage == {stage!r} and done >= {done}:
        os.kill(os.getpid(), 9)
crystalkin.open(sys.argv[1], jobs=1, progress=progress).datasets()
"""
    assert subprocess.run([sys.executable, "-c", program, old], cwd=ROOT).returncode == -9
    with open_kb(old) as kb:
        assert worked_out(kb) == worked_out(fresh)


def test_an_upgrade_that_another_process_overtakes_gives_way(
    empty_server, tmp_path, fresh, open_kb, monkeypatch
):
    def overtake(stage, done):
        if (stage, done) == ("linking", 2) and not finished:
            monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
            with open_kb(empty_server) as other:
                finished.append(other.remove("parents"))

    finished = []
    monkeypatch.setattr(writing, "BATCH", 1)
    send_to_server(unpack_release("0.1.0", tmp_path / "old.db"), empty_server)
    with open_kb(empty_server, progress=overtake) as kb:
        assert [row.name for row in kb.datasets()] == ["examples"] and finished == [1]
        fill(kb)
        assert contents(kb) == contents(fresh)


def test_an_upgrade_keeps_what_people_have_added_on_a_server(empty_server, tmp_path, open_kb):
    send_to_server(unpack_release("0.1.0", tmp_path / "old.db"), empty_server)
    run_on_server(
        empty_server, "MATCH (s:Structure {id: 'rutile'}) SET s.shelf = 3 CREATE (:Sample)-[:OF]->(s)"
    )
    run_on_server(empty_server, "CREATE (:Phase {key: 'II', trial: 'aspirin'})")
    with open_kb(empty_server) as kb:
        found = kb.cypher("MATCH (:Sample)-[:OF]->(s:Structure)-[:IS_PHASE]->() RETURN s.shelf AS shelf")
        assert found == [{"shelf": 3}]
        assert kb.cypher("MATCH (p:Phase {key: 'II'}) RETURN p.trial AS trial") == [{"trial": "aspirin"}]


def test_a_structure_that_can_no_longer_be_labelled_is_kept_and_reported(old, open_kb, monkeypatch, caplog):
    record = upgrading._record
    monkeypatch.setattr(
        upgrading, "_record", lambda s: record(s | {"crystal": "!"} if s["id"] == "CuPt" else s)
    )
    with open_kb(old) as kb:
        assert [row.structures for row in kb.datasets()] == [6, 1]
        assert "entry 'CuPt'" in caplog.text
        kb.ingest(EXAMPLES_OF_THEN, "examples")
        assert kb.match(EXAMPLES / "CuPt.cif", against="examples")[0].verdict == "known"


def test_a_database_that_cannot_be_written_says_what_to_run(tmp_path, fresh, open_kb, monkeypatch):
    path = unpack_release("0.1.0", tmp_path / "the group's.db")
    before = path.read_bytes()
    with monkeypatch.context() as patch, open_kb(path) as kb, pytest.raises(DatabaseError) as caught:
        patch.setattr(os, "access", lambda *_: False)  # root may write anywhere
        kb.datasets()
    _, *arguments = shlex.split(str(caught.value).split("`")[1])
    subprocess.run([sys.executable, "-m", "crystalkin", *arguments], cwd=tmp_path, check=True)
    assert path.read_bytes() == before
    with open_kb(tmp_path / arguments[1]) as kb:
        assert worked_out(kb) == worked_out(fresh)


def test_another_file_of_the_same_name_does_not_replace_an_upgraded_entry(old, open_kb, tmp_path):
    (other := tmp_path / "feb").mkdir()
    (other / "rutile.cif").write_text(DISORDERED_RUTILE)
    with open_kb(old) as kb:
        assert kb.ingest(other, "examples").added == 1
        assert kb.structure("examples", "rutile").row.formula == "TiO2"


@pytest.mark.parametrize(("formula", "system"), [("Mg O H.02", "Mg-O"), ("Mg O H", "H-Mg-O"), ("", "H-Mg-O")])
def test_a_trace_of_hydrogen_that_format_1_marked_no_longer_changes_the_system(formula, system):
    marked = replace(rock_salt("Mg"), unlocated_hydrogen=True)
    stored = {"crystal": pack(marked.to_bytes()), "properties": json.dumps({"formula": formula})}
    assert upgrading._record(NODES["Structure"].row(stored)).read().crystal.chemical_system == system
