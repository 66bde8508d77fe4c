"""COD's service, mirror and archive, which must all give the same entries."""

import shutil

import pytest

from crystalkin.crystal.errors import SourceError
from crystalkin.readers import ReadOptions, scan
from crystalkin.readers.cif import blocks
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import EntrySelection
from crystalkin.readers.remote import cod
from tests.readers.cod_server import CodEntry, running_cod, write_mirror

pytestmark = pytest.mark.usefixtures("waits")

TAKEN = {
    "1000001": CodEntry("Cl Cs"),
    "1000002": CodEntry("D Li"),
    "1000003": CodEntry("H Li", status="warnings"),
    "1000004": CodEntry("D0.5 H0.5 Li"),
    "1000005": CodEntry("Li"),
    "1000006": CodEntry("C H Na O3"),
    "9000001": CodEntry("C24 H12", mineral="Carpathite"),
}
LEFT = {
    "2000001": CodEntry("C8 H10 N4 O2"),
    "2000002": CodEntry("C2 H3 Na O2"),
    "2000003": CodEntry("C6 D6", status="retracted"),
    "2000004": CodEntry("Cl Cs", status="retracted"),
    "2000005": CodEntry("Cl Cs", status="errors"),
    "2000006": CodEntry("Cl Cs", duplicateof="1000001"),
    "2000007": CodEntry("Cl Cs", method="theoretical"),
    "2000008": CodEntry("Cl Cs", coordinates=False),
}
COUNTS = {"molecular": 3} | dict.fromkeys(
    ("retracted", "erroneous", "duplicate", "theoretical", "without_coordinates"), 1
)


@pytest.fixture
def server():
    with running_cod(TAKEN | LEFT) as running:
        yield running


@pytest.fixture
def large():
    with running_cod({str(1_000_000 + n): CodEntry("Cl Cs") for n in range(700)}) as running:
        yield running


def take(source, *systems, **choices):
    selection = EntrySelection(**{"refresh": True} | choices)
    records = scan(source, ReadOptions(systems=frozenset(systems) or None)).references(selection)
    return {record.id: record for record in records}, selection


@pytest.mark.parametrize("form", ["service", "mirror", "archive"])
def test_the_inorganic_entries_without_flags_are_taken(server, tmp_path, form):
    source = server.source
    if form != "service":
        source = write_mirror(tmp_path / "cod" / "cif", server.entries)
        (source / "1/00/00/1000001.hkl").write_text("data_1000001\n_cell_length_a 4\n")
    if form == "archive":
        source = shutil.make_archive(tmp_path / "cod-cifs", "xztar", tmp_path, "cod")
    records, selection = take(source)
    assert records.keys() == TAKEN.keys()
    assert records["1000002"].read().crystal.formula == "LiH"
    assert (selection.excluded, selection.coverage) == (COUNTS, Coverage("inorganic"))
    assert selection.withdrawn == {f"200000{n}" for n in range(4, 9)}


def test_a_mirrors_molecules_are_not_read_past_their_start(tmp_path, monkeypatch):
    mirror = write_mirror(tmp_path / "mirror", TAKEN | LEFT)
    split, read = blocks.split_blocks, []
    monkeypatch.setattr(blocks, "split_blocks", lambda lines: read.append(1) or split(lines))
    take(mirror)
    assert len(read) == len(TAKEN | LEFT) - 3


def test_molecules_that_a_user_gathered_are_taken(tmp_path):
    (tmp_path / "2000001.cif").write_text(LEFT["2000001"].cif("2000001"))
    records, selection = take(tmp_path)
    assert (list(records), selection.coverage) == (["2000001"], None)


def test_entries_come_in_archives_a_second_apart(large, waits):
    records, selection = take(large.source)
    assert len(records) == selection.total == 700
    assert large.formats() == ["csv", "count", "zip", "zip", "zip"]
    assert waits == [1] * 4


def test_a_second_run_fetches_only_what_changed(large):
    take(large.source)
    large.entries |= {"1000005": CodEntry("Br Cs", revision=2), "7000000": CodEntry("Cs I")}
    large.forget_requests()
    records, _ = take(large.source)
    assert (len(records), large.sent) == (701, ["1000005", "7000000"])
    assert records["1000005"].read().crystal.formula == "CsBr"


