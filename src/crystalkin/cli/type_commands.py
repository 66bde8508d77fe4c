"""The command that lists structure types."""

from typing import Any

import click

from crystalkin.cli import options
from crystalkin.cli.console import count, say
from crystalkin.cli.output import Layout, write_rows


@click.command()
@click.argument("text", required=False)
@options.together(options.db, options.format, options.jobs)
def types(text: str | None, **given: Any) -> None:
    """List structure types, the most common first.

    TEXT is a type's name or a part of it, or the formula, id or mineral name of a member.
    """
    from crystalkin.labels.groups import symbol
    from crystalkin.schema.type_rows import TypeRow

    with options.open_database(given) as knowledge_base:
        rows = knowledge_base.types(text)
    layout = Layout(
        ["name", "group", "wyckoff", "formula", "phases", "systems", "key"],
        lambda row: [
            row.name,
            symbol(row.space_group),
            row.wyckoff,
            row.formula,
            row.phases,
            row.systems,
            row.key,
        ],
        list(TypeRow.model_fields),
    )
    write_rows(rows, given["format"], layout)
    say(f"{count(len(rows), 'type')}.")
