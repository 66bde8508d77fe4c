"""Predict which of a structure's inferred parents is most likely to form.

The score is a product of three factors, each between 0 and 1:

- how readily the pairs that it mixes share a site in experimental structures (their geometric mean);
- `exp(-(shift / 1 Å)²)`, since a parent far from the atoms is less credible;
- `log(index) / log(largest index)`, since a parent that stands for more orderings gains more entropy.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from statistics import geometric_mean
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import VACANCY, Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at

Pair = tuple[str, str]

_PRIOR_WEIGHT = 3.0
"""How many observations the likeness of two elements is worth."""
_LEAST_CHANCE = 0.05
"""Below this a pair is chemical nonsense, such as Cu mixed with S, and its parent is not offered."""
_LEAST_SCORE = 0.02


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

    def to_json(self) -> str:
        rows = [(*pair, count, self.shared[pair]) for pair, count in sorted(self.together.items())]
        return json.dumps(rows, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "SiteSharing":
        rows = json.loads(text)
        return cls(
            Counter({(a, b): n for a, b, n, _ in rows}), Counter({(a, b): k for a, b, _, k in rows if k})
        )

    @cached_property
    def _partners(self) -> dict[str, dict[str, float]]:
        """For each element a unit vector: how readily it shares with each other one."""
        rates: dict[str, dict[str, float]] = defaultdict(dict)
        for (a, b), count in self.shared.items():
            if VACANCY not in (a, b):
                rates[a][b] = rates[b][a] = count / (self.together[a, b] + _PRIOR_WEIGHT)
        for element, partners in rates.items():
            partners[element] = max(partners.values())
            length = math.hypot(*partners.values())
            rates[element] = {partner: rate / length for partner, rate in partners.items()}
        return dict(rates)

    def chance(self, pair: Pair) -> float:
        """The share of labels with both in which they share a site. Where few hold both, it leans on how
        alike the two elements' other partners are."""
        first, second = (self._partners.get(element, {}) for element in pair)
        likeness = sum(rate * second.get(partner, 0) for partner, rate in first.items())
        return (self.shared[pair] + _PRIOR_WEIGHT * likeness) / (self.together[pair] + _PRIOR_WEIGHT)


class Prediction(NamedTuple):
    label: Label
    probability: float
    """A score for ranking. It is not calibrated against syntheses."""
    reason: str


def likely_parent(
    labelled: Labelled, sharing: SiteSharing, settings: Settings, exclude: Collection[Label] = ()
) -> Prediction | None:
    """The best of the parents that mix something new and that are not in `exclude`."""
    known = mixed_pairs(labelled.label)
    largest = max((parent.subgroup_index or 1 for parent in labelled.parents if parent.ancestor), default=1)
    candidates = []
    for position, index, pairs in _leanest(labelled):
        label = labelled.parents[position].label
        chances = {pair: sharing.chance(pair) for pair in sorted(pairs - known)}
        if chances and label not in exclude:
            weakest = min(chances, key=chances.__getitem__)
            if chances[weakest] >= _LEAST_CHANCE or VACANCY in weakest:
                chance = geometric_mean(max(each, 1e-9) for each in chances.values())
                candidates.append((-chance * math.log(index, largest), position, weakest))
    specimen, best, least = labelled, None, _LEAST_SCORE
    for bound, position, pair in sorted(candidates):
        if -bound <= least:
            break
        ancestor = ancestor_at(specimen, position)
        score = -bound * math.exp(-(ancestor.mapping.shift**2)) if ancestor else 0
        if ancestor and score > least + 1e-6:
            least, best = (
                score,
                Prediction(
                    ancestor.parent.label, round(score, 3), _reason(sharing, pair, ancestor.mapping.shift)
                ),
            )
    return best


def _leanest(labelled: Labelled) -> Iterator[tuple[int, int, set[Pair]]]:
    """The position, index and mixed pairs of each parent that gains symmetry with no needless mixing."""
    gains = [
        (sum(len(orbit.species) * orbit.repeats for orbit in parent.label.orbits), position, index)
        for position, parent in enumerate(labelled.parents)
        if parent.ancestor and (index := parent.subgroup_index or 1) > 1
    ]
    kept: dict[tuple[int, int], list[set[Pair]]] = defaultdict(list)
    for _, position, index in sorted(gains):
        label = labelled.parents[position].label
        pairs, alike = mixed_pairs(label), kept[label.space_group, index]
        if not any(other <= pairs for other in alike):
            alike.append(pairs)
            yield position, index, pairs


def _reason(sharing: SiteSharing, pair: Pair, shift: float) -> str:
    shared, together = sharing.shared[pair], sharing.together[pair]
    names = " and ".join(pair)
    if VACANCY in pair:
        element = pair[pair[0] == VACANCY]
        seen = f"{element} has vacancies in {shared} of the {together} experimental phases that hold it"
    elif together:
        seen = f"{names} share a site in {shared} of the {together} experimental phases that hold both"
    else:
        seen = f"no experimental phase holds both {names}, but they mix with the same other elements"
    return f"{seen}; atoms move by at most {shift:.2f} Å"
