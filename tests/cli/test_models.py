"""From a model's samples to its table: `unique`, the counts of `novelty`, and the reward."""

import csv
import io
import re
from collections import Counter
from dataclasses import replace

import ase.io
import numpy as np
import pytest

import crystalkin
from crystalkin.crystal.conversions import to_ase
from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.readers import scan
from crystalkin.views.score_table import latex_table, markdown_table
from tests.crystals import (
    anatase,
    build,
    cubic,
    disguised,
    perovskite,
    quartz,
    rock_salt,
    rutile,
    shaken,
    trirutile,
)

RNG = np.random.default_rng(0)
CLASHING = build(1, cubic(4), ("Na", 0, 0, 0), ("Cl", 0.15, 0, 0))
SAMPLES = [
    ("rutile", rutile(), "0"),
    ("anatase", anatase(), "0.3"),
    ("anatase again", shaken(disguised(anatase(), RNG), RNG, 0.02), "0.05"),
    ("anatase thrice", disguised(anatase(), RNG), "0.05"),
    ("trirutile", trirutile(), "0.1"),
    ("perovskite", perovskite(), "-0.01"),
    ("periclase", rock_salt(a=4.3), "0"),
    ("clashing", CLASHING, "0"),
    ("quartz", quartz(), "nan"),
]


def atoms(crystal, **info):
    return to_ase(crystal, info)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """The nine samples, and a tenth that is cut off."""
    path = tmp_path_factory.mktemp("samples") / "model.extxyz"
    ase.io.write(path, [atoms(crystal, id=id, e_hull=energy) for id, crystal, energy in SAMPLES])
    with path.open("a") as file:
        file.write('2\nLattice="4 0 0 0 4 0 0 0 4" id=broken e_hull=0\nCu 0 0 0\n')
    return path


@pytest.fixture(scope="module")
def kb(references, tmp_path_factory):
    with crystalkin.open(tmp_path_factory.mktemp("models") / "refs.db", jobs=1) as kb:
        kb.ingest(references, "made", "experimental")
        kb.ingest([atoms(rock_salt()), atoms(rutile())], "training", "computed")
        yield kb


def test_unique_names_the_first_earlier_duplicate_and_keeps_the_columns(cli, samples):
    run = cli("unique", samples, "--format", "json")
    assert [row["id"] for row in run.rows] == [*(id for id, _, _ in SAMPLES), "broken"]
    duplicates = {row["id"]: row["duplicate_of"] for row in run.rows if row["duplicate_of"]}
    assert duplicates == {"anatase again": "anatase", "anatase thrice": "anatase"}
    assert run.rows[1]["properties"] == {"e_hull": "0.3"} and "frame 10" in run.rows[-1]["error"]
    assert "7 unique, 2 duplicates" in run.err
    cli("unique", samples, "--strict", status=1)


def test_exact_keeps_a_distortion_apart():
    batch = {
        "low": atoms(quartz()),
        "high": atoms(quartz(low=False)),
        "copy": atoms(disguised(quartz(), RNG)),
    }
    assert [row.duplicate_of for row in crystalkin.unique(batch)] == [None, "low", "low"]
    assert [row.duplicate_of for row in crystalkin.unique(batch, exact=True)] == [None, None, "low"]
    assert crystalkin.unique([]) == []


def test_unique_gives_what_compare_gives_for_every_pair():
    rng = np.random.default_rng(1)
    batch = [atoms(shaken(each, rng, noise)) for noise in (0.3, 0.15, 0.02) for each in (rutile(), anatase())]
    expected = [
        next((str(i) for i in range(j) if crystalkin.compare(batch[j], batch[i]).distortion), None)
        for j in range(len(batch))
    ]
    assert [row.duplicate_of for row in crystalkin.unique(dict(enumerate(batch)))] == expected
    assert any(expected)


def test_a_group_of_several_blocks_has_the_answers_of_one():
    rng = np.random.default_rng(2)
    kinds = [0] * 205 + [1, 0, 1]
    batch = {n: atoms(shaken([rutile(), anatase()][kind], rng, 0.02)) for n, kind in enumerate(kinds)}
    assert [row.duplicate_of for row in crystalkin.unique(batch)] == [None, *["0"] * 204, None, "0", "205"]


@pytest.mark.parametrize("suffix", [".cif", ".csv", ".extxyz"])
def test_the_kept_structures_read_back_as_they_were(tmp_path, suffix):
    mirrored = replace(
        quartz(), lattice=quartz().lattice[[1, 0, 2]], positions=quartz().positions[:, [1, 0, 2]]
    )
    kept = {"a": shaken(rutile(), RNG, 0.02), "b": rock_salt({"Mg": 0.75, "Ni": 0.25}), "c": mirrored}
    batch = {id: atoms(crystal, note='a "b" = c') for id, crystal in (kept | {"d": rutile()}).items()}
    for _ in range(2):  # An earlier output may be replaced.
        crystalkin.unique(batch, output=tmp_path / f"kept{suffix}")
    entries = [record.read() for record in scan(tmp_path / f"kept{suffix}")]
    blocks = re.findall(r"^data_(.*)", (tmp_path / f"kept{suffix}").read_text(), re.MULTILINE)
    assert (blocks if suffix == ".cif" else [entry.id for entry in entries]) == list(kept)
    assert [len(entry.crystal) for entry in entries] == list(map(len, kept.values()))
    labels = [row.label for row in crystalkin.label_many(tmp_path / f"kept{suffix}", rule="paper")]
    assert labels == [crystalkin.label(batch[id], rule="paper").label for id in kept]
    assert suffix == ".cif" or entries[0].properties["note"] == 'a "b" = c'


