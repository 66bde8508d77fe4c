"""Let the id of a stored entry stand wherever a structure is wanted."""

from collections.abc import Callable
from functools import partial
from typing import Any

from crystalkin.crystal.errors import DatabaseError, SourceError
from crystalkin.queries.entries import find_structure, suggestions
from crystalkin.readers import Record, names_nothing
from crystalkin.readers.records import one_line
from crystalkin.store.protocol import Reader, Store


def resolve(name: str, store: Callable[[], Store]) -> Record:
    """The stored structure that is meant by a name which no file has. `store` opens the database."""
    missing = f"{one_line(name)}: no such file or folder"
    try:
        if not store().header():
            raise SourceError(missing)
        found = store().read(partial(find_structure, id=name, dataset=None))
        hint = "" if found else store().read(partial(suggestions, text=name))
    except DatabaseError as error:
        raise SourceError(f"{missing}, and it cannot be looked up as an id: {error}") from None
    if found is None:
        raise SourceError(f"{missing}, and no stored id{hint}")
    return found.to_record()


def with_stored(source: Any, store: Callable[[], Store]) -> Any:
    """In a list, text that is no stored id is left to the reader, which refuses it as one sample."""
    if names_nothing(source):
        return resolve(source, store)
    if not (isinstance(source, list | tuple) and any(map(names_nothing, source)) and store().header()):
        return source

    def look_up(reader: Reader) -> list[Any]:
        found = (names_nothing(each) and find_structure(reader, each, None) for each in source)
        return [stored.to_record() if stored else each for stored, each in zip(found, source, strict=True)]

    return store().read(look_up)
