"""Predict which of a structure's inferred parents is most likely to form.

The score is a product of three factors, each between 0 and 1:

- how readily the pairs that it mixes share a site in experimental structures (their geometric mean);
- `exp(-(shift / 1 Å)²)`, since a parent far from the atoms is less credible;
- `log(index) / log(largest index)`, since a parent that stands for more orderings gains more entropy.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from statistics import geometric_mean
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import VACANCY, Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at
from crystalkin.lineage.mixing import Pair, SiteSharing, mixed_pairs

_LEAST_CHANCE = 0.05
"""Below this a pair is chemical nonsense, such as Cu mixed with S, and its parent is not offered."""
_LEAST_SCORE = 0.02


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
        chances = {pair: sharing.chance(pair, labelled.crystal.elements) for pair in sorted(pairs - known)}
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
        seen = f"no experimental phase holds both {names}, but they are chemically alike"
    return f"{seen}; atoms move by at most {shift:.2f} Å"
