import csv
import json
import random
import shutil
from pathlib import Path

import pytest

import crystalkin
from crystalkin.crystal.errors import DatabaseError, QueryError, SourceError
from crystalkin.crystal.settings import Settings
from crystalkin.ingest import link_turns, writing
from tests.graph.conftest import fill
from tests.graph.crystals import LAYERED, MADE, MIXED, PREDICTED, TETRAGONAL, cif, many, rock_salt
from tests.graph.stores import contents


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def counts(report):
    return report.added, report.replaced, report.unchanged, len(report.refused)


def test_both_stores_hold_the_same_graph(kb, clean_graph):
    assert contents(kb) == clean_graph
    assert [(row.name, row.kind, row.structures) for row in kb.datasets()] == [
        ("made", "experimental", len(MADE)),
        ("predicted", "computed", len(PREDICTED)),
    ]


def test_each_structure_has_one_label_one_phase_and_one_dataset(clean_graph):
    keys = sorted(row["key"] for row in clean_graph["Structure"])
    for name in ("HAS_LABEL", "IS_PHASE", "IN_DATASET"):
        assert sorted(row["from_key"] for row in clean_graph[name]) == keys
    made = {row["to_key"] for row in clean_graph["IS_PHASE"]}
    assert {row["key"] for row in clean_graph["Phase"] if not row["inferred"]} == made
    assert {row["from_key"] for row in clean_graph["HOST_IS_PHASE"]} == {
        "made/iron-bearing",
        "made/cobalt-bearing",
    }


@pytest.mark.parametrize("seed", range(2))
def test_the_graph_does_not_depend_on_the_order_or_the_batches(empty, clean_graph, seed, monkeypatch):
    monkeypatch.setattr(writing, "BATCH", 1 + seed)
    entries = [(id, each, "made", "experimental") for id, each in MADE.items()]
    entries += [(id, each, "predicted", "computed") for id, each in PREDICTED.items()]
    random.Random(seed).shuffle(entries)
    for id, structure, dataset, kind in entries:
        empty.ingest({id: structure}, dataset, kind)
    assert contents(empty) == clean_graph


def test_removing_a_dataset_leaves_no_trace(empty, clean_graph, monkeypatch):
    monkeypatch.setattr(writing, "BATCH", 7)
    empty.ingest(many(12), "early", "generated")  # sorts first, so it gives shared phases their geometry
    fill(empty)
    assert contents(empty) != clean_graph
    assert empty.remove("early") == 12
    assert contents(empty) == clean_graph
    empty.remove("made")
    empty.remove("predicted")
    assert [name for name, rows in contents(empty).items() if rows] == ["Header"]
    with pytest.raises(QueryError, match="no dataset 'made'"):
        empty.remove("made")


def test_unchanged_entries_are_skipped_and_changed_ones_replaced(empty, clean_graph):
    first = MADE | {"polar": rock_salt({"Mn": 0.98, "Zn": 0.02}), "mixed": LAYERED}
    assert counts(empty.ingest(first, "made", "experimental")) == (len(MADE), 0, 0, 0)
    assert counts(empty.ingest(MADE, "made")) == (0, 2, len(MADE) - 2, 0)
    empty.ingest(PREDICTED, "predicted", "computed")
    assert contents(empty) == clean_graph

    stages = set()
    assert counts(empty.ingest(MADE, "made", progress=lambda stage, _: stages.add(stage))) == (
        0,
        0,
        len(MADE),
        0,
    )
    assert "linking" not in stages


def test_a_second_structure_with_one_id_is_refused_each_time(empty, tmp_path):
    rows = [
        ("id", "cif"),
        ("x", cif(MIXED)),
        ("x", cif(LAYERED)),
        ("x", cif(MIXED)),
        ("y", "data_cut\n_cell_length_a 3"),
    ]
    table = write_table(tmp_path / "refs.csv", rows)
    for expected in ((1, 0, 1, 2), (0, 0, 2, 2)):
        report = empty.ingest(table, "refs", "experimental")
        assert counts(report) == expected
        assert [row.id for row in report.refused] == ["x", "y"]
        assert "already that of" in report.refused[0].error
        assert not empty.structure("refs", "x").row.ordered


