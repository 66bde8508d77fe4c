"""What a dataset holds and answers for, when its source is a service or flags its entries."""

import pytest

import crystalkin
from crystalkin.crystal.errors import SourceError
from crystalkin.readers import ReadOptions
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.remote import cod
from crystalkin.schema.migrations import stored_coverage
from tests.readers.cod_server import CodEntry, running_cod, write_mirror
from tests.readers.samples import cif

ENTRIES = {
    "1000001": CodEntry("Cl Cs"),
    "1000002": CodEntry("Br Cs"),
    "1000003": CodEntry("D Li", 2.6),
    "1000004": CodEntry("Cs I", method="theoretical"),
}


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("CRYSTALKIN_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(cod, "PAUSE", 0)
    with running_cod(dict(ENTRIES)) as running:
        yield running


@pytest.fixture
def base(tmp_path):
    with crystalkin.open(tmp_path / "references.db", jobs=1) as opened:
        yield opened


def query(formula, edge=4.0):
    return CodEntry(formula, edge).cif("1")


def only(*systems):
    return ReadOptions(systems=frozenset(systems))


def stored(base):
    return sorted(row["id"] for row in base.cypher("MATCH (s:Structure) RETURN s.id AS id"))


@pytest.mark.parametrize("rule", ["geometry", "paper"])
def test_a_system_with_no_entry_is_unexplored_and_one_not_fetched_has_no_verdict(base, server, rule):
    (row,) = base.match(query("Cs I"), reference=server.source, rule=rule)
    assert (row.verdict, row.against) == ("unexplored", [server.source])
    empty, unfetched = base.match([query("Cs I"), query("Cl Cs")], rule=rule)
    assert (empty.verdict, unfetched.verdict, unfetched.against) == ("unexplored", None, [])
    assert "--system Cl-Cs" in unfetched.error
    assert base.novelty(query("Cl Cs"), rule=rule).failed == 1

    base.ingest(server.source, options=only("Cl-Cs"))
    assert [row.verdict for row in base.match([query("Cs I"), query("Cl Cs")], rule=rule)] == [
        "unexplored",
        "known",
    ]
    assert base.datasets()[0].coverage == "2 systems"


def test_a_dataset_that_has_not_looked_is_not_among_those_searched(base, server):
    base.ingest(server.source, "cod", options=only("Cl-Cs"))
    base.ingest(query("Cu Zn", 2.95), "mine", "experimental")
    rows = base.match([query("Cl Cs"), query("Br Cs")])
    assert [(row.verdict, row.against) for row in rows] == [
        ("known", ["cod", "mine"]),
        ("unexplored", ["mine"]),
    ]


def test_a_hydride_meets_its_deuteride(base, server):
    assert base.match(query("H Li", 2.6), reference=server.source)[0].verdict == "known"


def test_end_members_come_with_a_system_but_do_not_stand_in_for_it(base, server):
    sites = "Cs1 0 0 0 1 | Cs2 0 0 0.5 1 | Cl1 0.5 0.5 0.25 1 | Br1 0.5 0.5 0.75 1"
    mixed = cif(sites, cell="4 4 8 90 90 90")
    base.ingest(server.source, options=only("Cl-Cs"))
    assert "Br-Cl-Cs was not fetched" in base.match(mixed)[0].error
    (row,) = base.match(mixed, reference=server.source)
    assert (row.verdict, {link.id for link in row.matches}) == (
        "substitution_of_known",
        {"1000001", "1000002"},
    )


def test_sync_removes_only_where_it_has_searched(base, server):
    base.ingest(server.source)
    del server.entries["1000001"], server.entries["1000002"]
    assert base.ingest(server.source).removed == 0
    base.ingest(server.source, options=only("Cl-Cs"), sync=True)
    assert (stored(base), base.datasets()[0].coverage) == (["1000002", "1000003"], "inorganic")
    base.ingest(server.source, sync=True)
    assert stored(base) == ["1000003"]


def test_all_of_cod_answers_without_the_service(base, server):
    report = base.ingest(server.source)
    assert (report.added, report.passed_over, report.excluded) == (3, 1, {"theoretical": 1})
    server.forget_requests()
    rows = base.match([query("Br Cs"), query("Cs I")], reference=server.source)
    assert ([row.verdict for row in rows], server.requests) == (["known", "unexplored"], [])
    assert base.datasets()[0].coverage == "inorganic"


@pytest.mark.parametrize("mirrored", [False, True], ids=["service", "mirror"])
def test_an_entry_flagged_later_is_removed(base, server, tmp_path, mirrored):
    def ingest():
        source = write_mirror(tmp_path / "mirror", server.entries) if mirrored else server.source
        return base.ingest(source, "cod", "experimental")

    ingest()
    server.entries["1000001"] = CodEntry("Cl Cs", revision=2, status="retracted")
    report = ingest()
    assert (report.removed, report.unchanged, stored(base)) == (1, 2, ["1000002", "1000003"])


def test_a_source_of_nothing_but_a_retraction_leaves_the_rest_of_the_dataset(base):
    base.ingest([entry.cif(code) for code, entry in ENTRIES.items()], "mine", "experimental")
    base.ingest(CodEntry("Cl Cs", status="retracted").cif("1000001"), "mine")
    assert [(row.structures, row.complete) for row in base.datasets()] == [(2, True)]


def test_theoretical_entries_serve_only_as_computed_ones(base):
    calculated = ENTRIES["1000004"].cif("1000004")
    with pytest.raises(SourceError, match="no usable reference: 1 theoretical"):
        base.match(query("Cs I"), reference=calculated)
    assert base.ingest(calculated, "calculated", "computed").added == 1
    assert base.match(calculated, against="calculated")[0].matches[0].kind == "computed"


def test_format_1_answers_for_the_systems_that_it_fetched():
    named = {"name": "cod", "kind": "experimental"}
    assert Coverage.from_json(stored_coverage(named, {"cod"}, {"Cl-Cs", "H-Li"})) == Coverage(
        exact=frozenset({"Cl-Cs"})
    )
    assert stored_coverage(named, {"1/00/00/1000001.cif"}, {"Cl-Cs"}) is None
