import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import pytest

from crystalkin.crystal.errors import QueryError
from crystalkin.queries import matching
from tests import crystals
from tests.graph.crystals import LAYERED, MADE, MIXED, PREDICTED, TETRAGONAL, cif, rock_salt

PARENT = "a_b_225_O_{Mg+Ni}"
QUERIES = PREDICTED | {"tetragonal": TETRAGONAL, "mixed": MIXED, "bad": "data_cut\n_cell_length_a 3\n"}


def relations(row):
    return [(link.id, link.relation) for link in row.matches]


@pytest.mark.parametrize("rule", ["geometry", "paper"])
def test_verdicts(kb, rule):
    rows = {row.id: row for row in kb.match(QUERIES, rule=rule)}
    assert list(rows) == list(QUERIES)
    assert {id: row.verdict for id, row in rows.items()} == {
        "layered": "ordering_of_known",
        # The mixed site holds 50% Mg, and that of Mg3NiO4 75%.
        "mg-rich": "relative_of_known" if rule == "geometry" else "ordering_of_known",
        "tetrahedral": "new_family",
        # Only the atoms show that Ca0.98Co0.02O is lime.
        "lime": "known" if rule == "geometry" else "unexplored",
        "nak-layers": "unexplored",
        "nak-sheets": "unexplored",
        "tetragonal": "known",
        "mixed": "known",
        "bad": None,
    }
    layered = rows["layered"]
    assert layered.references == 2
    assert {relation for _, relation in relations(layered)[2:]} == (
        {"end_member"} if rule == "geometry" else set()
    )
    assert relations(layered)[:2] == [("mixed", "disordered_parent"), ("tetragonal", "ordered_relative")]
    assert [(m.via, m.polymorph, m.verified, m.dataset, m.kind) for m in layered.matches[:2]] == [
        (PARENT, polymorph, rule == "geometry", "made", "experimental") for polymorph in (False, True)
    ]
    assert rows["mg-rich"].matches[0].composition_distance == pytest.approx(0.125)
    assert rows["bad"].error and not rows["bad"].matches


@pytest.mark.parametrize("rule", ["geometry", "paper"])
def test_rows_do_not_depend_on_the_store_or_the_batches(kb, original, rule, monkeypatch):
    expected = original.match(QUERIES, rule=rule)
    monkeypatch.setattr(matching, "BATCH", 2)
    assert kb.match(QUERIES, rule=rule) == expected


def test_the_paper_rule_walks_only_the_parents_of_algorithm_1(kb):
    polar = [MADE["polar"]]
    assert ("cubic", "ordered_relative") in relations(kb.match(polar)[0])
    (row,) = kb.match(polar, rule="paper")
    vias = {link.via for link in row.matches}
    assert vias <= {row.label} | {parent.label for parent in row.parents if parent.paper}
    assert kb.structure("made", "cubic").row.label not in vias


def test_against_chooses_the_references(kb):
    (row,) = kb.match([MIXED], against="predicted")
    assert row.references == 3
    assert sorted(relations(row)) == [("layered", "ordered_relative"), ("mg-rich", "ordered_relative")]
    assert kb.match([MIXED], against=["made", "predicted"])[0].references == 5
    with pytest.raises(QueryError, match="no dataset 'icsd'; the database has made, predicted"):
        kb.match([MIXED], against="icsd")
    with pytest.raises(QueryError, match="the rule must be"):
        kb.match([MIXED], rule="labels")


def test_a_host_is_found_without_its_traces(kb):
    (row,) = kb.match([rock_salt("Mg")])
    assert {link.id: (link.relation, link.ignored_elements) for link in row.matches} == {
        "periclase": ("same", []),
        "iron-bearing": ("same", ["Fe"]),
    }


def test_novelty_counts_ordered_labelled_queries_alone(kb):
    refused, listed = [], []
    row = kb.novelty(QUERIES, name="set", on_refused=refused.append)
    assert (row.name, row.total, row.failed, row.evaluated, row.known, row.unexplored) == (
        "set",
        9,
        1,
        7,
        2,
        2,
    )
    # The three orderings have the mixed parent. The tetragonal one is no ordered relative of itself.
    assert (row.n_disorder, row.n_order, row.ft_disorder, row.ft_order) == (3, 2, 3 / 7, 2 / 7)
    assert row.disorder_by_space_group == {123: 1, 166: 1, 221: 1}
    assert (row.families, row.new_families) == (4, 1)
    assert [each.id for each in refused] == ["bad"]

    paper = kb.novelty(QUERIES, rule="paper")
    assert paper.paper == row.paper and (paper.n_disorder, paper.n_order) == (3, 2)
    assert kb.novelty(QUERIES, name="set", on_match=listed.append) == row
    assert listed == kb.match(QUERIES)


@pytest.mark.parametrize("rule", ["geometry", "paper"])
def test_a_stored_entry_is_left_out_of_its_own_references(kb, rule):
    rows = []
    scores = kb.novelty(dataset="predicted", against="predicted", rule=rule, on_match=rows.append)
    assert (scores.evaluated, scores.known, scores.unexplored, scores.n_order) == (6, 0, 1, 4)
    assert kb.novelty(dataset="predicted", against="predicted", rule=rule) == scores
    assert {row.id: row.references for row in rows}["layered"] == 2
    assert kb.novelty(dataset="predicted", rule=rule) == kb.novelty(PREDICTED, name="predicted", rule=rule)


def test_no_evaluated_query_gives_no_fraction(original):
    row = original.novelty([MIXED])
    assert (row.total, row.evaluated, row.ft_disorder, row.families) == (1, 0, None, 0)


def test_families_are_joined_by_atoms_and_not_by_labels(original):
    rng = np.random.default_rng(0)
    doubled = crystals.supercell(crystals.rutile(), np.diag([1, 1, 2]))
    noisy = [crystals.shaken(each, rng, 0.03) for each in (doubled, crystals.anatase())]
    assert {row.label for row in original.match(noisy)} == {"a12_1_{4Ti,8O}"}
    assert original.novelty([*noisy, crystals.rutile()]).families == 2


def test_an_endless_source_streams(original, monkeypatch):
    monkeypatch.setattr(matching, "BATCH", 4)
    rows = original.iter_match(LAYERED for _ in count())
    assert [row.verdict for row in islice(rows, 6)] == ["ordering_of_known"] * 6


def test_an_open_database_sees_what_another_has_written(location, open_kb):
    with open_kb(location) as reader, open_kb(location) as writer:
        writer.ingest([MIXED], "first", "experimental")
        assert reader.match([LAYERED])[0].verdict == "ordering_of_known"
        writer.ingest([LAYERED], "second", "experimental")
        assert reader.match([LAYERED])[0].verdict == "known"
        writer.remove("second")
        assert reader.match([LAYERED])[0].verdict == "ordering_of_known"


def test_threads_share_a_knowledge_base(kb):
    with ThreadPoolExecutor(4) as threads:
        rows = list(threads.map(lambda each: kb.match([each])[0].verdict, list(PREDICTED.values()) * 2))
    assert rows == [row.verdict for row in kb.match(PREDICTED)] * 2


def test_a_cold_match_imports_no_heavy_library(original):
    program = (
        "import sys, crystalkin\n"
        "with crystalkin.open(sys.argv[1]) as kb: print(kb.match(sys.argv[2])[0].verdict)\n"
        "print(*{'pyarrow', 'pandas', 'scipy', 'neo4j', 'networkx', 'matplotlib'} & sys.modules.keys())"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, original.location, cif(LAYERED)], text=True
    )
    assert output.split() == ["ordering_of_known"]