def test_structures_without_ids_do_not_replace_each_other(empty):
    empty.ingest([MIXED], "refs", "experimental")
    assert counts(empty.ingest([LAYERED, MIXED], "refs")) == (1, 0, 1, 0)


def test_columns_citation_and_geometry_stay_with_the_structure(empty, tmp_path):
    cited = cif(TETRAGONAL).replace(
        "data_test", "data_test\n_journal_name_full 'J. Test'\n_journal_year 1999"
    )
    id, note = "a/b'\"} ü", "line\nbreak, \\ and 温度"
    empty.ingest(
        write_table(tmp_path / "t.csv", [("id", "cif", "note"), (id, cited, note)]), "r/s", "experimental"
    )
    row, crystal = empty.structure("r/s", id)
    assert row.properties == {"note": note}
    assert len(crystal) == 8 and crystal.formula == "MgNiO2"
    assert "J. Test" in row.citation
    assert empty.match([TETRAGONAL])[0].matches[0].citation == row.citation


def test_a_source_of_refused_structures_makes_no_dataset(empty):
    assert counts(empty.ingest({"bad": "data_cut\n_cell_length_a 3\n"}, "refs", "experimental")) == (
        0,
        0,
        0,
        1,
    )
    assert empty.datasets() == []


def test_a_dataset_needs_a_kind_and_keeps_it(empty):
    with pytest.raises(QueryError, match="say whether"):
        empty.ingest([MIXED], "refs")
    with pytest.raises(QueryError, match="the kind must be"):
        empty.ingest([MIXED], "refs", "measured")
    empty.ingest([MIXED], "refs", "experimental")
    with pytest.raises(QueryError, match="is experimental, not generated"):
        empty.ingest([LAYERED], "refs", "generated")


def test_queries_are_labelled_with_the_settings_of_the_database(location, open_kb):
    loose = Settings(symmetry_tolerance=0.5)
    with open_kb(location, settings=loose) as kb:
        kb.ingest({"cubic": MADE["cubic"]}, "refs", "experimental")
    with open_kb(location) as kb:
        assert kb.settings == loose
        assert kb.match([MADE["polar"]], rule="paper")[0].space_group == 221
    with (
        open_kb(location, settings=Settings()) as kb,
        pytest.raises(DatabaseError, match=r"symmetry_tolerance = 0\.5"),
    ):
        kb.match([MIXED])


def test_a_reference_folder_is_ingested_once_and_follows_its_files(empty, tmp_path):
    folder = tmp_path / "refs"
    folder.mkdir()
    (folder / "one.cif").write_text(cif(MIXED))
    (folder / "two.cif").write_text(cif(rock_salt("Mg")))
    reports = []

    def verdict():
        return empty.match([TETRAGONAL], reference=folder, on_ingest=reports.append)[0].verdict

    assert [verdict(), verdict()] == ["ordering_of_known"] * 2
    assert len(reports) == 1
    (folder / "one.cif").write_text(cif(TETRAGONAL))
    assert verdict() == "known"
    (folder / "one.cif").unlink()
    assert verdict() == "substitution_of_known"  # MgO is left.
    assert [(each.added, each.replaced, each.removed) for each in reports] == [
        (2, 0, 0),
        (0, 1, 0),
        (0, 0, 1),
    ]
    with pytest.raises(QueryError, match="no experimental dataset"):
        empty.match([TETRAGONAL])


def test_a_reference_in_memory_is_matched_alone(empty):
    empty.ingest([TETRAGONAL], "refs", "experimental")
    assert empty.match([TETRAGONAL], reference=iter([MIXED]))[0].verdict == "ordering_of_known"
    assert empty.match([TETRAGONAL], reference=[LAYERED])[0].verdict == "relative_of_known"
    with pytest.raises(SourceError, match="no usable reference"):
        empty.match([TETRAGONAL], reference=["data_cut\n_cell_length_a 3\n"])


