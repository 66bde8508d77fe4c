"""Damaged input ends in a sound crystal or in one of our own errors. CRYSTALKIN_FUZZ sets how many."""

import json
import os
import random
import re

import numpy as np
import pytest

from crystalkin.crystal.errors import SourceError, StructureError
from crystalkin.readers import scan_upload, space_groups
from crystalkin.readers.species import from_label, from_type, parse_formula
from tests.readers import program_samples
from tests.readers.samples import DICTIONARY, FRAME, OPTIMADE, POSCAR, ROCK_SALT, cif, operations

RUNS = int(os.environ.get("CRYSTALKIN_FUZZ", "800"))
RICH = cif(
    "M1 '0.7Fe + 0.3Cr' 0.333 0.667 0.25(1) 1 d|OH1 O2- 0 0 0.02 0.5 d|H1 H 0 0 0 1 dum",
    "P -3",
    "5 5 7 90 90 120",
    "label type_symbol fract_x fract_y fract_z occupancy calc_flag",
    "_chemical_formula_sum '(Fe1.4 Cr.6) O H'\n_cell_formula_units_Z 1\n"
    + operations("-y,x-y,z", "-x,-y,-z"),
)
SPECIES = [{"name": "Cs", "chemical_symbols": ["Cs", "vacancy"], "concentration": [0.9, 0.1]}]
SAMPLES = {
    "rich.cif": RICH,
    "origin.cif": ROCK_SALT.replace("F m -3 m", "P n -3 m"),
    "hall.cif": ROCK_SALT.replace("H-M 'F m -3 m'", "Hall '-P 2ac 2ab (x,y,z+1/4)'"),
    "a.vasp": POSCAR,
    "four.vasp": POSCAR.replace("Cs Cl\n", "").replace("caesium chloride", "CsCl"),
    "a.xyz": FRAME * 2,
    "factors.cif": cif(
        "Ti1 . . . 0.125|O1 .305 .305 . 0.25",
        "P 42/m n m",
        "4.6 4.6 3 90 90 90",
        extra="_chemical_formula_sum 'Ti O2'\n_cell_formula_units_Z 2\n" + operations("x,y,z", "-x,-y,-z"),
    ),
    "XDATCAR": POSCAR.replace("Direct", "Direct configuration= 1") * 2,
    "a.res": program_samples.SHELX,
    "geometry.in": program_samples.AIMS,
    "a.cell": program_samples.CASTEP_CELL,
    "a.pwi": "&system\nibrav=5, A=4.7, cosAB=0.54, nat=1\n/\nATOMIC_POSITIONS alat\nBi 0 0 1/2\n",
    "a.lammpstrj": program_samples.DUMP,
    "a.data": program_samples.DATA,
    "vasprun.xml": program_samples.VASPRUN,
    "a.csv": f'id,cif\n1,"{ROCK_SALT}"\n2,"{DICTIONARY}"\n',
    "a.json": json.dumps({"entries": [{"id": 1, "structure": DICTIONARY}], "b": DICTIONARY}),
    "a.jsonl": json.dumps({"type": "structures", "id": "a", "attributes": {**OPTIMADE, "species": SPECIES}})
    + "\n",
}
PIECES = [
    "0", "1", "-1", "2", "3", "21", "1e308", "1e-320", "nan", "NaN", "-inf", "Infinity", "1/0", "1/3",
    "?", ".", "null", "true", "[]", "{}", "[[]]", "loop_", "data_", "x", "-x", "Fe", "D", "Wat",
    *" \n\t\0'\";,:()[]{}#_/+-=\\²٣é\ufeff",
    "", "9" * 400, "\n;", '""', "0.0", "90", "180",
]  # fmt: skip


def damage(text, chance):
    tokens = re.findall(r"[\w.]+|.", text, re.DOTALL)
    for _ in range(chance.choice((1, 1, 2, 4))):
        start = chance.randrange(len(tokens) + 1)
        end = start + chance.choice((0, 1, 1, 1, 1, 3, 12))
        tokens[start:end] = [chance.choice(chance.choice((PIECES, PIECES, tokens or PIECES)))]
    return "".join(tokens[: chance.randrange(len(tokens) + 1)] if chance.random() < 0.1 else tokens)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(name):
    chance = random.Random(name)
    read = refused = 0
    for _ in range(RUNS):
        text = damage(SAMPLES[name], chance)
        try:
            for record in scan_upload(name, text.encode()):
                record.digest()
                try:
                    crystal = record.parse(record.content).crystal  # Not read(), which catches everything.
                except StructureError as failure:
                    assert "damaged (" not in str(failure), text  # That is a stray exception, caught late.
                    refused += 1
                    continue
                read += 1
                assert np.isfinite(crystal.lattice).all(), text
                assert ((crystal.positions >= 0) & (crystal.positions < 1)).all(), text
                totals = crystal.occupancies.sum(axis=1)
                assert ((totals > 0) & (totals < 1 + 1e-9)).all(), text
        except SourceError:
            refused += 1
    assert read and refused


def test_damaged_symbols():
    chance = random.Random(0)
    known = 0
    for _ in range(RUNS * 3):
        text = damage(
            chance.choice(["P 21/n 21/m 21/a", "F d -3 m :2", "-P 2ac 2ab 3", "0.7Fe + 0.3Cr", "Ca (O H)2"]),
            chance,
        )
        for _, found in (*space_groups.from_hermann_mauguin(text), *space_groups.from_hall(text)):
            assert (found.rotations[0] == np.eye(3)).all()
            known += 1
        assert all(amount > 0 for amount in parse_formula(text).values())
        assert all(share >= 0 for _, share in from_type(text, text, frozenset()))
        assert (species := from_label(text, frozenset(), False)) is None or species.element.istitle()
    assert known
