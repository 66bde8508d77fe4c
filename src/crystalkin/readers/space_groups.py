"""The operations that a space-group symbol stands for, in the spellings that files use."""

import re
from functools import cache, lru_cache

import gemmi

from crystalkin.readers.operations import Operations, from_triplets

# ICSD ends a symbol with S or Z for the origin, and with H or R for the axes.
_SUFFIXES = {"s": "1", "z": "2", "1": "1", "2": "2", "h": "H", "r": "R", "hr": "H"}
_SUFFIX = re.compile(
    r"(?::\s*|\(?\s*origin\s*(?:choice)?\s*|\so)([12])\s*\)?$|[:\s]*\(?(hr|[szhr])\)?$|\(?(h)exagonal.*|\(?(r)hombohedral.*"
)
_TYPOGRAPHY = str.maketrans("−–₁₂₃₄₅", "--12345")

Settings = tuple[tuple[str, Operations], ...]
"""Each setting's full symbol and operations, the standard one first."""


@lru_cache(maxsize=512)
def from_hall(symbol: str) -> Settings:
    try:
        group = gemmi.symops_from_hall(symbol.replace("_", " ")) if 0 < len(symbol) < 100 else None
    except (RuntimeError, ValueError, TypeError):
        group = None
    return ((symbol, _operations(group)),) if group else ()


@lru_cache(maxsize=512)
def from_hermann_mauguin(symbol: str) -> Settings:
    """Every setting that the symbol may mean: `F d -3 m` has two origins, and `P 21/c` two unique axes."""
    text = symbol[:100].translate(_TYPOGRAPHY).lower().strip()
    text = re.sub(r"\s*\((?:no\.?\s*|#)\d+\)$", "", text)
    choice = ""
    if suffix := _SUFFIX.search(text, 2):
        text, choice = text[: suffix.start()], _SUFFIXES[suffix[suffix.lastindex or 0]]
    groups = next(filter(None, map(_by_name().get, _shortenings(_squeezed(text)))), [])
    chosen = [group for group in groups if group.ext == choice] or groups
    return tuple((group.xhm(), _operations(group.operations())) for group in chosen)


def from_number(number: int) -> Settings:
    """The settings on standard axes."""
    return from_hermann_mauguin(gemmi.find_spacegroup_by_number(number).hm) if 1 <= number <= 230 else ()


@cache
def centring(letter: str) -> Operations:
    """The translations of the lattice A, B, C, I, F or, on hexagonal axes, R."""
    return _operations(gemmi.symops_from_hall(f"{letter} 1"))


def _operations(group: gemmi.GroupOps) -> Operations:
    return from_triplets(tuple(operation.triplet() for operation in group))


def _shortenings(symbol: str) -> list[str]:
    """A symbol, and what it would shorten to if it were a full one such as `P 21/n 21/m 21/a`."""
    head, slash, tail = symbol.partition("/")
    tail = re.sub(r"21?/", "", tail)
    return [symbol, head + slash + tail, re.sub(r"(?:21?|4[12]?)$", "", head) + tail]


def _squeezed(symbol: str) -> str:
    return re.sub(r"[\s_(){}$~]", "", symbol.lower())


@cache
def _by_name() -> dict[str, list[gemmi.SpaceGroup]]:
    names: dict[str, list[gemmi.SpaceGroup]] = {}
    for group in gemmi.spacegroup_table():
        for name in {_squeezed(spelling) for spelling in _spellings(group)}:
            if all(other.hall != group.hall for other in names.setdefault(name, [])):
                names[name].append(group)
    return names


def _spellings(group: gemmi.SpaceGroup) -> set[str]:
    centring, *axes = group.hm.split()
    spellings = {group.hm}
    if 3 <= group.number <= 15:
        spellings.add(centring + "".join(axis for axis in axes if axis != "1"))
    if group.number >= 195:
        spellings.add(group.hm.replace("-3", "3"))  # Before 1983: Fm3m.
    if group.number in (39, 41, 64, 67, 68) and len(axes) == 3 and centring in "ABC":
        normal = "ABC".index(centring)  # Since 1992 the double glide parallel to the centred face is e.
        spellings.add(centring + "".join("e" if i == normal else axis for i, axis in enumerate(axes)))
    return spellings
