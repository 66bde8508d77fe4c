import json
import pickle
import sys
import zlib
from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
import numpy as np

import crystalkin
from benchmarks.data import DATA, REFERENCES, SETS, print_table, records
from benchmarks.processes import CRYSTALKIN, folder_option, run, work_folder, write_frames
from benchmarks.study import ALL_ATOM, SYMMETRY_AWARE
from crystalkin.crystal.conversions import to_pymatgen
from crystalkin.crystal.lattice import volume
from crystalkin.labels.labelling import label_crystal
from crystalkin.lineage.distortion import find_distortion, shape_of
from crystalkin.lineage.duplicates import are_duplicates
from crystalkin.views.novelty import save_novelty
from crystalkin.views.score_table import markdown_table

MODELS = {name: f"generated/{file}" for name, file in (ALL_ATOM | SYMMETRY_AWARE).items()}
PEER = [sys.executable, Path(__file__).with_name("matcher_side.py")]
PARTS = ("agreement", "unique", "novelty", "table")


@cache
def crystals(name):
    return [entry.crystal for record in records(name) if (entry := record.read()).crystal]


def timed(*command):
    """The CPU seconds of a command and its workers, start-up included, and what it printed."""
    done = run(*command)
    return done.cpu, done.output


def frames(folder, name, structures):
    return write_frames(folder / f"{name}.extxyz", enumerate(structures))


def peer_references(folder):
    """MP-20 by formula and AMCSD's disordered entries by system, as numbers: the peer's database."""
    from pymatgen.core import Composition

    def numbers(crystal):
        rows = crystal.occupancies.tolist()
        sites = [{e: share for e, share in zip(crystal.elements, row, strict=True) if share} for row in rows]
        return (
            crystal.lattice,
            [next(iter(site)) for site in sites] if crystal.ordered else sites,
            crystal.positions,
        )

    if not (path := folder / "references.pickle").exists():
        training, disordered = defaultdict(list), defaultdict(list)
        for crystal in crystals("MP-20"):
            training[Composition(crystal.composition).reduced_formula].append(numbers(crystal))
        for crystal in crystals("AMCSD"):
            if not crystal.ordered:
                disordered["-".join(crystal.elements)].append(numbers(crystal))
        path.write_bytes(pickle.dumps((dict(training), dict(disordered))))
    return path


def cause(a, b, ours):
    """Why the two tools differ on a pair."""
    from pymatgen.analysis.structure_matcher import StructureMatcher

    settings, structures = a.settings, [to_pymatgen(each.crystal, {}) for each in (a, b)]

    def passes(**changes):
        wider = settings.model_copy(update=changes)
        return find_distortion(*(type(a).from_bytes(each.to_bytes(), wider) for each in (a, b)))

    if ours:
        if StructureMatcher().fit(*structures) or StructureMatcher().fit(*structures[::-1]):
            return "Ours alone: the peer matches the pair too, but not with the first of its group"
        if len({len(each.get_primitive_structure()) for each in structures}) > 1:
            return "Ours alone: a noisy or slightly distorted supercell, which the peer does not reduce"
        return "Ours alone: within our limits, and just past the peer's"
    for reason, changes in {
        "the radial profiles differ": {"distortion_profile": 1},
        "the strain is over 15%": {"distortion_profile": 1, "max_strain": 0.25},
        "an angle changes by over 5° in our basis": {
            "distortion_profile": 1,
            "max_strain": 0.25,
            "distortion_angle": 15,
        },
        "bonds are broken": {
            "distortion_profile": 1,
            "max_strain": 0.25,
            "distortion_angle": 15,
            "max_changed_bonds": 2,
        },
    }.items():
        if passes(**changes):
            return f"The peer's alone: {reason}"
    ratio = volume(a.crystal.lattice) / len(a.crystal) / volume(b.crystal.lattice) * len(b.crystal)
    if max(ratio, 1 / ratio) > settings.max_volume_ratio:
        return "The peer's alone: the volumes differ by over 1.5 times"
    if len(shape_of(a).cell) != len(shape_of(b).cell):
        return "The peer's alone: the two reduce to different cells here"
    return "The peer's alone: an atom moves just past our limit"


