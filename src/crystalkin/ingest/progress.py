"""How long work tells its caller how far it has come."""

from collections.abc import Callable
from typing import Self

Progress = Callable[[str, int], None]
"""Called with the stage, and how many structures have passed it. That number may be a `Done`."""


class Done(int):
    """A count that also knows how many there are in all, where that is known."""

    total: int | None

    def __new__(cls, done: int, total: int | None = None) -> Self:
        count = super().__new__(cls, done)
        count.total = total
        return count
