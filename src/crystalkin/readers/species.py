"""Elements from the ways that files name them: symbols, charges, site labels and formulas."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from crystalkin.crystal.elements import SYMBOLS
from crystalkin.crystal.errors import StructureError

# No crystal has been made of the elements after lawrencium, so Fl1 is fluorine and NH3 is not nihonium.
_ELEMENTS = {symbol: symbol for symbol in SYMBOLS[:103]} | {"D": "H", "T": "H"}
LIGHT = ("H", "He", "Li", "Be")
"""X-rays barely see these, so a complete structure may have no sites for them."""
_GROUPS = (
    (re.compile(r"(?i:wat)|[HD]2O|HOH|O-?[HD]2\b(?=[+-])"), "O", 2),
    (re.compile(r"[HD]3O(?![A-Za-z0-9])"), "O", 3),
    (re.compile(r"O-?[Ww]"), "O", 2),
    (re.compile(r"O-[HhD]|OH"), "O", 1),
    (re.compile(r"N-?[HD]4"), "N", 4),
    (re.compile(r"N-?H3"), "N", 3),
)
_HYDRIDE = re.compile(r"\(?(?:([BCNOPS])H|([BNO])D(?!3\+))([1-4]?)\)?(?:[+-]\d?)?")
"""As a symbol, such as NH3, OH2 or BH4-. In a label the digit would number the site. ND3+ is neodymium."""
_AMOUNT = r"\d{1,9}\.?\d{0,20}|\.\d{1,20}"
_FORMULA_PART = re.compile(rf"(?:([A-Z][a-z]?)|([(\[])|[)\]])({_AMOUNT})?\s*")
_SHARE = re.compile(
    rf"({_AMOUNT})(?:\(\d+\))?\s*\*?\s*(H[23]O|[A-Z][HD]\d?|[A-Z][a-z]?)(?:\d?[+-](?=\s*(?:\+|$)))?\s*(?:[+,]\s*|$)"
)
_MIXTURE = re.compile(r"(?:[A-Z][a-z]?0?\.\d{1,20}\s*){2,}")


class Species(NamedTuple):
    element: str
    hydrogens: float = 0
    """How many it stands for without listing them: two for a water oxygen."""
    symbol: str = ""
    """As written. It tells Fe2+ from Fe3+."""


@lru_cache(maxsize=4096)
def from_symbol(symbol: str) -> Species:
    """`Fe`, `FE`, `Fe3+`, `Fe1`, a POTCAR name such as `Fe_pv/6a2f`, or an atomic number."""
    if re.fullmatch(r"[0-9]{1,3}", symbol) and 0 < int(symbol) <= len(SYMBOLS):
        return Species(SYMBOLS[int(symbol) - 1])
    if hydride := _hydride(symbol, frozenset()):
        return hydride
    letters = re.match(r"[A-Za-z]*", symbol)
    if letters and (element := _ELEMENTS.get(letters[0].capitalize())):
        return Species(element, 0, symbol)
    if symbol in SYMBOLS:
        return Species(symbol)
    raise StructureError(f"{symbol[:40]!r} is not an element")


def are_type_numbers(names: Iterable[str]) -> bool:
    """1, 2, 3 with no gap, or with 0, number the kinds of atom. They are not H, He and Li."""
    kinds = set(names)
    return "0" in kinds or (bool(kinds) and kinds == {str(number + 1) for number in range(len(kinds))})


def is_symbol(text: str) -> bool:
    """Exactly an element's symbol."""
    return text in _ELEMENTS


@lru_cache(maxsize=16384)
def from_label(label: str, known: frozenset[str], capitals: bool) -> Species | None:
    """The element that a site label starts with.

    `CO1` may be cobalt or carbon. The elements `known` from the entry's formula decide, and failing that
    the file's habit: it is cobalt only where every label is in `capitals`.
    """
    if group := _group(label, known):
        return group
    letters = re.match(r"[^A-Za-z]{0,3}([A-Za-z])([A-Za-z]?)", label)
    if not letters:
        return None
    one = _ELEMENTS.get(letters[1].upper())
    two = _ELEMENTS.get(letters[1].upper() + letters[2].lower()) if letters[2] else None
    if letters[1] in "DTdt" and letters[1].upper() not in known and (two or letters[1] in "Tt"):
        one = None  # T1 is a tetrahedral site, not tritium.
    if one and two and (one in known) != (two in known):
        element: str | None = one if one in known else two
    else:
        element = (two or one) if capitals or letters[2].islower() else (one or two)
    return Species(element) if element else None


