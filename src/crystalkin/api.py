"""The calls that need no database, and `open`.

A structure is a path, CIF text, a pymatgen `Structure` or ASE `Atoms`. Text that is none of these is an id in
the database `db`, which is as for `open`.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crystalkin.crystal.settings import DEFAULT_SETTINGS, Rule, Settings, check_rule
from crystalkin.labels.label import Label
from crystalkin.parallel.workers import Workers
from crystalkin.queries.label_rows import label_one, label_rows, only_record, parent_cif_of
from crystalkin.readers import ReadOptions, Record, names_nothing, scan
from crystalkin.schema.rows import Comparison, LabelRow, Rows, UniqueRow

if TYPE_CHECKING:
    from crystalkin.knowledge_base import KnowledgeBase
    from crystalkin.queries.entries import StoredStructure
    from crystalkin.schema.diffraction_rows import Diffraction

Location = str | Path | None

_WARM = Workers()
"""Kept between calls, so that only the first pays for starting a process."""


def label(
    structure: Any,
    *,
    rule: Rule = "geometry",
    settings: Settings = DEFAULT_SETTINGS,
    options: ReadOptions | None = None,
    db: Location = None,
) -> LabelRow:
    """One structure's label and parent labels. Raises `StructureError` if it is refused."""
    record = _record_of(structure, options, db)
    return _WARM.call(partial(label_one, settings=settings, rule=check_rule(rule)), record, record.place)


def iter_labels(
    source: Any,
    *,
    rule: Rule = "geometry",
    settings: Settings = DEFAULT_SETTINGS,
    options: ReadOptions | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[LabelRow]:
    """A row for each structure of a file, folder, archive or iterable, in order and in constant memory.

    A refused structure is a row with an `error`.
    """
    records = scan(source, options or ReadOptions())
    if jobs is None and scheduler is None:
        yield from label_rows(records, _WARM, settings, check_rule(rule))
    else:
        with Workers(jobs, scheduler) as workers:
            yield from label_rows(records, workers, settings, check_rule(rule))


def label_many(source: Any, **keywords: Any) -> Rows[LabelRow]:
    """`iter_labels` as a list."""
    return Rows(iter_labels(source, **keywords))


def iter_unique(
    source: Any,
    *,
    exact: bool = False,
    output: str | Path | None = None,
    settings: Settings = DEFAULT_SETTINGS,
    options: ReadOptions | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str, int], None] | None = None,
) -> Iterator[UniqueRow]:
    """A row for each structure, in order, with the first earlier one that is the same or a slight distortion.

    `exact` counts only those that are the `same`. The others are written to `output`, if it is given.
    """
    from crystalkin.queries.unique import unique_rows

    rows = partial(
        unique_rows,
        scan(source, options or ReadOptions()),
        settings=settings,
        exact=exact,
        output=None if output is None else Path(output).expanduser(),
        progress=progress or (lambda stage, done: None),
    )
    if jobs is None and scheduler is None:
        yield from rows(_WARM)
    else:
        with Workers(jobs, scheduler) as workers:
            yield from rows(workers)


def unique(source: Any, **keywords: Any) -> Rows[UniqueRow]:
    """`iter_unique` as a list."""
    return Rows(iter_unique(source, **keywords))


def compare(
    a: Any,
    b: Any,
    *,
    rule: Rule = "geometry",
    settings: Settings = DEFAULT_SETTINGS,
    options: ReadOptions | None = None,
    db: Location = None,
) -> Comparison:
    """How `b` is related to `a`, the query. Swapping them never changes `related`."""
    from crystalkin.queries.compare import compare_records

    first, second = (_record_of(structure, options, db) for structure in (a, b))
    function = partial(compare_records, settings=settings, rule=check_rule(rule))
    return _WARM.call(function, (first, second), f"{first.place} with {second.place}")


def parent_cif(
    structure: Any,
    label: str | Label | None = None,
    *,
    settings: Settings = DEFAULT_SETTINGS,
    options: ReadOptions | None = None,
    db: Location = None,
) -> str:
    """CIF text of an idealised parent, in its standard setting and with partial occupancies.

    Without a `label` it is the predicted parent, by the references of `db` if there are any.
    """
    record = _record_of(structure, options, db)
    wanted = Label.parse(label) if isinstance(label, str) else label
    if wanted is None:
        from crystalkin.queries.steps import parent_to_write

        with open(db) as knowledge_base:
            choose = partial(parent_to_write, sharing=knowledge_base.site_sharing(), settings=settings)
        wanted = _WARM.call(choose, record, record.place)
    return _WARM.call(partial(parent_cif_of, label=wanted, settings=settings), record, record.place)


def diffraction(
    a: Any, b: Any = None, *, settings: Settings | None = None, db: Location = None, **keywords: Any
) -> "Diffraction":
    """The powder lines of `a` and of its parent `b`. It takes the keywords of `KnowledgeBase.diffraction`.

    The database is needed only for a stored id, and to look for a known parent if there is no `b`.
    """
    with open(db, settings=settings, jobs=1) as knowledge_base:
        return knowledge_base.diffraction(a, b, **keywords)


def get(entry: str | int, *, dataset: str | None = None, db: Location = None) -> "StoredStructure":
    """A stored structure by its id. It has `to_cif()`, `to_pymatgen()` and `to_ase()`."""
    with open(db) as knowledge_base:
        return knowledge_base.get(entry, dataset=dataset)


def _record_of(structure: Any, options: ReadOptions | None, db: Location) -> Record:
    if not names_nothing(structure):
        return only_record(structure, options or ReadOptions())
    with open(db) as knowledge_base:
        return knowledge_base.resolve(structure)


def open(
    location: str | Path | None = None,
    *,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str, int], None] | None = None,
) -> "KnowledgeBase":
    """The knowledge base in a file, or on a Neo4j server at a `bolt://` or `neo4j://` address.

    By default it is `CRYSTALKIN_DB`, or else a file in the user's data folder.
    """
    from crystalkin.knowledge_base import KnowledgeBase

    return KnowledgeBase(location, settings=settings, jobs=jobs, scheduler=scheduler, progress=progress)
