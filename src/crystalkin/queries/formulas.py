"""Formulas and lists of elements, as users type them."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

from crystalkin.crystal.elements import SYMBOLS

LONGEST = 500

_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉[]", "0123456789()")
_TOKEN = re.compile(r"(\()|([A-Z][a-z]?|\))(\d+(?:\.\d+)?|\.\d+)?")
_WATER = re.compile(r"[·•∙*](\d*\.?\d*)([^·•∙*]+)")
_SHARED_SITE = re.compile(r"\(([A-Z][a-z]?(?:,[A-Z][a-z]?)+)\)")
_MOST_MISCASED_LETTERS = 24
_MOST_SPELLINGS = 64


class Series(NamedTuple):
    """A formula such as `(Mg,Fe)2SiO4`, in which the elements of a bracket may take each other's place."""

    composition: dict[str, float]
    """With each bracket as its first element."""
    stand_ins: dict[str, str]
    """For each element of a bracket, the first."""


def parse_formula(text: str) -> dict[str, float] | None:
    """The reduced composition of such as `Ca3(PO4)2`, `CaSO4·2H2O` or `Cu₄ Ge₂ S₆`. None for other text."""
    text = _WATER.sub(r"(\2)\1", _compact(text))
    if len(text) > LONGEST or _TOKEN.sub("", text):
        return None
    groups: list[Counter[str]] = [Counter()]
    for opening, name, number in _TOKEN.findall(text):
        if opening:
            groups.append(Counter())
            continue
        if name not in SYMBOLS and (name != ")" or len(groups) == 1):
            return None
        for element, amount in (groups.pop() if name == ")" else {name: 1}).items():
            groups[-1][element] += amount * Fraction(number or 1)  # type: ignore[assignment]
    amounts = +groups[0]
    if len(groups) > 1 or not amounts or max(amounts.values()) > 1e9:
        return None
    whole = all(amount.denominator == 1 for amount in amounts.values())
    units = math.gcd(*map(int, amounts.values())) if whole else 1
    return {element: float(amount / units) for element, amount in amounts.items()}


def parse_series(text: str) -> Series | None:
    """A plain formula is a series with no bracket."""
    text = _compact(text)
    brackets = [found.split(",") for found in _SHARED_SITE.findall(text)]
    # Brackets with an element in common are one: in (Mg,Fe)(Al,Fe)2O4 no formula says where the iron is.
    stand_ins: dict[str, str] = {}
    for bracket in brackets:
        joined = {stand_ins[element] for element in bracket if element in stand_ins}
        members = [*bracket, *(element for element, first in stand_ins.items() if first in joined)]
        stand_ins |= dict.fromkeys(members, bracket[0])
    composition = parse_formula(_SHARED_SITE.sub(lambda found: found[1].partition(",")[0], text))
    if composition is None or not stand_ins.keys() <= set(SYMBOLS):
        return None
    return Series(merged(composition, stand_ins), stand_ins)


def merged(composition: dict[str, float], stand_ins: dict[str, str]) -> dict[str, float]:
    amounts: dict[str, float] = {}
    for element, amount in composition.items():
        first = stand_ins.get(element, element)
        amounts[first] = amounts.get(first, 0) + amount
    return amounts


def spellings(text: str) -> list[str]:
    """The ways to write text with the capitals of element symbols: `sio2` is SiO2 or SIO2."""

    def from_here(rest: str) -> Iterator[str]:
        if not rest:
            yield ""
        elif not rest[0].isalpha():
            yield from (rest[0] + tail for tail in from_here(rest[1:]))
        else:
            for head in dict.fromkeys((rest[:2].capitalize(), rest[0].upper())):
                if head in SYMBOLS:
                    yield from (head + tail for tail in from_here(rest[len(head) :]))

    if len(text) > 4 * _MOST_MISCASED_LETTERS or sum(map(str.isalpha, text)) > _MOST_MISCASED_LETTERS:
        return []
    return list(islice(from_here(text), _MOST_SPELLINGS))


def parse_elements(text: str) -> set[str] | None:
    """The elements of such as `Cu-Ge-S` or `cu, ge, s`. None if it is no such list."""
    elements = {name.capitalize() for name in re.split(r"[\s,–-]+", text.strip())}
    return elements if elements <= set(SYMBOLS) else None


def _compact(text: str) -> str:
    return "".join(text.translate(_SUBSCRIPTS).split())
