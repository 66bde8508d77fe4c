"""Sources in memory, and where ids and names come from."""

import shutil

import numpy as np
import pandas
import pytest
from ase.build import bulk, molecule

from crystalkin.readers import scan
from tests.readers.samples import BRASS, FRAME, POSCAR, ROCK_SALT, entries, outcomes, write

CODED = BRASS.replace("\n", "\n_cod_database_code 77\n", 1)
CELL = (4.12 * np.eye(3), [[0, 0, 0], [0.5, 0.5, 0.5]])
NOT_STRUCTURES = [
    "", " \n", "nonsense", "a\0b", "data_x\n", "{", ROCK_SALT + BRASS, b"", None, 3, float("nan"), {},
    {"a": 1, "b": 2}, {"cif": ""}, [], (), [1, 2], np.zeros((4, 3)), object(), set(), (*CELL, [1, 2]),
    (*CELL, [55]), (*CELL, None), ([[1, 0], [0]], [], []), molecule("H2O"), "gone.cif",
]  # fmt: skip


def test_an_id_that_was_made_up_names_its_file(tmp_path):
    write(tmp_path / "jan", "1.cif", ROCK_SALT + CODED)
    archive = shutil.make_archive(tmp_path / "feb", "zip", tmp_path / "jan")
    assert [(record.id, record.named_after) for record in scan([tmp_path / "jan", archive])] == [
        ("1#1", str(tmp_path / "jan" / "1.cif")),
        ("77", None),
        ("1.cif#1", f"{archive}/1.cif"),
        ("77", None),
    ]


def test_a_mapping_gives_its_ids_to_files_too(tmp_path):
    source = {
        "one": write(tmp_path, "a.cif", CODED),
        "two": str(write(tmp_path, "b.xyz", FRAME * 2)),
        "gone": tmp_path / "gone.cif",
        "other": write(tmp_path, "notes.txt", "nothing"),
    }
    assert [(e.id, e.crystal and e.crystal.formula) for e in entries(source)] == [
        ("one", "ZnCu"), ("two#1", "CsCl"), ("two#2", "CsCl"), ("gone", None), ("other", None),
    ]  # fmt: skip
    assert not any(record.named_after for record in scan(source))


@pytest.mark.parametrize("container", [list, tuple, iter, lambda samples: dict(enumerate(samples))])
def test_a_batch_has_one_row_a_sample(container):
    good = [(*CELL, [55, 17]), [*CELL, np.array(["Cs", "Cl"])], POSCAR.encode(), {"gap": 1, "cif": POSCAR}]
    found = entries(container([*NOT_STRUCTURES, *good]))
    assert [e.crystal and e.crystal.formula for e in found] == [None] * len(NOT_STRUCTURES) + ["CsCl"] * 4
    assert len({entry.id for entry in found}) == len(found)
    assert entries(container([])) == []
    for sample in NOT_STRUCTURES[:-1]:  # File names alone are a list of sources, which must exist.
        assert len(entries(container([sample] * 3))) == 3


def test_batches_of_batches_data_frames_and_a_lone_tuple():
    frame = pandas.DataFrame({"structure": [bulk("Mg"), None], "gap": [None, 1.0]})
    assert [(e.error is None, e.properties) for e in entries(frame)] == [(True, {}), (False, {"gap": "1.0"})]
    assert len(entries(pandas.DataFrame({"cif": ["", "nonsense"]}))) == 2
    assert entries(frame[:0]) == []
    assert outcomes([[ROCK_SALT, BRASS], {"id": POSCAR}]) == ["NaCl", "ZnCu", "CsCl"]
    assert outcomes((*CELL, [55, 17])) == ["CsCl"]


def test_names_and_dois_come_from_cifs_and_from_columns():
    items = "\n_chemical_name_common salt\n_chemical_name_mineral Halite\n_journal_paper_doi 10.1000/a(1)\n"
    text = ROCK_SALT.replace("\n", items, 1)
    columns = {
        "cif": [text] * 2,
        "Mineral name": ["Rock salt", ""],
        "DOI": ["https://doi.org/10.1000/b", "?"],
    }
    assert [(entry.name, entry.doi) for entry in entries([text, BRASS, pandas.DataFrame(columns)])] == [
        ("Halite", "10.1000/a(1)"), (None, None), ("Rock salt", "10.1000/b"), ("Halite", "10.1000/a(1)"),
    ]  # fmt: skip
