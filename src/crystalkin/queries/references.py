"""Choose the datasets to match against, and read their part of a chemical system."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.relations import System
from crystalkin.schema.graph import Values, unpack
from crystalkin.schema.rows import Kind
from crystalkin.store.protocol import Reader, lookup, no_such_dataset, read_datasets


class Selection(NamedTuple):
    kinds: dict[str, Kind]
    """Of each chosen dataset."""
    site_sharing: tuple[str, ...]
    """The counts, as JSON, that likely parents are predicted from."""


def select(reader: Reader, against: Sequence[str]) -> Selection:
    """The named datasets, or else every experimental one that has been ingested to the end."""
    datasets = read_datasets(reader)
    experimental = [name for name, row in datasets.items() if row["kind"] == "experimental"]
    whole = [name for name in experimental if datasets[name]["complete"]]
    chosen = against or whole or experimental
    if not chosen:
        hint = f", or name one of {', '.join(datasets)} with --against" if datasets else ""
        raise QueryError(f"there is no experimental dataset to match against; ingest one{hint}")
    check_datasets(chosen, datasets)
    return Selection(
        {name: datasets[name]["kind"] for name in chosen},
        tuple(datasets[name]["site_sharing"] for name in sorted({*chosen, *whole})),
    )


def check_datasets(names: Collection[str], datasets: dict[str, Values]) -> None:
    for name in names:
        if name not in datasets:
            raise no_such_dataset(name, datasets)
        if not datasets[name]["complete"]:
            raise QueryError(
                f"the dataset {name!r} is incomplete: an ingest or removal is under way or was cut short; "
                "wait for it, or run it again"
            )


@dataclass
class SystemReferences:
    """The references of one chemical system. They stay packed until a worker needs them."""

    members: dict[str, Values]
    parents: dict[str, list[str]]
    settings: Settings

    @cached_property
    def system(self) -> System:
        phases: dict[str, dict[str, Labelled]] = defaultdict(dict)
        for key, row in sorted(self.members.items()):
            phases[row["phase"]][key] = Labelled.from_bytes(unpack(row["specimen"]), self.settings)
        return System(dict(sorted(phases.items())), self.parents)

    def without(self, key: str | None) -> "SystemReferences":
        if key not in self.members:
            return self
        return SystemReferences(
            {k: row for k, row in self.members.items() if k != key}, self.parents, self.settings
        )


def stored_systems(reader: Reader, systems: Collection[str]) -> list[str]:
    return [system for system, rows in reader.each(lookup("system_size"), systems).items() if rows]


def read_references(
    reader: Reader, systems: Collection[str], datasets: Collection[str]
) -> dict[str, SystemReferences]:
    """Systems in which these datasets have nothing are left out."""
    present = stored_systems(reader, systems)
    own, hosts = (reader.each(lookup(name), present) for name in ("system_members", "system_hosts"))
    members = {
        system: {row["key"]: row for row in own[system] + hosts[system] if row["dataset"] in datasets}
        for system in present
    }
    references = {}
    for system, descents in reader.each(lookup("system_descents"), filter(members.get, present)).items():
        parents = defaultdict(list)
        for child, parent in sorted((row["from_key"], row["to_key"]) for row in descents):
            parents[child].append(parent)
        references[system] = SystemReferences(members[system], dict(parents), reader.header.settings)
    return references
