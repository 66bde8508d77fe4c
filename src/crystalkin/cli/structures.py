"""The commands that need no database."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crystalkin.cli import options
from crystalkin.cli.console import Refusals, count, note_passed_over, printable, progress, say
from crystalkin.cli.output import write_line, write_rows

if TYPE_CHECKING:
    from crystalkin.crystal.settings import Settings
    from crystalkin.schema.rows import UniqueRow

_tolerances = options.together(
    options.setting,
    click.option(
        "--db", metavar="PATH|URI", help="Use this database's settings, and look up stored ids in it."
    ),
)


def _settings(given: dict[str, Any]) -> "Settings":
    if given["db"] is None:
        return options.settings_of(given)
    with options.open_database(given) as knowledge_base:
        return knowledge_base.settings


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@options.together(options.format, options.rule, options.workers, options.strict, options.columns, _tolerances)
def label(sources: tuple[str, ...], **given: Any) -> None:
    """Print each structure's label and parent labels."""
    options.start_worker(given, "queries.label_rows")
    from crystalkin.cli.layouts import LABELS
    from crystalkin.parallel.workers import Workers
    from crystalkin.queries.label_rows import label_rows

    records = options.scan(sources, given)
    refusals = Refusals(given["strict"], in_rows=True)
    with Workers(given["jobs"], given["scheduler"]) as workers:
        rows = label_rows(records, workers, _settings(given), given["rule"])
        write_rows(refusals.watch(progress.of("labelling", rows)), given["format"], LABELS)
    progress.clear()
    note_passed_over(records.passed_over)
    refusals.finish()


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--exact", is_flag=True, help="Count only the same crystal, and no distortion of it.")
@click.option(
    "--output",
    "-o",
    type=options.OutputFile(".cif", ".csv", ".extxyz", ".xyz"),
    help="Also write the structures that are kept, as CIF, CSV or extended XYZ.",
)
@options.together(options.format, options.workers, options.strict, options.columns, _tolerances)
def unique(sources: tuple[str, ...], exact: bool, output: Path | None, **given: Any) -> None:
    """Mark each structure that duplicates an earlier one.

    A duplicate is the same crystal or a slight distortion of it, in any cell. All SOURCEs are one batch.
    """
    options.start_worker(given, "queries.unique", vacancies=False)
    from crystalkin.cli.layouts import UNIQUE
    from crystalkin.parallel.workers import Workers
    from crystalkin.queries.unique import unique_rows

    records = options.scan(sources, given)
    refusals, duplicates = Refusals(given["strict"], in_rows=True), 0

    def counted(rows: Iterable["UniqueRow"]) -> Iterator["UniqueRow"]:
        nonlocal duplicates
        for row in refusals.watch(rows):
            duplicates += row.duplicate_of is not None
            yield row

    with Workers(given["jobs"], given["scheduler"]) as workers:
        rows = unique_rows(records, workers, _settings(given), exact=exact, output=output, progress=progress)
        write_rows(counted(rows), given["format"], UNIQUE)
    note_passed_over(records.passed_over)
    kept = refusals.total - refusals.refused - duplicates
    say(f"{count(refusals.total, 'structure')}: {kept:,} unique, {count(duplicates, 'duplicate')}.")
    refusals.finish()


@click.command()
@click.argument("a")
@click.argument("b")
@options.together(options.format, options.rule, options.jobs, options.columns, _tolerances)
def compare(a: str, b: str, **given: Any) -> None:
    """Explain how two structures are related.

    A is the query, so `disordered_parent` means that A is an ordering of B.
    """
    options.start_worker(given, "queries.compare")
    from crystalkin import api
    from crystalkin.cli.layouts import comparison_lines, plain

    row = api.compare(
        *options.with_stored([a, b], given),
        rule=given["rule"],
        settings=_settings(given),
        options=options.read_options(given),
    )
    if given["format"] == "table":
        write_line("\n".join(map(printable, comparison_lines(row))))
    else:
        write_rows([row], given["format"], plain(list(type(row).model_fields)))


@click.command()
@click.argument("source")
@click.argument("parent_label", metavar="[LABEL]", required=False)
@click.option("--output", "-o", type=options.OutputFile(), help="Write here instead of standard output.")
@options.together(options.columns, _tolerances)
def parent(source: str, parent_label: str | None, output: Path | None, **given: Any) -> None:
    """Write a parent of a structure as a CIF.

    It has partial occupancies and is in its standard setting, ready to be refined. LABEL is one of the
    parents that `crystalkin label SOURCE` lists; quote it, as shells expand braces. Without it, the parent
    that is most likely to form is written.
    """
    options.start_worker(given, "queries.label_rows")
    from crystalkin import api

    (structure,) = options.with_stored([source], given)
    cif = api.parent_cif(
        structure,
        parent_label,
        settings=_settings(given),
        options=options.read_options(given),
        db=given["db"],
    )
    if output:
        from crystalkin.store.outputs import write_file

        write_file(output, cif.encode())
    else:
        write_line(cif.rstrip("\n"))