def agreement(folder, causes):
    """Of the samples that either tool marks, the share that both do. The limits were chosen on the formulas
    with an even checksum, so the others are held out."""
    from pymatgen.analysis.structure_matcher import StructureMatcher

    training = defaultdict(list)
    for crystal in crystals("MP-20"):
        training[crystal.formula].append(crystal)
    label = cache(label_crystal)
    fits = (
        lambda a, b: (
            StructureMatcher().fit(to_pymatgen(b, {}), to_pymatgen(a, {}))
            or StructureMatcher().fit(to_pymatgen(a, {}), to_pymatgen(b, {}))
        ),
        lambda a, b: are_duplicates(label(a), label(b)),
    )
    for name, source in MODELS.items():
        samples = crystals(source)
        path = frames(folder, name, samples)
        theirs = json.loads(timed(*PEER, path, peer_references(folder), "--ordered")[1])
        ours = {
            "duplicates": {n for n, row in enumerate(crystalkin.unique(path, jobs=1)) if row.duplicate_of},
            "training": {
                n
                for n, each in enumerate(samples)
                if any(are_duplicates(label(each), label(known)) for known in training[each.formula])
            },
        }
        held_out = {n for n, each in enumerate(samples) if zlib.crc32(each.formula.encode()) % 2}
        for kind, marked in ours.items():
            other = set(theirs[kind])
            for n in marked ^ other:
                sample = samples[n]
                pool = training[sample.formula] if kind == "training" else samples[:n]
                pool = [each for each in pool if each.formula == sample.formula]
                partner = next((each for each in pool if fits[n in marked](sample, each)), None)
                rounded = "The pair is at a limit, and the order of the pair or the file's rounding decides"
                causes[cause(label(sample), label(partner), n in marked) if partner else rounded] += 1
            both, either = marked & other, marked | other
            counts = ((len(both & part), len(either & part)) for part in (either, held_out))
            shares = (f"{agreed} of {total} ({agreed / max(total, 1):.1%})" for agreed, total in counts)
            yield name, kind, len(marked), len(other), *shares


def rattled(formula, count):
    """The ordered entries of that formula in the reference data, with 0.03 Å of noise and 1% of strain."""
    polymorphs = [
        each for name in REFERENCES for each in crystals(name) if each.formula == formula and each.ordered
    ]
    rng = np.random.default_rng(0)
    for place in rng.integers(len(polymorphs), size=count):
        crystal = polymorphs[place]
        lattice = crystal.lattice @ (np.eye(3) + rng.normal(0, 0.01, (3, 3)))
        moves = rng.normal(0, 0.03, crystal.positions.shape) @ np.linalg.inv(lattice)
        yield replace(crystal, lattice=lattice, positions=crystal.positions + moves + rng.random(3))


def unique_speed(folder):
    for name, batch in (("DiffCSP", crystals(MODELS["DiffCSP"])), ("SiO2", list(rattled("SiO2", 2000)))):
        command = [*CRYSTALKIN, "unique", "--format", "json", "--jobs", 1]
        tenth = timed(*command, frames(folder, "batch", batch[: len(batch) // 10]))[0]
        ours, rows = timed(*command, path := frames(folder, "batch", batch))
        kept = sum(json.loads(row)["duplicate_of"] is None for row in rows.splitlines())
        yield name, "`unique`", f"{kept:,}", f"{ours:.1f}", f"{ours / tenth:.1f} times that of a tenth"
        for peer, options in (("`group_structures`", []), ("`fit`, pair by pair", ["--pairwise"])):
            theirs, found = timed(*PEER, path, *options)
            kept = len(batch) - len(json.loads(found)["duplicates"])
            yield name, peer, f"{kept:,}", f"{theirs:.1f}", f"{theirs / ours:.1f} times ours"


def novelty_speed(folder, db):
    path = frames(folder, "DiffCSP", crystals(MODELS["DiffCSP"]))
    theirs = timed(*PEER, path, peer_references(folder))[0]
    yield "The peer's three passes", f"{theirs:.1f}", ""
    for format in ("markdown", "json"):
        options = ["--db", db, "--training", "MP-20", "--format", format, "--jobs", 1]
        ours = timed(*CRYSTALKIN, "novelty", path, *options)[0]
        yield f"`novelty --training MP-20 --format {format}`", f"{ours:.1f}", f"{ours / theirs:.2f}"


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--figure", type=click.Path(dir_okay=False, path_type=Path), help="Draw the table's models.")
@folder_option
def main(parts, figure, folder):
    """`unique` and `novelty --training` beside pymatgen's StructureMatcher, and the five models' table."""
    parts = parts or PARTS
    with work_folder(folder) as folder:
        if "agreement" in parts:
            causes = Counter()
            print_table(
                ["Set", "Marks", "Ours", "Peer", "Both, of either", "Held out"], agreement(folder, causes)
            )
            print_table(["Difference", "Samples"], sorted(causes.items()))
        if "unique" in parts:
            header = ["Batch", "Tool", "Kept", "CPU, s", "Ratio"]
            print_table(header, unique_speed(folder))
        if not {"novelty", "table"} & set(parts):
            return
        with crystalkin.open(db := folder / "models.db") as kb:
            for name in {"AMCSD", "MP-20"} - {each.name for each in kb.datasets() if each.complete}:
                kb.ingest(SETS[name], name, REFERENCES[name])
            if "table" in parts:
                rows = [
                    kb.novelty(DATA / source, name=name, training="MP-20", families=bool(figure))
                    for name, source in MODELS.items()
                ]
                stable = kb.novelty(
                    DATA / MODELS["FlowMM"],
                    name="FlowMM",
                    training="MP-20",
                    stable="corrected_chgnet_ehull<=0.1",
                    families=False,
                )
                print(f"\n{markdown_table(rows)}\n\n{markdown_table([stable])}", flush=True)
                if figure:
                    save_novelty(rows, figure)
        if "novelty" in parts:
            print_table(["10,000 DiffCSP samples", "CPU, s", "Times the peer's"], novelty_speed(folder, db))
