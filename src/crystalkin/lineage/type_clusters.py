"""Sort the frameworks of one Wyckoff set into structure types.

This is leader clustering (Hartigan, Clustering Algorithms, 1975, chapter 3). The frameworks come in an order
that their content fixes. Each joins the closest earlier leader that it is isotypic with, or else leads a type
of its own. Unlike single linkage, which joins the entries of a phase, it never chains two geometries
through the compounds between them, and a new member need only be mapped onto the leaders.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from crystalkin.lineage import mapping
from crystalkin.lineage.frameworks import Framework
from crystalkin.lineage.type_mappings import fitting, type_limits


class Membership(NamedTuple):
    leader: str
    onto_leader: mapping.Mapping | None = None
    """Where it had to be worked out."""


def find_leaders(
    order: Sequence[str],
    framework: Callable[[str], Framework],
    earlier: Mapping[str, str],
    begun: Mapping[str, str] | None = None,
) -> Iterator[tuple[str, Membership]]:
    """In their order. `earlier` gives each member's leader before others came or went. It saves work and
    changes nothing: a member whose leader remains is compared only with leaders that are new.

    `begun` has the leaders of the first members, from a call that was not followed to its end.
    """
    leaders: dict[str, bool] = {}  # Whether each is new.
    for key in order:
        before = earlier.get(key)
        if begun and key in begun:
            leaders |= {key: before != key} if begun[key] == key else {}
            yield key, Membership(begun[key])
            continue
        settled = before == key or before in leaders
        rivals = [each for each, new in leaders.items() if new or not settled or each == before]
        if before and rivals == [before] and not leaders[before]:
            yield key, Membership(before)
            continue
        fits = []
        if rivals:
            cell = framework(key)
            fits = fitting(cell, ((each, framework(each)) for each in rivals), type_limits(cell.settings))
        yield key, Membership(*fits[0]) if fits else Membership(key)
        if not fits:
            leaders[key] = before != key