def test_a_fetch_that_failed_resumes_without_the_index(large):
    large.interfere = lambda _: len(large.sent) >= 300 and (429, {"Retry-After": 5}, b"")
    with pytest.raises(SourceError, match=r"HTTP 429\); run again"):
        take(large.source)
    large.interfere = lambda _: None
    large.forget_requests()
    assert len(take(large.source)[0]) == 700
    assert (large.formats(), len(large.sent)) == (["zip", "zip"], 400)


def test_archives_shrink_to_what_the_server_allows(large):
    large.zip_limit = 100
    assert take(large.source)[0].keys() == large.entries.keys()
    assert len(large.sent) == 700
    assert len(large.requests) < 16


def test_an_entry_that_breaks_every_archive_is_fetched_alone(large):
    large.interfere = lambda query: "1000010" in query.get("id", "") and (200, {}, b"PK\3\4")
    assert take(large.source)[0].keys() == large.entries.keys()
    assert len(large.requests) < 100


def test_an_entry_that_is_listed_but_gone_is_refused_alone(server):
    def withdraw(query):
        if query.get("format") == "zip":
            del server.entries["1000002"]

    server.interfere = withdraw
    errors = {id: record.read().error for id, record in take(server.source)[0].items()}
    assert "HTTP 404" in errors["1000002"]
    assert errors["1000001"] is None


def test_a_form_follows_a_redirect(server):
    moves = [(301, {"Location": "/cod/result"}, b"")]
    server.interfere = lambda query: query.get("format") == "zip" and moves and moves.pop()
    assert take(server.source)[0].keys() == TAKEN.keys()
    assert server.formats() == ["csv", "count", "zip", "zip"]


@pytest.mark.parametrize("fault", ["between rows", "within a row", "empty", "maintenance"])
def test_an_index_that_is_not_whole_is_an_error(server, fault):
    part = server.table(TAKEN)
    body = {"between rows": part, "within a row": part[:-60], "empty": b""}.get(fault, b"<html>Back soon")
    server.interfere = lambda query: query.get("format") == "csv" and (200, {}, body)
    with pytest.raises(SourceError, match=r"cut off|not a list of COD entries"):
        take(server.source)
    server.interfere = lambda _: None
    assert take(server.source)[0].keys() == TAKEN.keys()


def test_a_misquoted_row_is_judged_by_its_cif(server):
    body = server.table(server.entries).replace(b'"2000004",', b'"2000004","stray",')
    server.interfere = lambda query: query.get("format") == "csv" and (200, {}, body)
    records, selection = take(server.source)
    assert (records.keys(), selection.excluded) == (TAKEN.keys(), COUNTS)


@pytest.mark.parametrize("most_searches", [cod.MOST_SEARCHES, 0], ids=["by searches", "by the index"])
@pytest.mark.parametrize(
    ("systems", "expected"),
    [
        (["Li-H"], ["1000002", "1000003", "1000004", "1000005"]),
        (["Li-Cs-Cl", "Cl-Cs"], ["1000001", "1000005"]),
        (["C-H-Na-O"], ["1000006", "2000002", "9000001"]),
        (["C-H-N-Na-O"], ["1000006", "9000001"]),
        (["Ar-K"], []),
    ],
)
def test_a_system_brings_its_deuterides_and_smaller_systems(
    server, monkeypatch, most_searches, systems, expected
):
    monkeypatch.setattr(cod, "MOST_SEARCHES", most_searches)
    records, selection = take(server.source, *systems)
    assert sorted(records) == expected
    assert ("count" in server.formats()) == (most_searches == 0)
    assert selection.excluded["duplicate"] == ("Cl-Cs" in systems)


def test_searches_are_reused_unless_they_are_refreshed(server):
    take(server.source, "Cl-Cs", refresh=False)
    server.forget_requests()
    assert list(take(server.source, "Cl-Cs", refresh=False)[0]) == ["1000001"]
    assert server.requests == []


def test_theoretical_entries_are_kept_on_request(server):
    assert take(server.source, "Cl-Cs", keep_theoretical=True)[0].keys() == {"1000001", "2000007"}
