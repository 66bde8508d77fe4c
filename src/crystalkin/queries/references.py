"""Choose the datasets to match against, and read their part of a chemical system."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError
from crystalkin.crystal.settings import Settings
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.end_members import like_elements, may_hold_end_member, smaller_systems
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import is_molecular
from crystalkin.readers.species import parse_formula
from crystalkin.schema.graph import Values, unpack
from crystalkin.schema.rows import Kind
from crystalkin.store.protocol import Reader, Updating, lookup, no_such_dataset, read_datasets

_MOST_LISTED = 10
"""With more like elements than this, going through the stored systems is quicker than through the subsets."""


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
    # One whose update was cut short is chosen too, so that it is refused and not left out in silence.
    usable = [name for name in experimental if name in whole or datasets[name]["updating"]]
    chosen = against or usable or experimental
    if not chosen:
        hint = f", or name one of {', '.join(datasets)} with --against" if datasets else ""
        raise QueryError(f"there is no experimental dataset to match against; ingest one{hint}")
    check_datasets(chosen, datasets)
    return Selection(
        {name: datasets[name]["kind"] for name in chosen},
        tuple(datasets[name]["site_sharing"] for name in sorted({*chosen, *whole})),
    )


def read_coverage(reader: Reader, names: Collection[str]) -> dict[str, Coverage]:
    """Of those among these datasets that were fetched only in part."""
    stored = {name: row["coverage"] for name, row in read_datasets(reader).items() if name in names}
    return {name: Coverage.from_json(text) for name, text in stored.items() if text}


def unsearched(coverage: dict[str, Coverage], system: str, formula: str) -> list[str]:
    """The datasets that have not looked for a structure with this formula."""
    molecular = bool(coverage) and is_molecular(parse_formula(formula))
    return [name for name, each in coverage.items() if not each.includes(system, molecular)]


def check_datasets(names: Collection[str], datasets: dict[str, Values]) -> None:
    for name in names:
        if name not in datasets:
            raise no_such_dataset(name, datasets)
        if not datasets[name]["complete"]:
            raise (Updating if datasets[name]["updating"] else QueryError)(
                f"the dataset {name!r} is incomplete: an ingest or removal is under way or was cut short; "
                "wait for it, or run it again"
            )


@dataclass
class SystemReferences:
    """The references of one chemical system. They stay packed until a worker needs them."""

    members: dict[str, Values]
    settings: Settings

    @cached_property
    def labelled(self) -> dict[str, Labelled]:
        return {key: _unpacked(row["specimen"], self.settings) for key, row in self.members.items()}

    def without(self, key: str | None) -> "SystemReferences":
        if key not in self.members:
            return self
        return SystemReferences({k: row for k, row in self.members.items() if k != key}, self.settings)


@lru_cache(maxsize=2048)
def _unpacked(specimen: str, settings: Settings) -> Labelled:
    """A worker meets the same references again and again, and keeps what it has worked out from each."""
    return Labelled.from_bytes(unpack(specimen), settings)


def stored_systems(reader: Reader, systems: Collection[str]) -> list[str]:
    rows = reader.rows(lookup("stored_systems"), keys=list(systems)) if systems else ()
    return sorted(row["name"] for row in rows)


def end_member_systems(reader: Reader, systems: Collection[str]) -> dict[str, list[str]]:
    """For each chemical system, the stored ones that may hold its end members."""
    settings, every = reader.header.settings, cache(lambda: reader.rows(lookup("systems")))

    def candidates(system: str) -> list[str]:
        if len(like_elements(system, settings)) <= _MOST_LISTED:
            return list(smaller_systems(system, settings))
        return [row["name"] for row in every() if may_hold_end_member(row["name"], system, settings)]

    listed = {system: candidates(system) for system in systems}
    stored = set(stored_systems(reader, set().union(*listed.values())))
    return {system: [each for each in smaller if each in stored] for system, smaller in listed.items()}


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
    return {
        system: SystemReferences(rows, reader.header.settings) for system, rows in members.items() if rows
    }
