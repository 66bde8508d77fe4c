"""The commands that screen structures against references."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crystalkin.cli import options
from crystalkin.cli.console import Refusals, count, note_passed_over, progress, say
from crystalkin.cli.output import write_line, write_rows

if TYPE_CHECKING:
    from crystalkin.schema.rows import MatchRow, NoveltyRow

_screening = options.together(
    click.option(
        "--reference",
        metavar="SOURCE",
        help="Ingest this source unless it is there already, and match against it alone.",
    ),
    click.option(
        "--against",
        metavar="NAME",
        multiple=True,
        help="Match against this dataset only; repeatable.  [default: every experimental one]",
    ),
    options.db,
    options.rule,
    options.workers,
    options.strict,
    options.columns,
    options.setting,
)


def _keywords(given: dict[str, Any], refusals: Refusals) -> dict[str, Any]:
    """What `match` and `novelty` pass to the knowledge base."""
    if given["reference"] and given["against"]:
        raise click.UsageError("--reference is matched against alone, so it cannot go with --against")
    options.start_worker(given, "queries.judging")
    return {
        "rule": given["rule"],
        "against": given["against"] or None,
        "reference": given["reference"],
        "progress": progress,
        "on_ingest": refusals.note_reference,
    }


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@options.format
@_screening
@click.option(
    "--top",
    type=click.IntRange(min=0),
    metavar="N",
    help="Show each query's N best matches.  [default: 3 in a table, else all]",
)
def match(sources: tuple[str, ...], top: int | None, **given: Any) -> None:
    """Give each structure's verdict and relatives.

    \b
    The verdict is the first that holds of:
      known                  a reference is the same phase
      ordering_of_known      it orders a disordered reference of about its composition
      implausible            atoms clash, or the density is far from any solid's
      relative_of_known      a reference is in its family
      substitution_of_known  it is a reference with like elements mixed in
      unexplored             no reference has these elements, which does not make it new
      new_family             references have these elements, and none is related
    """
    refusals = Refusals(given["strict"], in_rows=True)
    keywords = _keywords(given, refusals)
    from crystalkin.cli import layouts

    records = options.scan(sources, given)
    verdicts: Counter[str | None] = Counter()
    kept = None if given["format"] == "table" else top

    def counted(rows: Iterable["MatchRow"]) -> Iterator["MatchRow"]:
        for row in rows:
            verdicts[row.verdict] += 1
            yield row if kept is None else row.model_copy(update={"matches": row.matches[:kept]})

    with options.open_database(given) as knowledge_base:
        rows = counted(refusals.watch(knowledge_base.iter_match(records, **keywords)))
        write_rows(rows, given["format"], layouts.matches(3 if top is None else top, given["rule"]))
    note_passed_over(records.passed_over)
    tally = ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.most_common() if verdict)
    if tally:
        say(f"{count(refusals.total, 'structure')}: {tally}.")
    refusals.finish()


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME",
    multiple=True,
    help="Score a stored dataset, each entry left out of its own references; repeatable.",
)
@click.option(
    "--training",
    metavar="NAME",
    multiple=True,
    help="Count as novel what has no duplicate in this dataset; repeatable.",
)
@click.option(
    "--stable",
    metavar="'COLUMN<=VALUE'",
    help="Count as stable what meets this, and give S.U.N.  [training set: by default the references]",
)
@click.option("--types", is_flag=True, help="Count known, derived and new structure types.")
@click.option(
    "--format",
    type=click.Choice(["table", "json", "csv", "markdown", "latex"]),
    default="table",
    show_default=True,
    help="json is one object a line. markdown and latex give the table for a paper, with intervals.",
)
@options.figure
@click.option("--html", type=options.OutputFile(), help="Also write a self-contained report of every query.")
@_screening
def novelty(
    sources: tuple[str, ...], datasets: tuple[str, ...], figure: Path | None, html: Path | None, **given: Any
) -> None:
    """Score sets of structures: unique, novel, S.U.N., FT_disorder and FT_order.

    The FT values are the shares of ordered structures that are in a family with a disordered reference, and
    with an ordered one of another phase. Each SOURCE is one set, and gives one row.
    """
    if not sources and not datasets:
        raise click.UsageError("give a SOURCE or --dataset")
    refusals = Refusals(given["strict"])
    for_paper = given["format"] in ("markdown", "latex")
    keywords = _keywords(given, refusals) | {name: given[name] for name in ("training", "stable", "types")}
    keywords["families"] = bool(not for_paper or figure or html)
    from crystalkin.cli import layouts

    scans = [options.scan([source], given) for source in sources]
    sets: list[dict[str, Any]] = [{"source": scan} for scan in scans]
    sets += [{"dataset": name} for name in datasets]
    names = [*(scan.name for scan in scans), *datasets]
    if len(set(names)) < len(names):  # as with a/samples.csv and b/samples.csv
        names = [*sources, *datasets]
    rows: list[NoveltyRow] = []
    matches: dict[str, list[MatchRow]] = {}

    def scored() -> Iterator["NoveltyRow"]:
        with options.open_database(given) as knowledge_base:
            for name, queries in zip(names, sets, strict=True):
                found: list[MatchRow] = []
                on_match = found.append if html else None
                row = knowledge_base.novelty(
                    **queries, **keywords, name=name, on_match=on_match, on_refused=refusals.note
                )
                refusals.total += row.total
                matches[row.name] = found
                rows.append(row)
                if row.without_value:
                    say(f"{row.name}: not stable for want of a value: {row.without_value:,}.")
                yield row

    if for_paper:
        from crystalkin.views.score_table import latex_table, markdown_table

        write_line((latex_table if given["format"] == "latex" else markdown_table)(list(scored())))
    else:
        write_rows(scored(), given["format"], layouts.NOVELTY)
    note_passed_over(sum(scan.passed_over for scan in scans))
    if figure:
        from crystalkin.views.novelty import save_novelty

        save_novelty(rows, figure)
    if html:
        from crystalkin.views.report import save_report

        save_report(rows, matches, html)
    refusals.finish()
