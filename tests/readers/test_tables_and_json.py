import csv
import io
import json

import pandas
import pyarrow
import pytest
from pyarrow import parquet

from crystalkin.crystal.errors import SourceError
from crystalkin.readers import ReadOptions, scan
from crystalkin.readers.tables import json_files
from tests.readers.samples import (
    BRASS,
    DICTIONARY,
    OPTIMADE,
    POSCAR,
    ROCK_SALT,
    contents,
    entries,
    error,
    outcomes,
    write,
)  # fmt: skip

ROWS = [["Material ID", "gap", "cif"], ["007", "5,1", ROCK_SALT], ["b", "", BRASS]]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        table(ROWS),
        table(ROWS, delimiter="\t"),
        table(ROWS, delimiter="|", quoting=csv.QUOTE_ALL),
        "\ufeffsep=;\n" + table(ROWS, delimiter=";"),
        table([["Structures of 2024", "", ""], [], ROWS[0], ROWS[1], ["", "", ""], ROWS[0], ROWS[2], []]),
        table([[*row, ""] for row in ROWS]).rstrip(),
        table([[cell.replace("\n", "\\n") for cell in row] for row in ROWS]),
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    found = [(e.id, e.crystal.formula, e.properties) for e in entries(write(tmp_path, "t.csv", text))]
    assert found == [("007", "NaCl", {"gap": "5,1"}), ("b", "ZnCu", {})]


@pytest.mark.parametrize(
    "cell",
    [json.dumps(DICTIONARY), repr(DICTIONARY), repr(DICTIONARY).replace("0.5,", "np.float64(0.5),"), POSCAR],
)
def test_other_things_that_a_cell_may_hold(tmp_path, cell):
    assert outcomes(write(tmp_path, "t.csv", table([["x"], [cell]]))) == ["CsCl"]
    assert outcomes(write(tmp_path, "headless.csv", table([[cell], [cell]]))) == ["CsCl"] * 2


def test_a_cell_is_never_run(tmp_path):
    code = f"{{'sites': open({str(tmp_path / 'ran')!r}, 'w'), 'lattice': 1}}"
    assert "neither JSON nor" in error(write(tmp_path, "t.csv", table([["x"], [code]])))
    assert not (tmp_path / "ran").exists()


def test_bad_rows_are_named_and_the_rest_are_read(tmp_path):
    text = table([ROWS[0], ["a", "", ""], ROWS[1], ["c", "", "", "stray"], ["d", "", BRASS * 2], ROWS[2]])
    found = outcomes(write(tmp_path, "t.csv", text[: text.rindex("Zn1")]))
    causes = [
        "row 1: has no structure",
        "NaCl",
        "row 3: has more cells",
        "row 4: has several",
        "row 5: is cut off",
    ]
    assert all(cause in outcome for cause, outcome in zip(causes, found, strict=True))


def test_ambiguous_columns_need_an_option(tmp_path):
    path = write(
        tmp_path, "t.csv", table([["initial", "final", "icsd_id", "cod_id"], [ROCK_SALT, BRASS, "1", "2"]])
    )
    with pytest.raises(SourceError, match=r"initial or final.*--structure-column"):
        entries(path)
    with pytest.raises(SourceError, match=r"icsd_id or cod_id.*--id-column"):
        entries(path, ReadOptions("final"))
    with pytest.raises(SourceError, match="no column 'last'; its columns are initial, final"):
        entries(path, ReadOptions("last"))
    (entry,) = entries(path, ReadOptions("final", "cod_id"))
    assert (entry.id, entry.crystal.formula) == ("2", "ZnCu")


@pytest.mark.parametrize("columns", [{"cif": POSCAR}, {"structure": DICTIONARY}, OPTIMADE])
def test_parquet_csv_and_data_frames_agree(tmp_path, columns):
    rows = [{"immutable_id": f"x{number}", "energy": -1.5, **columns} for number in range(70)]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "t.parquet")
    frame = pandas.DataFrame(rows)
    frame.to_csv(tmp_path / "t.csv")
    pandas.read_parquet(tmp_path / "t.parquet").to_csv(tmp_path / "arrays.csv")
    for source in (
        tmp_path / "t.parquet",
        tmp_path / "t.csv",
        tmp_path / "arrays.csv",
        frame,
        pandas.read_parquet(tmp_path / "t.parquet"),
    ):
        found = [(e.id, e.error or e.crystal.formula, e.properties) for e in entries(source)]
        assert found == [(f"x{number}", "CsCl", {"energy": "-1.5"}) for number in range(70)]


