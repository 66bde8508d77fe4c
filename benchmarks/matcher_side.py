"""The pymatgen script that `models` is measured against. It imports nothing of crystalkin.

Structures are built directly from numbers, and only pairs of one formula or chemical system are compared.
"""

import argparse
import json
import pickle
import warnings
from collections import defaultdict
from itertools import islice
from pathlib import Path

from pymatgen.analysis.structure_matcher import OrderDisorderElementComparator, StructureMatcher
from pymatgen.core import Structure

ORDERED = StructureMatcher()
DISORDERED = StructureMatcher(
    comparator=OrderDisorderElementComparator(), attempt_supercell=True, allow_subset=True
)


def read_frames(path):
    with path.open() as file:
        for count in file:
            lattice = list(map(float, next(file).split('"')[1].split()))
            atoms = [line.split() for line in islice(file, int(count))]
            points = [list(map(float, atom[1:4])) for atom in atoms]
            yield Structure(lattice, [atom[0] for atom in atoms], points, coords_are_cartesian=True)


def duplicates(formulas):
    """`group_structures` reduces each structure once, and compares it with the first of each group."""
    for group in formulas.values():
        numbers = {id(structure): number for number, structure in group.items()}
        for equal in ORDERED.group_structures(list(group.values())) if len(group) > 1 else ():
            yield from sorted(numbers[id(structure)] for structure in equal)[1:]


def duplicates_by_pairs(formulas):
    """As MatterGen's loop does: `fit` with each structure that was kept, which reduces both every time."""
    for group in formulas.values():
        kept = []
        for number, structure in group.items():
            if any(ORDERED.fit(structure, each) for each in kept):
                yield number
            else:
                kept.append(structure)


def in_training(formulas, training):
    for formula, group in formulas.items():
        known = [Structure(*each) for each in training.get(formula, ())]
        yield from (
            n for n, structure in group.items() if any(ORDERED.fit(structure, each) for each in known)
        )


def orderings(formulas, disordered):
    """As MatterGen compares a sample with a disordered entry of its system, if the compositions are near."""
    built = {}
    for group in formulas.values():
        composition = next(iter(group.values())).composition.fractional_composition
        if (system := composition.chemical_system) not in built:
            built[system] = [Structure(*each) for each in disordered.get(system, ())]
        near = [
            each
            for each in built[system]
            if composition.almost_equals(each.composition.fractional_composition, atol=0.01, rtol=0.1)
        ]
        yield from (
            n for n, structure in group.items() if any(DISORDERED.fit(structure, each) for each in near)
        )


def main(samples, references, pairwise, ordered):
    warnings.simplefilter("ignore")
    formulas = defaultdict(dict)
    for number, structure in enumerate(read_frames(samples)):
        formulas[structure.composition.reduced_formula][number] = structure
    found = {"duplicates": list((duplicates_by_pairs if pairwise else duplicates)(formulas))}
    if references:
        training, disordered = pickle.loads(references.read_bytes())
        found["training"] = list(in_training(formulas, training))
        found["orderings"] = [] if ordered else list(orderings(formulas, disordered))
    print(json.dumps(found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", type=Path, help="extended XYZ")
    parser.add_argument("references", type=Path, nargs="?", help="as `peer_references` writes them")
    parser.add_argument("--pairwise", action="store_true")
    parser.add_argument("--ordered", action="store_true", help="leave out the third pass")
    main(**vars(parser.parse_args()))
