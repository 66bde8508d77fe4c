"""The commands that read the graph."""

import sys
from pathlib import Path
from typing import Any

import click

from crystalkin.cli import options
from crystalkin.cli.console import count, printable, say
from crystalkin.cli.output import write_line, write_rows


@click.command()
@click.argument("entry")
@click.option("--dataset", metavar="NAME", help="The dataset that holds the id, if several do.")
@click.option("--types", is_flag=True, help="Show the tree of structure types, across all chemistries.")
@options.together(options.figure, options.db, options.format, options.jobs)
def family(entry: str, dataset: str | None, types: bool, figure: Path | None, **given: Any) -> None:
    """Show the family tree around a stored id, a label or a file."""
    from crystalkin.cli.layouts import plain

    with options.open_database(given) as knowledge_base:
        tree = knowledge_base.family(entry, dataset=dataset, types=types)
    if given["format"] == "table":
        from crystalkin.views.terminal import tree_text

        write_line("\n".join(map(printable, tree_text(tree).rstrip("\n").split("\n"))))
    else:
        write_rows([tree], given["format"], plain(list(dict(tree))))
    if figure:
        from crystalkin.views.tree import save_tree

        save_tree(tree, figure)


@click.command()
@click.argument("formula", required=False)
@click.option(
    "--against", metavar="NAME", multiple=True, help="Only this dataset; repeatable.  [default: all]"
)
@click.option("--share", is_flag=True, help="Give the share of polymorphic compositions with such a pair.")
@options.together(options.db, options.format, options.rule, options.jobs)
def polymorphs(formula: str | None, against: tuple[str, ...], share: bool, **given: Any) -> None:
    """List pairs of group-subgroup polymorphs.

    These are ordered phases of one family with the same formula.
    """
    if share and formula:
        raise click.UsageError("--share is over all compositions, so it takes no FORMULA")
    from crystalkin.cli.layouts import plain
    from crystalkin.schema.rows import Polymorph

    with options.open_database(given) as knowledge_base:
        if share:
            row = knowledge_base.polymorph_share(rule=given["rule"], against=against or None)
            write_rows([row], given["format"], plain(list(dict(row))))
        else:
            pairs = knowledge_base.polymorphs(formula, rule=given["rule"], against=against or None)
            shown = ["formula", "a", "b", "subgroup_index", "via"]
            shown += ["a_name", "b_name"] * any(pair.a_name or pair.b_name for pair in pairs)
            write_rows(pairs, given["format"], plain(list(Polymorph.model_fields), shown))
            say(f"{count(len(pairs), 'pair')}.")


@click.command()
@click.argument("query", required=False)
@click.option(
    "--param",
    metavar="NAME=VALUE",
    multiple=True,
    callback=options.assignments,
    help="A value for $NAME; repeatable. It is read as JSON if it can be, and else as text.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    default=30,
    show_default=True,
    metavar="SECONDS",
    help="Stop the query after this long.",
)
@click.option("--list", "list_names", is_flag=True, help="List the named queries.")
@options.together(options.db, options.format, options.jobs)
def cypher(query: str | None, param: dict[str, str], timeout: float, list_names: bool, **given: Any) -> None:
    """Run a read query.

    QUERY is Cypher text, the name of a query in the library, or - to read standard input.
    """
    if list_names == (query is not None):
        raise click.UsageError("give a QUERY, or --list")
    from crystalkin.cli.layouts import plain
    from crystalkin.queries.library import named_queries

    rows: list[dict[str, Any]]
    if query is None:
        rows = [{"name": name, "description": text} for name, text in named_queries().items()]
    else:
        text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
        parameters = {name: options.json_or_text(value) for name, value in param.items()}
        with options.open_database(given) as knowledge_base:
            rows = knowledge_base.cypher(text, parameters, seconds=timeout)
    write_rows(rows, given["format"], plain(list(rows[0]) if rows else []))
    if not rows:
        reason = getattr(rows, "reason", None)
        say(f"No rows: {reason}" if reason else "No rows.")
