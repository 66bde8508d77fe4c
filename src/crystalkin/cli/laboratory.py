"""The commands that give what an experiment needs: an entry's CIF, and the lines to look for."""

from pathlib import Path
from typing import Any

import click

from crystalkin.cli import options
from crystalkin.cli.console import printable
from crystalkin.cli.output import write_line, write_rows


@click.command()
@click.argument("a")
@click.argument("b", required=False)
@click.option("--radiation", type=click.Choice(["xray", "neutron"]), default="xray", show_default=True)
@click.option(
    "--wavelength", default="Cu", metavar="Å|ANODE", help="Such as 0.4126 or Co.  [default: Cu Kα1, 1.5406]"
)
@click.option(
    "--measured", metavar="FILE", help="A measured pattern: two columns, or start, step, end and the counts."
)
@click.option("--against", metavar="NAME", multiple=True, help="Look for a known parent here; repeatable.")
@options.together(options.figure, options.db, options.format, options.jobs, options.columns, options.setting)
def diffraction(a: str, b: str | None, figure: Path | None, **given: Any) -> None:
    """Give the powder lines that tell A from its parent B.

    B is a file, a stored id or one of A's parent labels. By default it is A's best known parent, or else the
    predicted one.
    """
    options.start_worker(given, "queries.diffraction")
    from crystalkin.cli.layouts import REFLECTIONS, diffraction_lines, plain

    keywords = {name: given[name] for name in ("radiation", "wavelength", "measured", "against")}
    with options.open_database(given) as knowledge_base:
        row = knowledge_base.diffraction(a, b, options=options.read_options(given), **keywords)
    if figure:  # First, as the reader of a long table may close its pipe.
        from crystalkin.views.patterns import save_patterns

        save_patterns(row, figure, given["measured"])
    if given["format"] == "table":
        write_line("\n".join(map(printable, diffraction_lines(row))))
        write_rows(row.reflections, "table", REFLECTIONS)
    else:
        write_rows([row], given["format"], plain(list(dict(row))))


@click.command()
@click.argument("entry")
@click.option("--dataset", metavar="NAME", help="The dataset that holds the id, if several do.")
@click.option("--output", "-o", type=options.OutputFile(), help="Write here instead of standard output.")
@options.together(options.db, options.format, options.jobs)
def get(entry: str, dataset: str | None, output: Path | None, **given: Any) -> None:
    """Write a stored entry's own CIF, with its citation.

    With --format json or csv it prints the entry's row, with the CIF as the field `cif`.
    """
    from crystalkin.cli.layouts import plain
    from crystalkin.store.outputs import write_file

    with options.open_database(given) as knowledge_base:
        stored = knowledge_base.get(entry, dataset=dataset)
    cif = stored.to_cif()
    if output:
        write_file(output, cif.encode())
    if given["format"] != "table":
        row = dict(stored.row) | {"cif": cif}
        write_rows([row], given["format"], plain(list(row)))
    elif not output:
        write_line(cif.rstrip("\n"))
