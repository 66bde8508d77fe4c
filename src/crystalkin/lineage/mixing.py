"""How readily two elements share a site.

The prior comes from chemistry alone, and depends on the part that the two elements play in a compound:

- as cations, on their radii and charges (Goldschmidt's rules);
- as anions, on their radii and groups;
- as atoms of an alloy, on their radii, electronegativities and valences (Hume-Rothery's rules).

A cation never shares a site with an anion. The prior alone decides which parents and substitutions count, so
that no relation depends on what else is stored. For ranking predicted parents, `SiteSharing` moves it by what
the references show.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations

from crystalkin.crystal.elements import (
    ANION_FORMERS,
    CATION_RADII,
    COVALENT_RADIUS,
    ELECTRONEGATIVITY,
    GROUP,
    METALLIC_RADIUS,
)
from crystalkin.crystal.settings import Settings
from crystalkin.crystal.structure import Crystal
from crystalkin.labels.label import VACANCY, Label

Pair = tuple[str, str]

_ALWAYS_ANIONS = frozenset(ANION_FORMERS[:6])
_CHALCOGENS = frozenset(("S", "Se", "Te"))
_SALT_FORMERS = _ALWAYS_ANIONS | _CHALCOGENS
_SEMIMETALS = frozenset(("Sb", "Bi"))
_NETWORK_FORMERS = frozenset(("B", "C", "N", "Si", "P", "Ge", "As"))
"""Among themselves these form covalent networks, with no ions."""


def prior(a: str, b: str, among: Collection[str] = ()) -> float:
    """From 0 to 1: how readily two elements share a site in a compound of the elements `among`.

    With no compound given, it is the best case: Mg and Ni mix freely in an oxide, though not in an alloy.
    """
    if a == b:
        return 1.0
    a, b = sorted((a, b))
    if not among:
        return max(_as_cations(a, b), _as_anions(a, b), _as_metals(a, b))
    return _prior_in(a, b, frozenset((a, b, *among)))


def may_mix(elements: Collection[str], crystal: Crystal, settings: Settings) -> bool:
    """Whether it is chemically tenable that these elements share one orbit in this compound.

    They must all be anions or all not. In a salt, each must also be joined to the rest through pairs that
    reach `settings.least_mixing`; in an alloy any metals may mix, since a missed relative is the worse error.
    Vacancies may join any orbit.
    """
    return _may_mix(frozenset(elements) - {VACANCY}, frozenset(crystal.elements), settings.least_mixing)


def play_one_part(elements: Collection[str], crystal: Crystal) -> bool:
    """Whether these elements are all anions in this compound, or all not."""
    return _may_mix(frozenset(elements), frozenset(crystal.elements), 0.0)


def are_alike(a: str, b: str, settings: Settings, among: Collection[str] = ()) -> bool:
    """Whether one element is like enough to substitute for the other, in a compound of `among` if given."""
    return prior(a, b, among) >= settings.like_elements


@lru_cache(maxsize=65536)
def _may_mix(group: frozenset[str], compound: frozenset[str], least: float) -> bool:
    compound |= group
    anions, others = _roles(compound)
    if not (group <= anions or group <= others):
        return False
    if not compound & _SALT_FORMERS and group <= others:
        # Sb and Bi are metals beside Ni, and anions beside Mg or La.
        return not (group & _SEMIMETALS and any(ELECTRONEGATIVITY[element] < 1.35 for element in group))
    rest = sorted(group)
    joined = [rest.pop()] if rest else []
    for element in joined:  # The list grows as elements are reached.
        reached = [other for other in rest if prior(element, other, compound) >= least]
        joined += reached
        rest = [other for other in rest if other not in reached]
    return not rest


@lru_cache(maxsize=16384)
def _roles(compound: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
    """The elements that can be anions in a compound, and those that can be cations or atoms of an alloy.

    Some can be either: As is an anion in FeAsS and a cation in Cu3AsS4.
    """
    formers = [element for element in ANION_FORMERS if element in compound]
    metals = compound.difference(formers)
    if not formers:
        return frozenset(), compound
    if not metals and len({GROUP[element] for element in compound}) == 1:
        return compound, frozenset()  # As in AsSb, or between Se and Te.
    if compound <= _NETWORK_FORMERS:
        return frozenset(), compound
    anions = {formers[0], *(compound & _ALWAYS_ANIONS)}
    if metals:
        anions |= set(formers) - ({"P", "As", "Sb", "Bi", "C", "H"} if "O" in compound else set())
    elif len(formers) > 2:
        anions |= set(formers[:-1]) & _CHALCOGENS
    if formers[0] == "Te":  # Antisites are common in Sb2Te3 and Bi2Te3.
        anions |= compound & _SEMIMETALS
    others = compound - {formers[0]} - _ALWAYS_ANIONS
    if not compound & _SALT_FORMERS:
        others = metals
    elif not compound & {"O", "F"}:
        others -= _CHALCOGENS if others - _CHALCOGENS else set()
    return frozenset(anions), others | (compound & _SEMIMETALS)


@lru_cache(maxsize=65536)
def _prior_in(a: str, b: str, compound: frozenset[str]) -> float:
    if compound <= _NETWORK_FORMERS:
        return _bell(COVALENT_RADIUS[a] - COVALENT_RADIUS[b], 0.2) * 0.6 ** abs(GROUP[a] - GROUP[b])
    anions, others = _roles(compound)
    chances = [0.0]
    if a in anions and b in anions:
        chances.append(_as_anions(a, b))
    if a in others and b in others:
        if compound & _SALT_FORMERS:
            chances.append(_as_cations(a, b))
        if not compound & _ALWAYS_ANIONS:
            chances.append(_as_metals(a, b))
    return max(chances)


def _bell(difference: float, width: float) -> float:
    return math.exp(-((difference / width) ** 2))


def _as_cations(a: str, b: str) -> float:
    """The best over the elements' common charges. Crystal radii are 0.14 Å larger than ionic radii."""
    return max(
        (
            _bell(math.log((radius + 0.14) / (other + 0.14)), 0.32) * 0.7 ** abs(charge - other_charge)
            for charge, radius in CATION_RADII[a].items()
            for other_charge, other in CATION_RADII[b].items()
        ),
        default=0.0,
    )


