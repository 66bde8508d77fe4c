"""Which samples are stable, by a column that the user brings, such as `e_above_hull<=0.1`."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from crystalkin.crystal.errors import QueryError

_SIGNS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_CONDITION = re.compile(r"(.*?)(<=|>=|<|>)([^<>]*)", re.DOTALL)
_MOST_NAMED = 20


class Stability(NamedTuple):
    column: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> "Stability":
        found = _CONDITION.fullmatch(text.replace("≤", "<=").replace("≥", ">="))
        if not found or not found[1].strip() or math.isnan(limit := _number(found[3])):
            raise QueryError(f"write stability as 'COLUMN<=VALUE', in quotes and with no unit, not {text!r}")
        return cls(found[1].strip(), found[2], limit)

    def __str__(self) -> str:
        return f"{self.column}{self.sign}{self.limit:g}"

    def value(self, properties: Mapping[str, str]) -> float:
        """NaN for a sample with no finite number there, as after a relaxation that failed."""
        return _number(properties.get(self.column, ""))

    def holds(self, properties: Mapping[str, str]) -> bool:
        return bool(_SIGNS[self.sign](self.value(properties), self.limit))

    def check(self, samples: Iterable[Mapping[str, str]], name: str) -> None:
        """Refuse a set in which no sample has a number in the column. It reads up to the first that has."""
        columns: dict[str, None] = {}
        example, empty = None, True
        for properties in samples:
            if not math.isnan(self.value(properties)):
                return
            example, empty = example or properties.get(self.column), False
            columns |= dict.fromkeys(properties) if len(columns) < _MOST_NAMED else {}
        if example:
            raise QueryError(f"the column {self.column!r} of {name} holds no number, but such as {example!r}")
        if not empty:
            others = f"its columns are {', '.join(columns)}" if columns else "it has only structures"
            raise QueryError(f"{name} has no column {self.column!r}; {others}")


def _number(text: str) -> float:
    """Spreadsheets of many countries write a decimal comma, and typeset text has a minus sign of its own."""
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