@pytest.mark.parametrize("again", ["the same", "another"])
def test_a_link_that_times_out_is_reported_and_the_next_ingest_makes_it(
    empty, clean_graph, monkeypatch, again
):
    with monkeypatch.context() as patch:
        patch.setattr(link_turns, "LINK_SECONDS", 1e-5)
        report = empty.ingest(MADE, "made", "experimental")
    assert "Mg-Ni-O: stopped at the time limit of 1e-05 s" in report.unlinked
    assert [(row.structures, row.complete) for row in empty.datasets()] == [(len(MADE), False)]
    assert empty.structure("made", "mixed").row.formula == "Mg0.5Ni0.5O"
    for ask in (lambda: empty.family("mixed"), lambda: empty.polymorphs("BaTiO3"), empty.polymorph_share):
        with pytest.raises(QueryError, match="not linked"):
            ask()
    (row,) = empty.match([LAYERED])
    assert "not linked" in row.error if row.error else row.verdict == "ordering_of_known"
    if again == "the same":
        report = empty.ingest(MADE, "made")
        assert (counts(report), report.unlinked) == ((0, 0, len(MADE), 0), [])
    assert empty.ingest(PREDICTED, "predicted", "computed").unlinked == []
    assert contents(empty) == clean_graph


def test_a_reference_that_could_not_be_linked_is_linked_when_it_is_next_named(empty, monkeypatch):
    reports = []
    with monkeypatch.context() as patch:
        patch.setattr(link_turns, "LINK_SECONDS", 1e-5)
        empty.match([LAYERED], reference=[MIXED, TETRAGONAL], on_ingest=reports.append)
    (row,) = empty.match([LAYERED], reference=[MIXED, TETRAGONAL], on_ingest=reports.append)
    assert [len(report.unlinked) for report in reports] == [1, 0]
    assert len(row.matches) == 2


def folder_of(path, files):
    path.mkdir(parents=True, exist_ok=True)
    for name, structure in files.items():
        (path / name).write_text(structure if isinstance(structure, str) else cif(structure))
    return path


def formulas(kb):
    return {row["id"]: row["f"] for row in kb.cypher("MATCH (s:Structure) RETURN s.id AS id, s.formula AS f")}


def poscar(element):
    return f"x\n4.2\n0 .5 .5\n.5 0 .5\n.5 .5 0\n{element} O\n1 1\nDirect\n0 0 0\n.5 .5 .5\n"


def test_an_id_made_from_a_files_name_never_replaces_another_files_entry(empty, tmp_path):
    january = folder_of(tmp_path / "jan", {"1.cif": rock_salt("Mg"), "POSCAR": poscar("Ca")})
    february = folder_of(tmp_path / "feb", {"1.cif": rock_salt("Ni"), "POSCAR": poscar("Co")})
    other = folder_of(tmp_path / "last year" / "feb", {"1.cif": rock_salt("Mn")})
    assert [counts(empty.ingest(each, "runs", "computed")) for each in (january, february, other)] == [
        (2, 0, 0, 0),
        (2, 0, 0, 0),
        (1, 0, 0, 0),
    ]
    ids = {"1": "MgO", "POSCAR": "CaO", "feb/1": "NiO", "feb/POSCAR": "CoO", "feb/1~2": "MnO"}
    assert formulas(empty) == ids

    folder_of(february, {"1.cif": rock_salt("Fe")})
    assert counts(empty.ingest(february, "runs")) == (0, 1, 1, 0)
    assert counts(empty.ingest(january.rename(tmp_path / "moved"), "runs")) == (0, 0, 2, 0)
    assert formulas(empty) == ids | {"feb/1": "FeO"}


