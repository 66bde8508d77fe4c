"""The commands that fill, list, export and serve a database."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from crystalkin.cli import options
from crystalkin.cli.console import Refusals, note_faults, progress, say
from crystalkin.cli.output import write_line, write_rows
from crystalkin.crystal.errors import SourceError


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--dataset", metavar="NAME", help="The dataset to add to. A named source has its own.")
@click.option(
    "--kind",
    type=click.Choice(["experimental", "computed", "generated"]),
    help="Experimental datasets are the default references. A named source has its own kind.",
)
@click.option(
    "--system",
    metavar="ELEMENTS",
    multiple=True,
    help="Fetch from a remote source only this chemical system, such as Cu-Ge-S; repeatable.",
)
@click.option(
    "--systems-of",
    metavar="SOURCE",
    multiple=True,
    help="Fetch from a remote source only the chemical systems of these structures; repeatable.",
)
@click.option("--sync", is_flag=True, help="Also remove the dataset's entries that the source no longer has.")
@options.together(
    options.db, options.format, options.workers, options.strict, options.columns, options.setting
)
def ingest(sources: tuple[str, ...], dataset: str | None, kind: Any, **given: Any) -> None:
    """Add structures to a dataset.

    Run it again to resume or update: unchanged entries are skipped, and changed ones replaced.
    """
    options.start_worker(given, "ingest.record_labels")
    from crystalkin.cli.layouts import plain
    from crystalkin.readers import is_remote, named_kind

    if len(sources) > 1 or not named_kind(sources[0]):
        if dataset is None:
            raise click.UsageError("name the dataset with --dataset")
        if kind is None and not all(map(named_kind, sources)):
            raise click.UsageError("say what these are with --kind experimental, computed or generated")
    if (given["system"] or given["systems_of"]) and not any(map(is_remote, sources)):
        raise click.UsageError("--system and --systems-of limit a remote source, and none is given")

    reading = options.read_options(given, _systems(given))
    source = sources[0] if len(sources) == 1 else list(sources)
    with options.open_database(given) as knowledge_base:
        report = knowledge_base.ingest(
            source, dataset, kind, sync=given["sync"], options=reading, progress=progress
        )
    refusals = Refusals(given["strict"])
    refusals.total = report.added + report.replaced + report.unchanged + len(report.refused)
    note_faults(report, refusals)
    summary = {name: len(value) if isinstance(value, list) else value for name, value in report}
    summary["excluded"] = sum(report.excluded.values())
    write_rows([report if given["format"] == "json" else summary], given["format"], plain(list(summary)))
    refusals.finish()


def _systems(given: dict[str, Any]) -> frozenset[str] | None:
    from crystalkin.crystal.structure import system_of
    from crystalkin.parallel.workers import Workers
    from crystalkin.queries.formulas import parse_elements
    from crystalkin.queries.label_rows import chemical_systems

    systems = set()
    for text in given["system"]:
        if not (elements := parse_elements(text)):
            raise click.BadParameter(
                f"{text!r} is no list of elements, such as Cu-Ge-S", param_hint="--system"
            )
        systems.add(system_of(elements))
    if given["systems_of"]:
        with Workers(given["jobs"], given["scheduler"]) as workers:
            systems |= chemical_systems(options.scan(given["systems_of"], given), workers)
        if not systems:
            raise SourceError("no structure of --systems-of could be read")
    return frozenset(systems) or None


@click.command()
@options.together(options.db, options.format, options.jobs)
def datasets(**given: Any) -> None:
    """List the datasets."""
    from crystalkin.cli.layouts import plain
    from crystalkin.schema.rows import DatasetRow

    with options.open_database(given) as knowledge_base:
        rows = knowledge_base.datasets()
        write_rows(rows, given["format"], plain(list(DatasetRow.model_fields)))
        if not rows:
            say(f"{knowledge_base.location} has no dataset. Add one with `crystalkin ingest`.")


@click.command()
@click.argument("name")
@options.together(options.db, options.format, options.workers)
def remove(name: str, **given: Any) -> None:
    """Remove a dataset, as if it had never been added."""
    from crystalkin.cli.layouts import plain

    with options.open_database(given) as knowledge_base:
        row = {"dataset": name, "removed": knowledge_base.remove(name, progress=progress)}
    write_rows([row], given["format"], plain(list(row)))


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option(
    "--as",
    "file_format",
    type=click.Choice(["graphml", "parquet", "neo4j-csv", "json"]),
    help="parquet and neo4j-csv write a folder.  [default: from the name's suffix]",
)
@click.option("--dataset", metavar="NAME", help="Only this dataset.")
@click.option("--system", metavar="ELEMENTS", help="Only this chemical system, such as Cu-Ge-S.")
@click.option("--family", metavar="ENTRY", help="Only the family of this id, label or file.")
@click.option("--labels-only", is_flag=True, help="Only the label graph, with no coordinates.")
@click.option("--phases-only", is_flag=True, help="Only phases and their descents, with names and citations.")
@options.together(options.db, options.format, options.jobs)
def export(path: Path, file_format: Any, **given: Any) -> None:
    """Write the graph, or a part of it, for other tools."""
    from crystalkin.cli.layouts import plain

    part = {name: given[name] for name in ("dataset", "system", "family", "labels_only", "phases_only")}
    with options.open_database(given) as knowledge_base:
        counts = knowledge_base.export(path, file_format, **part)
    write_rows([counts], given["format"], plain(list(dict(counts))))


@click.command()
@click.argument("target")
@options.together(options.db, options.format)
def copy(target: str, **given: Any) -> None:
    """Copy the database to an empty one, such as a Neo4j server.

    TARGET is a bolt:// or neo4j:// address, or a path. Nothing is labelled again.
    """
    from crystalkin.cli.layouts import plain

    with options.open_database(given) as knowledge_base:
        counts = knowledge_base.copy_to(target, progress=progress)
    write_rows([counts], given["format"], plain(list(dict(counts))))


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes any free port."
)
@options.together(options.db, options.jobs)
def serve(port: int, **given: Any) -> None:
    """Run the web explorer, on loopback."""
    options.start_worker(given, "queries.compare")
    from crystalkin.views.explorer import serve as serve_explorer

    def announce(url: str) -> None:
        write_line(url)
        say(f"The explorer is at {url}. Press Ctrl-C to stop it.")

    with options.open_database(given) as knowledge_base, suppress(KeyboardInterrupt):
        serve_explorer(knowledge_base, port, announce)