RESOURCE = {"type": "structures", "id": "a", "attributes": OPTIMADE}


@pytest.mark.parametrize(
    ("value", "ids"),
    [
        (DICTIONARY, ["t"]),
        ([DICTIONARY, DICTIONARY], ["t#1", "t#2"]),
        ({"entries": [{"entry_id": None, "data": {"mat_id": "agm1"}, "structure": DICTIONARY}]}, ["agm1"]),
        ({"mp-1": DICTIONARY, "mp-2": {"structure": DICTIONARY}, "version": 3}, ["mp-1", "mp-2"]),
        ({"material_id": "mp-1", "elements": ["Cs"], "structure": DICTIONARY}, ["mp-1"]),
        ({"id": {"0": "a", "1": "b"}, "structure": {"0": DICTIONARY, "1": DICTIONARY}}, ["a", "b"]),
        ({"columns": ["structure", "gap"], "data": [[DICTIONARY, 1.0], [DICTIONARY, 2.0]]}, ["t#1", "t#2"]),
        ({"data": [RESOURCE], "included": [{"type": "references", "id": "r"}]}, ["a"]),
        ({"data": RESOURCE}, ["a"]),
        ([{"id": "\ud800", "cif": POSCAR}], ["?"]),
    ],
)
@pytest.mark.parametrize("chunk", [3, 2**18])
def test_json_layouts(tmp_path, monkeypatch, value, ids, chunk):
    monkeypatch.setattr(json_files, "_CHUNK", chunk)
    found = entries(write(tmp_path, "t.json", json.dumps(value, indent=1)))
    assert [(entry.id, entry.error or entry.crystal.formula) for entry in found] == [(i, "CsCl") for i in ids]


def test_a_json_list_streams_and_a_cut_costs_only_the_rest(tmp_path):
    text = json.dumps({"entries": [{"structure": None}, *[{"structure": DICTIONARY}] * 3]})
    first, *whole, last = outcomes(write(tmp_path, "t.json", text[:-30]))
    assert whole == ["CsCl"] * 2
    assert "entry 1: has no structure" in first
    assert "the rest of the file: is cut off" in last


def test_a_broken_json_line_costs_only_itself(tmp_path):
    line = json.dumps(RESOURCE) + "\n"
    first, second, third = outcomes(write(tmp_path, "t.jsonl", line + line[:50] + "\n" + line))
    assert first == third == "CsCl"
    assert "t.jsonl, line 2" in second


def test_optimade_assemblies_attached_atoms_and_unknown_species():
    assemblies = [{"sites_in_groups": [[0], [1]], "group_probabilities": [0.3, 0.7]}]
    assert contents({**OPTIMADE, "assemblies": assemblies}) == {"Cs": 0.3, "Cl": 0.7}
    water = {
        "name": "Cl",
        "chemical_symbols": ["O"],
        "concentration": [1],
        "attached": ["H"],
        "nattached": [2],
    }
    assert entries({**OPTIMADE, "species": [water]})[0].crystal.chemical_system == "Cs-H-O"
    assert "'X' is not an element" in error({**OPTIMADE, "species": [{**water, "chemical_symbols": ["X"]}]})
    assert "not periodic" in error({**OPTIMADE, "dimension_types": [1, 1, 0]})


def test_a_digest_follows_content_and_columns_but_not_the_file(tmp_path):
    def digests(name, rows):
        return [record.digest() for record in scan(write(tmp_path, name, table(rows)))]

    before = digests("a.csv", ROWS)
    assert digests("b.csv", [ROWS[0], ROWS[2], ROWS[1]]) == before[::-1]
    assert not set(before) & set(digests("c.csv", [ROWS[0], ["007", "6", ROCK_SALT], ["b", "", ROCK_SALT]]))