def test_the_counts_from_generated_to_sun(kb, samples):
    row = kb.novelty(samples, training="training", stable="e_hull<=0.1", types=True)
    assert (row.total, row.failed, row.unique, row.novel, row.unique_novel) == (10, 1, 7, 7, 5)
    # The unstable first anatase does not hide the stable second. The ordering and the clash are no family.
    assert (row.stable, row.without_value, row.sun, row.sun_family) == (7, 1, 4, 2)
    assert row.funnel == {
        "generated": 10,
        "stable": 7,
        "unique": 6,
        "novel": 4,
        "no_relative": 2,
        "unexplored": 1,
    }
    matches = [each for each in kb.match(samples) if each.verdict]
    assert +Counter(row.verdicts) == Counter(each.verdict for each in matches) and len(row.verdicts) == 7
    types = Counter(each.structure_type and each.structure_type.relation for each in matches)
    assert (row.known_type, row.derived_type, row.new_type) == (
        types["isotype"],
        types["derivative"],
        types[None],
    )


def test_what_was_not_asked_for_is_null_and_lazy_parents_change_nothing(kb, samples):
    row = kb.novelty(samples)
    assert (row.unique, row.novel, row.sun, row.new_type, row.families) == (7, None, None, None, 7)
    assert row.paper.n_disorder == 1 and row == kb.novelty(samples, on_match=lambda row: None)
    by_labels = kb.novelty(samples, rule="paper", training="training")
    assert (by_labels.unique, by_labels.novel, by_labels.paper) == (7, 7, row.paper)


def test_without_a_training_set_the_references_stand_in_and_a_stored_entry_is_not_its_own(kb, samples):
    row = kb.novelty(samples, stable=" e_hull < 0,1 ")
    assert (row.training, row.stable, row.sun) == (["made"], 6, 4)
    assert kb.novelty(dataset="training", training="training").novel == 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"stable": "ehull<=0.1"}, "no column 'ehull'; its columns are e_hull"),
        ({"stable": "e_hull=0.1"}, "COLUMN<=VALUE"),
        ({"stable": "e_hull<=100 meV"}, "no unit"),
        ({"training": "mp20"}, "mp20"),
        ({"types": True, "rule": "paper"}, "geometry rule"),
    ],
)
def test_a_mistyped_request_is_refused(kb, samples, keywords, message):
    with pytest.raises(QueryError, match=message):
        kb.novelty(samples, **keywords)


def test_a_crowded_system_has_the_families_of_all_pairs(references, tmp_path):
    rng = np.random.default_rng(3)
    kinds = [
        rutile(),
        anatase(),
        rutile(c=4.2),
        build(225, cubic(4.8), ("Ti", 0, 0, 0), ("O", 0.25, 0.25, 0.25)),
    ]
    batch, counts = [atoms(shaken(each, rng, 0.02)) for each in kinds * 3], []
    for crowded in (64, 2):
        settings = Settings(crowded_system=crowded, family_candidates=2)
        with crystalkin.open(tmp_path / f"{crowded}.db", settings=settings, jobs=1) as kb:
            counts.append(kb.novelty(batch, reference=references / "CrTaO4.cif").families)
    assert counts[0] == counts[1] <= 4


def test_the_tables_have_intervals_and_keep_a_name_as_text(kb, samples):
    row = kb.novelty(samples, name="a|b_&%$\\x", training="training", stable="e_hull<=0.1", families=False)
    heading, _, line, _, note = markdown_table([row]).splitlines()
    cells = dict(zip(*(re.split(r" ?(?<!\\)\| ?", each) for each in (heading, line)), strict=True))
    assert cells["S.U.N."] == "40.0 (16.8–68.7)" and cells["Of those, unexplored"].startswith("50.0")
    assert "no duplicate in training" in note and row.families is None
    latex = latex_table([row])
    assert r"a\textbar{}b\_\&\%\$\textbackslash{}x & 10 & " in latex and "$40.0^{+28.7}_{-23.2}$" in latex
    assert latex.count("{") == latex.count("}")


def test_one_command_gives_the_table_the_figure_and_the_report(cli, kb, samples, tmp_path):
    command = ["novelty", samples, "--db", kb.location, "--training", "training", "--stable", "e_hull<=0.1"]
    run = cli(*command, "--format", "markdown", "--html", tmp_path / "report.html")
    assert "| model.extxyz | 10 | 70.0 (" in run.out
    assert 'id="funnel"' in (tmp_path / "report.html").read_text()
    (record,) = csv.DictReader(io.StringIO(cli(*command, "--format", "csv").out))
    assert (record["sun"], record["sun_family"]) == ("4", "2")


def test_the_reward_pays_once_and_gives_one_number_a_sample(kb):
    reward = kb.reward(training="training")
    copies = [atoms(shaken(disguised(anatase(), RNG), RNG, 0.02)) for _ in range(8)]
    assert reward(copies) == [1] + [0] * 7
    odd = [None, "amcsd", ".", "samples.cif", "", [atoms(quartz())] * 2, ase.Atoms("Cu2")]
    others = [atoms(each) for each in (anatase(), CLASHING, rock_salt(), trirutile(), perovskite())]
    assert reward(iter(odd + others)) == [0] * 11 + [0.5]
    assert reward([]) == [] and reward(others[-1]) == [0]
    reward.reset()
    assert reward(others[:1]) == [1]
    assert kb.reward({"unexplored": 2})(others) == [0, 0, 2, 0, 2]
    with pytest.raises(QueryError, match="implausible"):
        kb.reward({"implausible": 1})
