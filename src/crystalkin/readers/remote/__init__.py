"""References fetched from a service. This is imported only when one is named."""

from collections.abc import Collection, Iterator
from contextlib import closing

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.errors import SourceError
from crystalkin.crystal.structure import system_of
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import EntrySelection
from crystalkin.readers.records import Record
from crystalkin.readers.remote import cod, optimade
from crystalkin.readers.remote.client import Client


def records(source: str, systems: Collection[str] | None, selection: EntrySelection) -> Iterator[Record]:
    """`cod`, `cod:URL`, `optimade:URL`, or a bare URL, which is an OPTIMADE provider's."""
    kind, _, address = source.partition(":")
    is_cod = kind.lower() == "cod"
    if systems is None:
        coverage = Coverage("inorganic" if is_cod else "all")
    else:
        coverage = Coverage(systems=frozenset(map(_checked, systems)))
    if is_cod:
        client = Client(address or cod.HOME, selection.refresh)
    else:
        client = Client(address if kind.lower() == "optimade" else source, selection.refresh)
    with closing(client.cache):
        if is_cod:
            yield from cod.Cod(client, selection).records(coverage)
        else:
            yield from optimade.records(client, None if systems is None else coverage.systems)
        client.finish()
    selection.cover(coverage)


def _checked(system: str) -> str:
    """Only element symbols ever reach a filter."""
    elements = {"H" if symbol == "D" else symbol for symbol in map(str.strip, system.split("-"))}
    if not elements <= set(SYMBOLS):
        raise SourceError(f"{system!r} is not a chemical system, such as Cu-Ge-S")
    return system_of(elements)