def _as_anions(a: str, b: str) -> float:
    if a not in ANION_FORMERS or b not in ANION_FORMERS:
        return 0.0
    first, second = (17 if element == "H" else GROUP[element] for element in (a, b))
    return _bell(COVALENT_RADIUS[a] - COVALENT_RADIUS[b], 0.33) * 0.6 ** abs(first - second)


def _as_metals(a: str, b: str) -> float:
    if {a, b} & {*_ALWAYS_ANIONS, *_CHALCOGENS, "H"} or (GROUP[a] == 18) != (GROUP[b] == 18):
        return 0.0
    apart = abs(GROUP[a] - GROUP[b])
    valence = min(apart, abs(apart - 10) + 1.5)  # Groups ten apart, as of Mg and Zn, have one valence.
    # Pauling's values overstate the polarity of the alloys of Mo, W, Au and Pb.
    first, second = (min(ELECTRONEGATIVITY[e], 1.7 if GROUP[e] <= 7 else 2.0) for e in (a, b))
    polarity = _bell((first - second) ** 2, 0.5**2)  # It matters little at first; beyond 0.5, compounds form.
    size = _bell(math.log(METALLIC_RADIUS[a] / METALLIC_RADIUS[b]), 0.19)
    return size * polarity / (1 + (valence / 3) ** 2)


_PRIOR_WEIGHT = 10.0
"""How many observations the prior is worth."""
_SHARING_RATE, _VACANCY_RATE = 0.5, 0.1
"""In AMCSD, elements with a prior of 1 share a site in about half of the disordered phases that hold both,
and an element has vacancies in about a tenth of its phases."""


def mixed_pairs(label: Label) -> set[Pair]:
    """The pairs that share a site. `VAC` counts as an element."""
    return {pair for orbit in label.orbits for pair in combinations(orbit.species, 2)}


@dataclass(frozen=True)
class SiteSharing:
    """For each pair of elements, how many distinct labels hold both, and in how many they share a site."""

    together: Counter[Pair] = field(default_factory=Counter)
    shared: Counter[Pair] = field(default_factory=Counter)

    @classmethod
    def count(cls, labels: Iterable[Label]) -> "SiteSharing":
        sharing = cls()
        for label in labels:
            sharing.together.update(combinations(sorted([*label.elements, VACANCY]), 2))
            sharing.shared.update(mixed_pairs(label))
        return sharing

    def __add__(self, other: "SiteSharing") -> "SiteSharing":
        return SiteSharing(self.together + other.together, self.shared + other.shared)

    def __sub__(self, other: "SiteSharing") -> "SiteSharing":
        return SiteSharing(self.together - other.together, self.shared - other.shared)

    def to_json(self) -> str:
        rows = [(*pair, count, self.shared[pair]) for pair, count in sorted(self.together.items())]
        return json.dumps(rows, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "SiteSharing":
        rows = json.loads(text)
        return cls(
            Counter({(a, b): n for a, b, n, _ in rows}), Counter({(a, b): k for a, b, _, k in rows if k})
        )

    def chance(self, pair: Pair, among: Collection[str] = ()) -> float:
        """The share of labels with both in which they share a site. With few, the prior sets it."""
        expected = _VACANCY_RATE if VACANCY in pair else _SHARING_RATE * prior(*pair, among)
        return (self.shared[pair] + _PRIOR_WEIGHT * expected) / (self.together[pair] + _PRIOR_WEIGHT)
