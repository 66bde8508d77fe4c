"""An open database, and everything that can be asked of it.

What only some calls need is imported in those calls, to keep a cold `match` quick.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crystalkin.crystal.errors import LabelError, QueryError
from crystalkin.crystal.settings import DEFAULT_SETTINGS, Rule, Settings, check_rule
from crystalkin.ingest.datasets import Target, ingest, remove
from crystalkin.ingest.fingerprints import named_fingerprint
from crystalkin.ingest.progress import Progress, expected_count
from crystalkin.ingest.reference_source import ingest_reference, is_fetched_whole
from crystalkin.labels.label import Label
from crystalkin.lineage.mixing import SiteSharing
from crystalkin.parallel.workers import Workers
from crystalkin.queries import entries, library, polymorphs, stored_ids
from crystalkin.queries.judging import site_sharing_of
from crystalkin.queries.label_rows import chemical_systems
from crystalkin.queries.matching import Matcher
from crystalkin.queries.placing import find_family
from crystalkin.queries.references import select
from crystalkin.readers import ReadOptions, Record, Scan, is_remote, named_kind, names_nothing, scan
from crystalkin.schema import rows
from crystalkin.schema.rows import Rows
from crystalkin.schema.type_rows import TypeDetails, TypeFamily, TypeRow
from crystalkin.store.location import open_store
from crystalkin.store.protocol import Store, stored_settings

if TYPE_CHECKING:
    import networkx
    import py2neo

    from crystalkin.queries.reward import Reward
    from crystalkin.queries.subgraph import Scope
    from crystalkin.schema.diffraction_rows import Diffraction

Names = str | Sequence[str] | None


class FamilyTree(rows.Family):
    """A family that a notebook shows as its tree."""

    def _repr_svg_(self) -> str:
        from crystalkin.views.tree import tree_svg

        return tree_svg(self)


class TypeTree(TypeFamily, FamilyTree):
    """The same, for structure types."""


class KnowledgeBase:
    """An embedded database at a path, or a Neo4j server at a `bolt://` or `neo4j://` address.

    The default is `CRYSTALKIN_DB`, then the user's data folder. The first ingest creates the database, with
    `settings`. It can stay open while other processes write to it, and threads can share it.
    `progress` is called with a stage's name and the number of structures that have passed it.

    A database of an earlier release is upgraded on its first use. The `progress` given here hears of that,
    and of every call that has none of its own.
    """

    def __init__(
        self,
        location: str | Path | None = None,
        *,
        settings: Settings | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.workers = Workers(jobs, scheduler)
        self._storage = open_store(location)
        self._up_to_date = False
        self._upgrading = threading.Lock()
        self._progress = progress or _quiet
        self._settings = settings
        self.location = self._storage.location

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"KnowledgeBase({self.location!r})"

    def close(self) -> None:
        self.workers.close()
        self._storage.close()

    @property
    def settings(self) -> Settings:
        """Those that the database was made with, or will be."""
        return stored_settings(self._storage, self._settings) or self._settings or DEFAULT_SETTINGS

    def ingest(
        self,
        source: Any,
        dataset: str | None = None,
        kind: rows.Kind | None = None,
        *,
        sync: bool = False,
        options: ReadOptions | None = None,
        progress: Progress | None = None,
    ) -> rows.IngestReport:
        """Add references. Unchanged entries are skipped, and one with a stored id replaces that entry.

        `sync` also removes the dataset's entries that the source no longer has.
        """
        only = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
        if dataset is None and not named_kind(only):
            raise QueryError("name the dataset to ingest into")
        name = only if dataset is None else dataset
        target = Target(
            name, kind or named_kind(only), fingerprint=named_fingerprint(only), refresh=True, sync=sync
        )
        records, progress = _scan(source, options), progress or self._progress
        target = target._replace(expected=expected_count(source))
        return ingest(self._upgraded(progress), self.workers, records, target, self.settings, progress)

    def remove(self, dataset: str, *, progress: Progress | None = None) -> int:
        """Undo a dataset. Gives the number of structures removed."""
        progress = progress or self._progress
        return remove(self._upgraded(progress), self.workers, dataset, self.settings, progress)

    def datasets(self) -> Rows[rows.DatasetRow]:
        return self._store.read(entries.list_datasets) if self._store.header() else Rows()

    def match(self, source: Any, **options: Any) -> Rows[rows.MatchRow]:
        """Each query's verdict and relatives. It takes the arguments of `iter_match`."""
        return Rows(self.iter_match(source, **options))

    def iter_match(
        self,
        source: Any,
        *,
        rule: Rule = "geometry",
        against: Names = None,
        reference: Any = None,
        options: ReadOptions | None = None,
        progress: Progress | None = None,
        on_ingest: Callable[[rows.IngestReport], None] | None = None,
    ) -> Iterator[rows.MatchRow]:
        """`match` as a stream, in constant memory.

        The references are the datasets in `against`, by default every experimental one, or else the source
        `reference` alone. That is ingested if it is new or has changed, and `on_ingest` gets the report.
        """
        records = _scan(self._with_stored(source), options, reused=is_remote(reference))
        matcher = self._matcher(records, rule, against, reference, progress, on_ingest)
        outcomes = matcher.outcomes(matcher.label(records), listed=True, scored=False)
        return (outcome.to_row() for outcome in outcomes)

    def novelty(
        self,
        source: Any = None,
        *,
        name: str | None = None,
        dataset: str | None = None,
        rule: Rule = "geometry",
        against: Names = None,
        reference: Any = None,
        training: Names = None,
        stable: str | None = None,
        types: bool = False,
        families: bool = True,
        options: ReadOptions | None = None,
        progress: Progress | None = None,
        on_ingest: Callable[[rows.IngestReport], None] | None = None,
        on_match: Callable[[rows.MatchRow], None] | None = None,
        on_refused: Callable[[rows.LabelRow], None] | None = None,
    ) -> rows.NoveltyRow:
        """The scores of a source, or of a stored dataset with each entry left out of its own references.

        `training` names the datasets that a novel sample has no duplicate in. `stable` is a condition such
        as `e_above_hull<=0.1`; without `training`, the references then stand in for it. `types` counts
        structure types. Without `families`, those among the queries are not counted, which saves most of
        the time. `on_match` gets each query's full row, which takes longer to work out than the scores.
        """
        from crystalkin.queries.scores import score
        from crystalkin.queries.stability import Stability

        if (source is None) == (dataset is None):
            raise QueryError("give either a source or a stored dataset to score")
        if types and rule == "paper":
            raise QueryError("structure types need the geometry rule, as the paper's compares only labels")
        stability = None if stable is None else Stability.parse(stable)
        source = self._with_stored(source)
        records = _scan(source, options, reused=is_remote(reference)) if dataset is None else dataset
        matcher = self._matcher(records, rule, against, reference, progress, on_ingest)
        matcher = replace(matcher, training=_names(training) or (matcher.datasets if stability else ()))
        return score(
            matcher,
            records,
            name or (records if isinstance(records, str) else records.name),
            stable=stability,
            types=types,
            families=families,
            on_match=on_match,
            on_refused=on_refused,
        )

    def reward(
        self,
        values: Mapping[str, float] | None = None,
        *,
        against: Names = None,
        training: Names = None,
        options: ReadOptions | None = None,
    ) -> "Reward":
        """A function from a batch to one number a sample, which remembers what it has seen.

        `values` has what each verdict earns, and those that it lacks earn 0.
        """
        from crystalkin.queries.reward import Reward

        matcher = Matcher(
            self._store, self.workers, self.settings, "geometry", _names(against), _quiet, _names(training)
        )
        return Reward(matcher, values, options or ReadOptions())

    def types(self, text: str | None = None) -> Rows[TypeRow]:
        """Structure types, the most common first: all, or by a name, or by a member's formula or id."""
        from crystalkin.queries.structure_types import list_types

        return self._store.read(partial(list_types, text=text))

    def structure_type(self, key: str) -> TypeDetails:
        """One type, with its phases and the types from which it derives."""
        from crystalkin.queries.structure_types import read_type

        return self._store.read(partial(read_type, key=key))

    def family(
        self, entry: Any, *, dataset: str | None = None, stored: bool = False, types: bool = False
    ) -> FamilyTree:
        """The tree around a stored id, a label, a phase's key, or a structure, which is not stored.

        With `stored` or a `dataset`, text is never taken for a path, so it may come from other people.
        With `types` the nodes are structure types of all chemistries, and a type's key or name serves too.
        """
        if types:
            from crystalkin.queries.structure_types import find_type_family

            stored = stored or dataset is not None
            return TypeTree(**dict(find_type_family(self._store, self.workers, entry, dataset, stored)))
        return FamilyTree(
            **dict(find_family(self._store, self.workers, entry, dataset, stored or dataset is not None))
        )

    def diffraction(
        self,
        a: Any,
        b: Any = None,
        *,
        radiation: str = "xray",
        wavelength: float | str = "Cu",
        measured: str | Path | None = None,
        against: Names = None,
        options: ReadOptions | None = None,
    ) -> "Diffraction":
        """The powder lines of `a` and of its parent `b`, and which of them tell the two apart.

        `b` is a structure, a stored id or one of a's parent labels. By default it is a's best parent among
        the references, or else the predicted one. `measured` is the file of a measured pattern.
        """
        from crystalkin.queries.diffraction import diffract, experiment_of
        from crystalkin.readers.powder_pattern import read_pattern

        experiment = experiment_of(
            radiation, wavelength, None if measured is None else read_pattern(measured)
        )
        child = _scan(self._with_stored(a), options).only()
        parent: Record | Label | SiteSharing
        if b is None:
            parent = self._known_parent(child, against) or self.site_sharing(against)
        elif isinstance(b, Label) or (names_nothing(b) and _is_label(b)):
            parent = Label.parse(str(b))
        else:
            parent = _scan(self._with_stored(b), options).only()
        work = partial(diffract, parent=parent, experiment=experiment, settings=self.settings)
        return self.workers.call(work, child, child.place)

    def site_sharing(self, against: Names = None) -> SiteSharing:
        """How often elements share a site in the references, from which parents are predicted."""
        counts = (
            self._store.read(partial(select, against=_names(against))).site_sharing
            if self._has_references(against)
            else ()
        )
        return site_sharing_of(counts)

    def _has_references(self, against: Names) -> bool:
        """Whether there is anything to match against. Datasets that are named must exist."""
        return bool(against) or any(row.kind == "experimental" and row.complete for row in self.datasets())

    def _known_parent(self, child: Record, against: Names) -> Record | None:
        matches = self.match(child, against=against)[0].matches if self._has_references(against) else []
        for link in matches:
            is_above = link.descent == "query_from_reference" and link.subgroup_index
            if is_above and link.relation not in ("same", "end_member"):
                return self.get(link.id, dataset=link.dataset).to_record()
        return None

    def polymorphs(
        self, formula: str | None = None, *, rule: Rule = "geometry", against: Names = None
    ) -> Rows[rows.Polymorph]:
        """Group-subgroup pairs in the datasets of `against`, by default in all."""
        return self._polymorphs(formula, rule, against)[0]

    def polymorph_share(self, *, rule: Rule = "geometry", against: Names = None) -> rows.PolymorphShare:
        """How many of the compositions with several phases have a group-subgroup pair."""
        return self._polymorphs(None, rule, against)[1]

    def cypher(
        self,
        query: str,
        parameters: Mapping[str, Any] | None = None,
        *,
        seconds: float = 30,
        max_rows: int | None = None,
        **named: Any,
    ) -> rows.Records:
        """Run a read query, or one of the library by its name. It is stopped after `seconds`."""
        return library.run_query(self._store, query, {**(parameters or {}), **named}, seconds, max_rows)

    def search(self, text: str, *, limit: int = 50, offset: int = 0) -> rows.SearchRows:
        """Stored structures by id, label, formula, elements, name, or another column of their source."""
        return self._store.read(partial(entries.search, text=text, limit=limit, offset=offset))

    def get(self, entry: str | int, *, dataset: str | None = None) -> entries.StoredStructure:
        """A stored structure by its id, or by `dataset/id`."""
        return self._store.read(partial(entries.read_structure, id=str(entry), dataset=dataset))

    def structure(self, dataset: str, id: str) -> entries.StoredStructure:
        return self.get(id, dataset=dataset)

    def resolve(self, name: str) -> Record:
        """The stored structure that is meant by a name which no file has."""
        return stored_ids.resolve(name, lambda: self._store)

    def phase(self, key: str) -> entries.StoredPhase:
        return self._store.read(partial(entries.read_phase, key=key))

    def export(self, path: str | Path, format: str | None = None, **limits: Any) -> rows.GraphCounts:
        """Write `graphml` or `json` to a file, or `parquet` or `neo4j-csv` to a folder.

        The limits are `dataset`, `system`, `family` (an entry of it), `labels_only`, which leaves out the
        phases and all coordinates, and `phases_only`, which gives only phases and their descents.
        """
        from crystalkin.queries.export import export

        path = Path(path).expanduser()
        return self._store.read(partial(export, scope=self._scope(**limits), path=path, format=format))

    def to_networkx(self, **limits: Any) -> "networkx.MultiDiGraph":
        """Takes the limits of `export`."""
        from crystalkin.queries.export import to_networkx

        return self._store.read(partial(to_networkx, scope=self._scope(**limits)))

    def to_py2neo(self, **limits: Any) -> "py2neo.Subgraph":
        """Takes the limits of `export`."""
        from crystalkin.queries.export import to_py2neo

        return self._store.read(partial(to_py2neo, scope=self._scope(**limits)))

    def copy_to(self, location: str | Path, *, progress: Progress | None = None) -> rows.GraphCounts:
        """Copy everything to an empty database, embedded or on a server."""
        from crystalkin.queries.copying import copy_graph

        with KnowledgeBase(location) as other:
            progress = progress or self._progress
            return copy_graph(self._storage, other._storage, self.workers, progress)

    @property
    def _store(self) -> Store:
        return self._upgraded(self._progress)

    def _upgraded(self, progress: Progress) -> Store:
        if not self._up_to_date and (header := self._storage.header()):
            if header.outdated:
                from crystalkin.ingest.upgrading import upgrade

                stored_settings(self._storage, self._settings)
                with self._upgrading:
                    upgrade(self._storage, self.workers, progress)
            self._up_to_date = True
        return self._storage

    def _with_stored(self, source: Any) -> Any:
        return stored_ids.with_stored(source, lambda: self._store)

    def _matcher(
        self,
        queries: Scan | str,
        rule: Rule,
        against: Names,
        reference: Any,
        progress: Progress | None,
        on_ingest: Callable[[rows.IngestReport], None] | None,
    ) -> Matcher:
        """`queries` is a source, or the name of a stored dataset."""
        check_rule(rule)
        names = _names(against)
        progress = progress or self._progress
        self._upgraded(progress)
        if reference is not None:
            if names:
                raise QueryError("give either datasets to match against or a reference source, not both")
            names = [self._reference(reference, queries, progress, on_ingest)]
        return Matcher(self._store, self.workers, self.settings, rule, names, progress)

    def _reference(
        self,
        source: Any,
        queries: Scan | str,
        progress: Progress,
        on_ingest: Callable[[rows.IngestReport], None] | None,
    ) -> str:
        systems = self._systems(queries) if is_remote(source) else None
        if systems and is_fetched_whole(self._store, source, systems):
            return source
        records = _scan(source, ReadOptions(systems=systems), reused=True)
        told = on_ingest or (lambda report: None)
        return ingest_reference(self._store, self.workers, source, records, self.settings, progress, told)

    def _systems(self, queries: Scan | str) -> frozenset[str]:
        if isinstance(queries, str):
            return self._store.read(partial(entries.dataset_systems, dataset=queries))
        return chemical_systems(queries, self.workers)

    def _polymorphs(
        self, formula: str | None, rule: Rule, against: Names
    ) -> tuple[Rows[rows.Polymorph], rows.PolymorphShare]:
        check_rule(rule)
        work = partial(polymorphs.find_polymorphs, formula=formula, rule=rule, against=_names(against))
        return self._store.read(work)

    def _scope(
        self,
        dataset: str | None = None,
        system: str | None = None,
        family: Any = None,
        labels_only: bool = False,
        phases_only: bool = False,
    ) -> "Scope":
        from crystalkin.queries.subgraph import scope_of

        tree = None if family is None else self.family(family)
        return self._store.read(
            partial(
                scope_of,
                dataset=dataset,
                system=system,
                family=tree,
                labels_only=labels_only,
                phases_only=phases_only,
            )
        )


def _scan(source: Any, options: ReadOptions | None, *, reused: bool = False) -> Scan:
    """A generator that is to be read twice is listed first."""
    return scan(list(source) if reused and isinstance(source, Iterator) else source, options or ReadOptions())


def _is_label(text: str) -> bool:
    try:
        Label.parse(text)
    except LabelError:
        return False
    return True


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _quiet(stage: str, done: int) -> None:
    pass
