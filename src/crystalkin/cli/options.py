"""Options that several commands share, and the objects made from them."""

import os
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crystalkin.cli.console import progress

if TYPE_CHECKING:
    from crystalkin.crystal.settings import Settings
    from crystalkin.knowledge_base import KnowledgeBase
    from crystalkin.readers import ReadOptions, Scan

_INPUTS = ("db", "reference", "measured")
"""The options that name a file to read."""

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def assignments(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """The callback of a NAME=VALUE option."""
    pairs = [value.partition("=") for value in values]
    if not all(name and sign for name, sign, _ in pairs):
        raise click.BadParameter("write it as NAME=VALUE")
    return {name: value for name, _, value in pairs}


class OutputFile(click.Path):
    """Checked at once, so that a mistyped name does not cost a long run."""

    def __init__(self, *suffixes: str) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)
        self._suffixes = suffixes

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(value)
        if self._suffixes and path.suffix.lower() not in self._suffixes:
            self.fail(f"the name must end in one of {', '.join(self._suffixes)}", param, ctx)
        if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
            self.fail(f"{path.parent} is not a folder that you can write in", param, ctx)
        from crystalkin.store.outputs import check_output

        check_output(path)
        return super().convert(value, param, ctx)


def keep_outputs_apart(command: click.Command) -> None:
    """Make the command refuse an output that is also one of its inputs, or another of its outputs."""
    outputs = [param for param in command.params if isinstance(param.type, OutputFile)]
    paths = [p for p in command.params if p in outputs or isinstance(p, click.Argument) or p.name in _INPUTS]
    run = command.callback

    def checked(**given: Any) -> Any:
        def files(param: click.Parameter) -> set[str]:
            value = given[str(param.name)]
            values = value if isinstance(value, tuple) else [value]
            return {os.path.realpath(each) for each in values if each}

        for output, other in product(outputs, paths):
            if other is not output and files(output) & files(other):
                raise click.BadParameter(
                    f"that file is also given as {other.human_readable_name}", param=output
                )
        return run and run(**given)

    if outputs:
        command.callback = checked


db = click.option(
    "--db",
    metavar="PATH|URI",
    help="An embedded database, or a bolt:// or neo4j:// address.  "
    "[default: CRYSTALKIN_DB, then your data folder]",
)
format = click.option(
    "--format",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    show_default=True,
    help="json is one object a line.",
)
rule = click.option(
    "--rule",
    type=click.Choice(["geometry", "paper"]),
    default="geometry",
    show_default=True,
    help="geometry checks each link against the atoms; paper compares labels, as published.",
)
jobs = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Local processes.  [default: all cores]"
)
workers = together(
    jobs,
    click.option(
        "--scheduler",
        envvar="CRYSTALKIN_SCHEDULER",
        metavar="ADDRESS",
        help="Work on a Dask cluster instead.",
    ),
)
setting = click.option(
    "--setting",
    metavar="NAME=VALUE",
    multiple=True,
    callback=assignments,
    help="Change a tolerance; repeatable. A database keeps those it was made with.",
)
columns = together(
    click.option("--structure-column", metavar="NAME", help="A table's column of structures, if ambiguous."),
    click.option("--id-column", metavar="NAME", help="A table's column of ids, if ambiguous."),
)
strict = click.option("--strict", is_flag=True, help="Exit with status 1 if any structure is refused.")
figure = click.option(
    "--figure", type=OutputFile(".svg", ".pdf", ".png"), help="Also draw it, as SVG, PDF or PNG."
)


def start_worker(given: dict[str, Any], module: str, *, vacancies: bool = True) -> None:
    """Call this before importing the library: a worker then imports `module` on another core meanwhile."""
    if not given.get("scheduler"):
        from crystalkin.parallel.workers import start_early

        start_early(f"crystalkin.{module}", *["scipy.spatial"] * vacancies)  # The search for those needs it.


def settings_of(given: dict[str, Any]) -> "Settings":
    from pydantic import ValidationError

    from crystalkin.crystal.settings import Settings

    changes = given.get("setting", {})
    if unknown := changes.keys() - Settings.model_fields.keys():
        message = f"no setting is named {min(unknown)}; they are {', '.join(Settings.model_fields)}"
        raise click.BadParameter(message, param_hint="--setting")
    try:
        return Settings.model_validate({name: json_or_text(value) for name, value in changes.items()})
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.BadParameter(f"{changes}: {fault['msg']}", param_hint="--setting") from None


def json_or_text(value: str) -> Any:
    """`225` is a number and `[1, 2]` a list, while `Cu-Ge-S`, `NaN` and the id `0015558` are text."""
    from pydantic_core import from_json

    try:
        return from_json(value, allow_inf_nan=False)
    except ValueError:
        return value


def read_options(given: dict[str, Any], systems: frozenset[str] | None = None) -> "ReadOptions":
    from crystalkin.readers import ReadOptions

    return ReadOptions(given.get("structure_column"), given.get("id_column"), systems)


def scan(sources: Sequence[str], given: dict[str, Any]) -> "Scan":
    from crystalkin import readers

    return readers.scan(with_stored(sources, given), read_options(given))


def with_stored(sources: Sequence[str], given: dict[str, Any]) -> list[Any]:
    """Each name that no file has is replaced by the stored structure with that id."""
    from crystalkin import readers

    ids = list(filter(readers.names_nothing, sources))
    for source in set(sources) - set(ids):
        readers.check_exists(source)
    if not ids:
        return list(sources)
    with open_database(given) as knowledge_base:
        return [knowledge_base.resolve(source) if source in ids else source for source in sources]


def open_database(given: dict[str, Any]) -> "KnowledgeBase":
    from crystalkin.knowledge_base import KnowledgeBase

    return KnowledgeBase(
        given["db"],
        settings=settings_of(given) if given.get("setting") else None,
        jobs=given.get("jobs"),
        scheduler=given.get("scheduler"),
        progress=progress,
    )
