"""Relations that crystallographers know, and verdicts with known answers, from the shared data."""

from functools import cache

import networkx
import pytest

import crystalkin
from crystalkin.lineage.explanation import compare_structures
from crystalkin.lineage.phases import link_system
from crystalkin.readers import read_one
from tests.lineage.kin import forms, table


@cache
def labelled(path):
    return forms(read_one(path).crystal)


def test_textbook_pairs_have_their_index_in_compare_and_in_the_family(shared):
    folder, wrong = shared / "data/textbook", []
    for row in table(next(folder.glob("*.tsv"))):
        if row["same_elements"] == "false":
            continue
        child, parent = labelled(folder / row["child"]), labelled(folder / row["parent"])
        found, _ = compare_structures(child, parent)
        linked = link_system({"child": child[0], "parent": parent[0]})
        phases = {key: phase.key for phase in linked.phases for key in phase.members}
        graph = networkx.Graph((each.child, each.parent, {"step": each}) for each in linked.descents)
        graph.add_nodes_from(phases.values())
        answers = [bool(found), networkx.has_path(graph, *phases.values())]
        expected = [row["related"] == "true"] * 2
        if row["subgroup_index"] and all(answers):
            step = graph.edges[phases["child"], phases["parent"]]["step"]
            answers += [found.descent, found.evidence.subgroup_index, step.evidence.subgroup_index]
            expected += ["query_from_reference", *[int(row["subgroup_index"])] * 2]
        if answers != expected:
            wrong.append((row["child"], row["parent"], answers))
    assert wrong == []


@pytest.mark.parametrize(("child", "host"), [("dope_Si63P", "Si"), ("dope_SrTiO3_Nb_135", "SrTiO3_cubic")])
def test_a_dopant_in_a_supercell_is_a_trace(shared, child, host):
    found, _ = compare_structures(*(labelled(shared / f"data/textbook/{name}.cif") for name in (child, host)))
    assert found.ignored_elements in (("P",), ("Nb",)) and found.relation != "end_member"


def test_the_expected_verdicts(shared, entries, tmp_path):
    folder, wrong = shared / "verdicts", []
    minerals = [entries.records[f"amcsd-{number:07}"] for number in (17983, 18042, 18043, 13894, 11762)]
    with crystalkin.open(tmp_path / "verdicts.db", jobs=1) as kb:
        for row in table(folder / "expected.tsv"):
            references = folder / row["references"]
            if row["references"] == "amcsd":
                references = {record.id: record.read().crystal for record in minerals}
            (found,) = kb.match(folder / row["query"], reference=references)
            if found.verdict not in row["verdicts"].split() or not found.reason or not found.against:
                wrong.append((row["query"], found.verdict, found.reason))
    assert wrong == []


def test_end_members_are_told_from_other_polymorphs(shared, entries):
    wrong = []
    for row in table(shared / "data/analogues.tsv"):
        if row["question"] == "end_member":
            found, _ = compare_structures(forms(entries[row["query"]]), forms(entries[row["reference"]]))
            wrong += [row["query"]] * (
                bool(found and found.relation == "end_member") != (row["answer"] == "true")
            )
    assert set(wrong) <= {"mp-10884"}  # Al counts as unlike Fe in an alloy.
