"""Predict which of a structure's inferred parents is most likely to form.

Each parent gets odds against the structure staying as it is, as a product of four factors:

- chemistry: for each element that joins others on a site, how often they share one in the references;
- parsimony: crystals have few kinds of site (Pauling's fifth rule), so a parent gains by each that it saves;
- geometry: a parent loses by the distance that atoms must move to reach it;
- precedent: a parent gains if its structure type is disordered on the same orbits in other chemistries.
"""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.labels.label import VACANCY, Label
from crystalkin.labels.labelled import Labelled
from crystalkin.lineage.ancestors import ancestor_at
from crystalkin.lineage.mixing import Pair, SiteSharing, may_mix, mixed_pairs


class Prediction(NamedTuple):
    label: Label
    probability: float
    """A score for ranking. It is not calibrated against syntheses."""
    reason: str


class Precedent(NamedTuple):
    """What the experimental references show of a parent's structure type, in other chemical systems."""

    type_name: str
    disordered: int
    """The systems in which it is disordered on the orbits on which the parent is."""
    systems: int


class _Candidate(NamedTuple):
    odds: float
    position: int
    chemistry: dict[Pair, float]
    """The factor of each pair that it rests on."""


def likely_parent(
    labelled: Labelled,
    sharing: SiteSharing,
    settings: Settings,
    exclude: Collection[Label] = (),
    precedent: Callable[[int], Precedent | None] | None = None,
) -> Prediction | None:
    """The best of the parents that mix something new and that are not in `exclude`.

    `precedent` takes a parent's position. It is asked only of those that it could make the best.
    """
    candidates, unmixed = [], 1.0
    for position, parent in enumerate(labelled.parents):
        chemistry = None if parent.label in exclude else _chemistry(labelled, parent.label, sharing, settings)
        if chemistry is None or not parent.ancestor:
            continue
        parsimony = (_constituents(labelled.label) / _constituents(parent.label)) ** settings.parsimony
        odds = math.prod(chemistry.values()) * parsimony * math.exp(-parent.shift / settings.shift_scale)
        if not chemistry:  # Symmetry that is gained without mixing is no argument for mixing.
            unmixed = max(unmixed, odds)
        else:
            odds *= settings.same_group_odds if parent.subgroup_index == 1 else 1
            candidates.append(_Candidate(odds, position, chemistry))
    precedents = {}
    least = (
        max([settings.least_prediction * unmixed, *(each.odds for each in candidates)])
        / settings.precedent_odds
    )
    for number, each in enumerate(candidates):
        if precedent and each.odds >= least and (seen := precedent(each.position)) and seen.disordered:
            precedents[each.position] = seen
            candidates[number] = each._replace(odds=each.odds * settings.precedent_odds)
    total = unmixed + sum(candidate.odds for candidate in candidates)
    for odds, position, chemistry in sorted(candidates, key=lambda each: -round(math.log(each.odds), 6)):
        # Against a child of low symmetry any parent has high odds, so doubtful chemistry caps the score.
        weakest = min(chemistry, key=chemistry.__getitem__)
        cap = min(1.0, chemistry[weakest])
        credible = odds / (unmixed + odds) * cap >= settings.least_prediction
        if credible and (ancestor := ancestor_at(labelled, position)):
            reason = f"{_evidence(sharing, weakest)}; atoms move by at most {ancestor.mapping.shift:.2f} Å"
            if seen := precedents.get(position):
                reason += (
                    f"; the {seen.type_name} type is disordered on these sites in {seen.disordered} "
                    f"of the {seen.systems} other systems that have it"
                )
            return Prediction(ancestor.parent.label, max(round(odds / total * cap, 3), 0.001), reason)
    return None


def _constituents(label: Label) -> int:
    """The number of orbits, each counted once for every element on it."""
    return sum((len(orbit.species) - (VACANCY in orbit.species)) * orbit.repeats for orbit in label.orbits)


def _chemistry(
    child: Labelled, parent: Label, sharing: SiteSharing, settings: Settings
) -> dict[Pair, float] | None:
    """The pairs through which the parent's new mixing is best explained, each with its odds.

    Three elements on one site need only two such pairs: this is a maximum spanning forest. It is empty if
    the parent mixes nothing new, and None if it mixes anything untenable.
    """
    known, own = mixed_pairs(child.label), {orbit.species for orbit in child.label.orbits}
    shared = {orbit.species for orbit in parent.orbits if len(orbit.species) > 1} - own
    if not all(may_mix(species, child.crystal, settings) for species in shared):
        return None
    chances = {
        pair: sharing.chance(pair, child.crystal.elements) for pair in sorted(mixed_pairs(parent) - known)
    }
    groups = {name: {name} for name in (*child.crystal.elements, VACANCY)}
    factors = {}
    for pair in [*known, *sorted(chances, key=lambda pair: (VACANCY in pair, -chances[pair]))]:
        first, second = groups[pair[0]], groups[pair[1]]
        if first is not second:
            groups.update(dict.fromkeys(joined := first | second, joined))
            if pair in chances:
                factors[pair] = max(chances[pair], 1e-4) / settings.even_chances[VACANCY in pair]
    return factors


def _evidence(sharing: SiteSharing, pair: Pair) -> str:
    shared, together = sharing.shared[pair], sharing.together[pair]
    phases = f"{shared} of the {together} experimental phases in your references"
    if VACANCY in pair:
        element = pair[pair[0] == VACANCY]
        if not together:
            return f"{element} would have vacancies, and is not in your experimental references"
        return f"{element} has vacancies in {phases} that hold it"
    names = " and ".join(pair)
    if shared:
        return f"{names} share a site in {phases} that hold both"
    alike = f"{names} are near enough in size and chemistry to share a site"
    if together:
        return f"{alike}, though they do in {phases} that hold both"
    return f"{alike}; no experimental phase in your references holds both"
