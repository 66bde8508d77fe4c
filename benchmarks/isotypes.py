"""Structure types: how often they are right, how many structures get one, and what they cost."""

import time
from collections import Counter
from itertools import combinations, pairwise
from unittest.mock import patch

import click
import psutil

import crystalkin
from benchmarks.data import DATA, REFERENCES, SETS, answers, print_table, records, sample
from benchmarks.processes import folder_option, work_folder
from crystalkin.crystal.elements import ANION_FORMERS, ELECTRONEGATIVITY, SYMBOLS
from crystalkin.queries import matching
from crystalkin.queries.analogues import TypeSearch
from crystalkin.views.type_captions import type_line
from tests.crystals import rock_salt

MODELS = {
    "MP-20": "MP-20",
    "DiffCSP": "DiffCSP",
    "DiffCSP++": "generated/DiffCSP++.extxyz.gz",
    "CrystalFormer": "generated/CrystalFormer.csv.gz",
    "FlowMM": "generated/FlowMM.csv.gz",
    "WyFormer": "generated/WyFormer.json.gz",
}


def cpu_seconds():
    """Of this process and its workers."""
    own = psutil.Process()
    return time.process_time() + sum(sum(each.cpu_times()[:2]) for each in own.children(recursive=True))


def pairs(kb):
    """A pair is found if the reference is among the query's analogues, or has the query's own type."""
    rows = [row for row in answers("analogues.tsv") if row["question"] == "isotype"]
    wanted = {row["query"] for row in rows}
    queries = [record for name in ("MP-20", "MPTS-52") for record in records(name) if record.id in wanted]
    found = {
        row.id: row for row in kb.match({each.id: each.read().crystal for each in queries}, against="AMCSD")
    }
    stored = kb.cypher(
        "MATCH (s:Structure)-[:IS_PHASE]->()-[:HAS_TYPE]->(t) RETURN s.id AS id, t.key AS type"
    )
    types, counts = {row["id"]: row["type"] for row in stored}, Counter()
    for row in rows:
        match, reference = found[row["query"]], row["reference"]
        own = match.structure_type and match.structure_type.relation == "isotype"
        listed = reference in [each.id for each in match.analogues]
        counts[row["answer"], "all"] += 1
        counts[row["answer"], "found"] += bool(
            own and (listed or types[reference] == match.structure_type.key)
        )
    print_table(
        ["Isotypes", "Pairs", "Found"],
        ((kind, counts[kind, "all"], counts[kind, "found"]) for kind in ("true", "false")),
    )


def disputed(kb):
    table = answers("literature/answers.tsv")
    cases = list(
        zip(
            table,
            kb.match([DATA / "literature" / row["file"] for row in table], against="AMCSD"),
            strict=True,
        )
    )
    print_table(
        ["Compound", "Source", "Reported type", "Verdict", "Structure type"],
        (
            (
                *answer["file"].removesuffix(".cif").split("_"),
                answer["structure_type"],
                f"`{row.verdict}`",
                type_line(row).replace("AMCSD ", ""),
            )
            for answer, row in cases
        ),
    )
    named = [
        bool(row.structure_type) and answer["structure_type"] in row.structure_type.name
        for answer, row in cases
        if answer["amcsd_analogues"]
    ]
    print(f"\n{sum(named)} of the {len(named)} with an analogue in AMCSD get a type of the reported name.")


def structures(name, count):
    return [record.read().crystal for record in sample(name, count, 1)]


def shares(kb, count):
    def line(name, source):
        rows = kb.match(list(filter(None, structures(source, count))), against="AMCSD")
        relations = [row.structure_type and row.structure_type.relation for row in rows]
        answered = sum(bool(row.matches or row.structure_type) for row in rows)
        counts = (
            sum(bool(row.matches) for row in rows),
            *map(relations.count, ("isotype", "derivative")),
            answered,
        )
        return name, *(f"{each / count:.0%}" for each in counts)

    header = ["Set", "Relative or end member", "Known type", "Derived type", "Any of these"]
    print_table(header, (line(*each) for each in MODELS.items()))


def ingests(kb):
    """The types are the last step of an ingest."""

    def line(name, kind):
        marks, start = {}, cpu_seconds()

        def mark(stage, done):
            if stage == "linking" and done == done.total:
                marks[stage] = cpu_seconds()

        added = kb.ingest(SETS[name], name, kind, progress=mark).added
        whole, before = cpu_seconds() - start, marks.get("linking", start) - start
        return name, f"{whole:.0f}", f"{before:.0f}", f"{whole / before:.2f}" if added else "kept"

    print_table(
        ["Ingest", "CPU s", "Before the types", "Ratio"], (line(*each) for each in REFERENCES.items())
    )


def match_seconds(kb, queries, **options):
    start = cpu_seconds()
    kb.match(queries, **options)
    return cpu_seconds() - start


def matches(kb, count):
    """Without types, each search is given no catalogue."""

    def unsearched(reader, queries, kinds):
        return [TypeSearch(query, {}, kinds) for query in queries]

    def line(name):
        queries, against = (
            list(filter(None, structures(MODELS[name], count))),
            [each.name for each in kb.datasets()],
        )
        with patch.object(matching, "type_searches", unsearched):
            match_seconds(kb, queries, against=against)
            without = match_seconds(kb, queries, against=against)
        whole = match_seconds(kb, queries, against=against)
        return name, f"{1000 * whole / count:.1f}", f"{1000 * without / count:.1f}", f"{whole / without:.2f}"

    print_table(["Match", "CPU ms a query", "Without types", "Ratio"], map(line, ("DiffCSP", "WyFormer")))


def crowding(folder):
    """Rock salts, none with the queries' elements."""
    cations = [
        each for each in SYMBOLS[2:83] if ELECTRONEGATIVITY[each] and each not in (*ANION_FORMERS, "K")
    ]
    members = [
        rock_salt({a: 0.5, b: 0.5}, anion)
        for a, b in pairwise(cations)
        for anion in ("O", "S", "F", "N", "C")
    ] + [rock_salt({a: 0.5, b: 0.5}) for a, b in combinations(cations, 2)]
    queries = [rock_salt("K", "Br", 6 + n / 1000) for n in range(500)]

    def line(count):
        with crystalkin.open(folder / f"rock-salt-{count}.db", jobs=1) as kb:
            kb.ingest(members[:count], "salts", "experimental")
            match_seconds(kb, queries[:20])
            return kb.types("rock salt")[0].phases, f"{1000 * match_seconds(kb, queries) / len(queries):.1f}"

    print_table(["Phases of the type", "CPU ms a query"], map(line, (10, 2000)))


@click.command()
@folder_option
@click.option("--count", default=1000, show_default=True, help="Structures from each set.")
def main(folder, count):
    """Structure types: known pairs, disputed compounds, the share that gets an answer, and the cost."""
    with work_folder(folder) as folder:
        with crystalkin.open(folder / "amcsd.db", jobs=1) as kb:
            kb.ingest(SETS["AMCSD"], "AMCSD", "experimental")
            pairs(kb)
            disputed(kb)
            shares(kb, count)
        with crystalkin.open(folder / "typed.db", jobs=1) as kb:
            ingests(kb)
            matches(kb, count)
        crowding(folder)
