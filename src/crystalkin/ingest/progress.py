"""How long work tells its caller how far it has come."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Self

Progress = Callable[[str, int], None]
"""Called with the stage, and how many structures have passed it. That number may be a `Done`."""


class Done(int):
    """A count that also knows how many there are in all, where that is known."""

    total: int | None

    def __new__(cls, done: int, total: int | None = None) -> Self:
        count = super().__new__(cls, done)
        count.total = total
        return count


def expected_count(source: Any) -> int | None:
    """The number of structures in a source, where it can be told without reading: one a CIF, or one a key."""
    if isinstance(source, Mapping):
        return len(source)
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(source):  # noqa: PTH112
        return None
    names = [
        name.lower() for _, _, names in os.walk(str(source)) for name in names if not name.startswith(".")
    ]
    cifs = sum(name.endswith((".cif", ".cif.gz")) for name in names)
    return cifs if cifs > 0.9 * len(names) else None  # a read-me may lie among them