@lru_cache(maxsize=16384)
def from_type(symbol: str, label: str, known: frozenset[str]) -> tuple[tuple[Species, float], ...]:
    """The species of a CIF type symbol, with their shares. Empty if it names none.

    Nearly always there is one, but the Pauling File writes mixtures, as in `0.7(1)Fe + 0.3(1)Cr`.
    """
    symbol = re.sub(r"</?su[bp]>", "", symbol)
    if (shares := _SHARE.findall(symbol)) and not _SHARE.sub("", symbol):
        amounts = [(name, float(amount)) for amount, name in shares]
    elif _MIXTURE.fullmatch(symbol):
        amounts = list(parse_formula(symbol).items())
    else:
        return tuple((species, 1.0) for species in [_single_type(symbol, label, known)] if species)
    kinds = [(species, amount) for name, amount in amounts if (species := _single_type(name, "", known))]
    return tuple(kinds) if len(kinds) == len(amounts) else ()


def _single_type(symbol: str, label: str, known: frozenset[str]) -> Species | None:
    if group := _hydride(symbol, known) or _group(symbol, known):
        return group
    letters = re.match(r"[A-Za-z]*", symbol)
    word = letters[0].capitalize() if letters else ""
    # A scattering-factor name, such as Cval or Sival, starts with its element.
    element = _ELEMENTS.get(word) or _ELEMENTS.get(word.removesuffix("val"))
    if not element:
        return None
    group = _group(label, known)
    return Species(element, group.hydrogens if group and group.element == element else 0, symbol)


def names_several(text: str, joined: bool) -> bool:
    """`Fe/Ni`, and if `joined` also `FeNi`. As a label, that is Fe on the site Ni."""
    pair = re.match(r"\(?([A-Z][a-z]?)\d*\s*([/,]?)\s*([A-Z][a-z]?)(?![a-z])", text)
    if not pair or pair[1] not in _ELEMENTS or pair[3] not in _ELEMENTS:
        return False
    return bool(pair[2]) or (joined and not (pair[1] + pair[3]).isupper())


def names_group(symbol: str, known: frozenset[str]) -> bool:
    """`CN`, `CO3` or `PO4`, in a file that would spell cobalt Co. Only hydrogen can be left unlocated."""
    if _hydride(symbol, known) or _group(symbol, known):
        return False
    group = re.fullmatch(r"\(?([BCINPSV][CFNOS]{1,2})\d?\)?(?:\s*\d?-\d?)?", symbol)
    return bool(group and group[1].capitalize() not in known)


def _hydride(symbol: str, known: frozenset[str]) -> Species | None:
    match = _HYDRIDE.fullmatch(symbol)
    if not match or (symbol.startswith("ND") and ("Nd" in known or match[3] in ("", "1"))):
        return None
    return Species(match[1] or match[2], int(match[3] or 1))


def _group(text: str, known: frozenset[str]) -> Species | None:
    """Water, hydroxyl and ammonium are listed as their one heavy atom."""
    for pattern, element, hydrogens in _GROUPS:
        if pattern.match(text):
            bonded_to_tungsten = "W" in known and "H" not in known and text[1] in "Ww"
            return Species(element, 0 if bonded_to_tungsten else hydrogens)
    return None


def parse_formula(text: str) -> dict[str, float]:
    """The amounts in a formula such as `Fe P (O6 H4)`. Empty if it is anything else."""
    stack: list[dict[str, float]] = [{}]
    text, position = text.strip(), 0
    while position < len(text):
        part = _FORMULA_PART.match(text, position)
        if not part or position > 1000:
            return {}
        position = part.end()
        if part[2]:
            stack.append({})
            continue
        if part[1] in _ELEMENTS:
            group = {_ELEMENTS[part[1]]: 1.0}
        elif not part[1] and len(stack) > 1:
            group = stack.pop()
        else:
            return {}
        for element, amount in group.items():
            stack[-1][element] = stack[-1].get(element, 0.0) + amount * float(part[3] or 1)
    return {element: amount for element, amount in stack[0].items() if amount} if len(stack) == 1 else {}


def hydrogen_ratio(formula: dict[str, float]) -> float:
    """Hydrogen atoms for each other atom. It is 0 for a trace, as in SiO2 with H0.03."""
    hydrogen = formula.get("H", 0.0)
    others = sum(formula.values()) - hydrogen
    ratio = hydrogen / others if others > 0 else 0.0
    return 0.0 if is_trace(ratio, hydrogen) else ratio


def is_trace(hydrogen_ratio: float, amount: float) -> bool:
    """Whether unlocated hydrogen is too little to change the compound: on about 5% of an oxide's oxygens at
    most, and far from one whole atom in the formula or on any site, as a large mineral's one OH is."""
    return hydrogen_ratio <= 0.035 and amount < 0.25


def ase_shares(recorded: dict[str, dict[str, float]], kind: object, symbol: str) -> dict[str, float]:
    """A site's elements from ASE's `info["occupancy"]`. An atom substituted since keeps its new element."""
    shares = recorded.get(str(kind), {})
    return shares if symbol in shares else {symbol: 1.0}