def test_a_chosen_id_replaces_an_entry_and_a_made_up_one_does_not(empty, tmp_path):
    folder = folder_of(tmp_path / "runs", {"a.cif": rock_salt("Mg"), "b.cif": rock_salt("Ni")})
    empty.ingest({"b": folder / "a.cif"}, "runs", "computed")
    empty.ingest(folder / "b.cif", "runs")
    assert formulas(empty) == {"b": "MgO", "runs/b": "NiO"}
    assert empty.ingest({"b": rock_salt("Ca")}, "runs").replaced == 1


def test_sync_removes_what_the_source_no_longer_has(empty, clean_graph):
    empty.ingest(MADE | many(5), "made", "experimental")
    empty.ingest(PREDICTED, "predicted", "computed")
    assert empty.ingest(MADE, "made").removed == 0
    report = empty.ingest(MADE | {"polar": "data_cut\n_cell_length_a 3\n"}, "made", sync=True)
    assert (report.removed, [row.id for row in report.refused]) == (5, ["polar"])
    assert contents(empty) == clean_graph


def test_sync_removes_nothing_for_a_source_that_is_cut_off_or_empty(empty, tmp_path):
    files = {f"{n}.cif": structure for n, structure in enumerate(many(8).values())}
    archive = Path(shutil.make_archive(tmp_path / "refs", "tar", folder_of(tmp_path / "refs", files)))
    empty.ingest(archive, "refs", "experimental")
    archive.write_bytes(archive.read_bytes()[:9216])
    for source in (archive, []):
        with pytest.raises(SourceError, match="cannot be synced"):
            empty.ingest(source, "refs", sync=True)
    assert [(row.structures, row.complete) for row in empty.datasets()] == [(8, True)]


def test_repairs_are_stored(empty):
    text = cif(rock_salt("Mg")).replace(" 1.0\n", " 1.004\n", 1)
    (read,) = crystalkin.label_many([text], jobs=1)
    empty.ingest({"x": text}, "refs", "experimental")
    (row,) = empty.cypher("MATCH (s:Structure) RETURN s.repairs AS repairs")
    assert json.loads(row["repairs"]) == list(read.repairs) != []


def test_the_refusals_of_a_reference_are_reported_each_time(empty, tmp_path):
    folder = folder_of(tmp_path / "refs", {"good.cif": MIXED, "bad.cif": "data_cut\n_cell_length_a 3\n"})
    reports = []
    for _ in range(2):
        empty.match([LAYERED], reference=folder, on_ingest=reports.append)
    assert [row.id for row in reports[0].refused] == ["bad"] and reports[1].refused == reports[0].refused
    (folder / "bad.cif").unlink()
    for _ in range(2):
        empty.match([LAYERED], reference=folder, on_ingest=reports.append)
    assert [report.refused for report in reports[2:]] == [[]]


def test_a_moved_reference_leaves_no_dataset_behind_and_an_unmounted_one_stays(empty, tmp_path):
    moving = folder_of(tmp_path / "refs", {"a.cif": MIXED, "b.cif": TETRAGONAL})
    unmounted = folder_of(tmp_path / "disk", {"a.cif": rock_salt("Mg")})
    for folder in (moving, unmounted):
        empty.match([LAYERED], reference=folder)
    shutil.rmtree(unmounted)
    moved = folder_of(moving.rename(tmp_path / "moved"), {"c.cif": LAYERED})
    assert empty.match([LAYERED], reference=moved)[0].verdict == "known"
    assert [row.name for row in empty.datasets()] == [str(unmounted), str(moved)]


def test_progress_knows_its_totals(empty, tmp_path):
    calls = []
    folder = folder_of(tmp_path / "made", {f"{id}.cif": structure for id, structure in MADE.items()})
    empty.ingest(folder, "made", "experimental", progress=lambda stage, done: calls.append((stage, done)))
    assert ("linking", len(MADE)) in calls and "sorting into types" in dict(calls)
    assert all(done <= done.total for _, done in calls)
    assert {done.total for stage, done in calls if stage in ("labelling", "linking")} == {len(MADE)}
