"""A structure type's name: a classic one, else that of its minerals, else its simplest member's formula."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crystalkin.labels.groups import symbol
from crystalkin.lineage.classic_types import classic_name, prototype_table
from crystalkin.lineage.frameworks import Framework

_GROUPS = {
    "apatite": ((176,), 40, r"\w*apatite|pyromorphite|mimetite|vanadinite|britholite"),
    "clinopyroxene": ((15,), 20, r"diopside|augite|jadeite|aegirine|hedenbergite|spodumene|kosmochlor"),
    "orthopyroxene": ((61,), 80, r"enstatite|ferrosilite|hypersthene"),
    "clinoamphibole": ((12,), 39, r"tremolite|actinolite|pargasite|richterite|glaucophane|grunerite"),
    "tourmaline": ((160,), 47, r"schorl|dravite|elbaite|uvite"),
    "NASICON": ((167, 148), 34, r"kosnarite"),
    "cryolite double perovskite": ((14,), 20, r"cryolite"),
    "aragonite": ((62,), 20, r"aragonite|strontianite|witherite|cerussite"),
    "baryte": ((62,), 24, r"bar[iy]te|celestine|anglesite"),
    "columbite": ((60,), 36, r"\w*columbite|\w*tantalite"),
    "melilite": ((113,), 24, r"[aå]kermanite|gehlenite"),
    "alunite": ((166,), 20, r"\w*alunite|\w*jarosite"),
    "thortveitite": ((12,), 11, r"thortveitite"),
    "langbeinite": ((198,), 76, r"\w*langbeinite"),
}
"""The names by which people know some larger types, each with its space groups, the least number of sites in
its primitive cell (some entries list only the heavy atoms), and its minerals."""

_SUFFIX = re.compile(r"-\((?:[A-Z][a-z]?,?)+\)$")
"""Levinson's suffix, as in monazite-(Ce), names the main element and not the structure."""


class Namesake(NamedTuple):
    """An entry that may give its type a name."""

    phase: str
    name: str | None
    formula: str
    ordered: bool
    experimental: bool
    system: str


def type_name(leader: Framework, entries: Sequence[Namesake], aristotype: str | None = None) -> str:
    """Each phase counts once for a mineral, however often it was refined. `aristotype` names a classic
    type from which this one derives."""
    if classic := classic_name(leader):
        return classic
    named = {(each.phase, name) for each in entries if (name := mineral_name(each.name))}
    counts = Counter(_group_of(name, leader) for _, name in named)
    if counts:
        name = min(counts, key=lambda name: (name not in _GROUPS, -counts[name], len(name), name))
    else:
        name = simplest(entries).formula if entries else leader.crystal.formula
    is_taken = any(name == each for rows in prototype_table().values() for each, _, _ in rows)
    if is_taken or (name in _GROUPS and leader.space_group not in _GROUPS[name][0]):
        return f"{name} ({symbol(leader.space_group)})"  # Another polymorph or polytype has the plain name.
    if aristotype and name not in _GROUPS:
        return f"{name} ({aristotype} derivative)"
    return name


def simplest(entries: Sequence[Namesake]) -> Namesake:
    """An experimental, ordered entry with few elements, if there is one; of those, the most often refined."""
    counts = Counter(each.formula for each in entries)
    return min(
        entries,
        key=lambda each: (
            not each.experimental,
            not each.ordered,
            each.system.count("-"),
            -counts[each.formula],
            not each.name,
            each.formula,
        ),
    )


def without_aristotype(name: str) -> str:
    """For a tree, which shows what a type derives from."""
    return name.partition(" (")[0] if name.endswith(" derivative)") else name


def mineral_name(name: str | None) -> str | None:
    """In lower case. A formula, a code or a systematic name, which has several words, gives None."""
    name = _SUFFIX.sub("", (name or "").strip())
    word = name.partition("-")[0]
    is_mineral = " " not in name and len(word) > 2 and word.isalpha() and word[1:].islower()
    return name[0].lower() + name[1:] if is_mineral else None


def _group_of(name: str, cell: Framework) -> str:
    for group, (space_groups, sites, minerals) in _GROUPS.items():
        if cell.space_group in space_groups and len(cell) >= sites and re.fullmatch(minerals, name):
            return group
    return name
