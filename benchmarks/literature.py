import click

import crystalkin
from benchmarks.data import DATA, SETS, answers, print_table
from benchmarks.processes import folder_option, work_folder
from crystalkin.labels.label import Label


def predicted(row):
    return row.predicted_parent and Label.parse(row.predicted_parent.label)


def in_amcsd(row):
    return row.verdict in ("known", "ordering_of_known")


def agrees(answer, row):
    return bool(label := predicted(row)) and str(label.space_group) == answer["known_space_group"]


def table_line(answer, row):
    """A line of the paper's Table 1, with a predicted parent in place of its ICSD codes."""
    target, source = answer["file"].removesuffix(".cif").split("_")
    label = predicted(row)
    if in_amcsd(row):
        return (
            target,
            source,
            answer["known_phase"],
            answer["known_space_group"],
            "",
            f"Found: {row.matches[0].id}",
        )
    shared = sorted({"+".join(o.species) for o in label.orbits if len(o.species) > 1}) if label else []
    reported = answer["known_phase"], answer["known_space_group"]
    return target, source, *reported, label.space_group if label else "", ", ".join(shared)


@click.command()
@folder_option
def main(folder):
    """Predicted parents of the compounds whose novelty was disputed, with AMCSD as the references."""
    with work_folder(folder) as folder, crystalkin.open(folder / "amcsd.db") as kb:
        kb.ingest(SETS["AMCSD"], "AMCSD", "experimental")
        table = answers("literature/answers.tsv")
        cases = list(zip(table, kb.match([DATA / "literature" / row["file"] for row in table]), strict=True))
    print_table(
        ["Target", "Materials Project", "Known phase", "Its group", "Predicted group", "Sharing a site"],
        (table_line(answer, row) for answer, row in cases if answer["in_table_1"] == "yes"),
    )
    claims = [
        (in_amcsd(row), agrees(answer, row), answer["file"])
        for answer, row in cases
        if answer["claim"].startswith("disordered phase") and answer["known_space_group"]
    ]
    halves = {"All": claims, "Fitted half": claims[::2], "Held-out half": claims[1::2]}
    print_table(
        ["Claims of a disordered phase", "In AMCSD", "Not in AMCSD", "With the reported group", "Missed"],
        (
            (
                name,
                sum(found for found, _, _ in half),
                sum(not found for found, _, _ in half),
                sum(right for found, right, _ in half if not found),
                ", ".join(file for found, right, file in half if not found and not right),
            )
            for name, half in halves.items()
        ),
    )
