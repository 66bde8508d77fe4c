"""Which site of a child may lie on which of a parent, and the cell multiples that their numbers allow."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crystalkin.labels.primitive import Filling, Kinds, PrimitiveCell, SiteKind

_MOST_CELLS = 10**9


class SiteRule(NamedTuple):
    allows: Callable[[SiteKind, SiteKind], bool]
    """Takes the child's site, then the parent's."""
    placed: Filling
    """The child's sites with at least this filling need a site of the parent."""
    filled: Filling
    """The parent's sites with at least this filling need one of the child's, in every cell."""
    vacancies: bool = False
    """Those may be left empty after all, within the settings' limits."""
    subgroup: bool = True
    """Each of the child's operations must be one of the parent's."""


def _within(inner: SiteKind, outer: SiteKind) -> bool:
    return not inner.major & ~outer.held


DESCENT = SiteRule(_within, Filling.UP_TO_HALF, Filling.FULL, vacancies=True)
"""Each atom goes to a site that holds its element."""
OVERLAY = SiteRule(
    lambda a, b: _within(a, b) or _within(b, a),
    Filling.OVER_HALF,
    Filling.OVER_HALF,
    vacancies=True,
    subgroup=False,
)
"""The frameworks coincide, whichever has more symmetry or more disorder. One may be a filled variant."""
SAME_SPECIES = SiteRule(
    lambda a, b: a.held == b.held and (a.filling == Filling.FULL) == (b.filling == Filling.FULL),
    Filling.TRACE,
    Filling.TRACE,
)
"""Site for site, with what the label says of each."""
SAME_ELEMENTS = SiteRule(lambda a, b: a.held == b.held, Filling.TRACE, Filling.TRACE)
"""Site for site, vacancies aside."""
ANY_ELEMENTS = SiteRule(lambda a, b: True, Filling.TRACE, Filling.TRACE)
"""Site for site, whatever is on them."""


class Census(NamedTuple):
    allowed: NDArray[np.bool_]
    """By kind of the child's site, then of the parent's."""
    least: int
    most: float
    """The bounds on the cell multiple."""


def census_of(child: PrimitiveCell, parent: PrimitiveCell, rule: SiteRule) -> Census:
    return _census(rule, child.kinds, parent.kinds, child.settings.max_vacancies if rule.vacancies else 0)


@lru_cache(maxsize=65536)
def _census(rule: SiteRule, child: Kinds, parent: Kinds, vacancies: float) -> Census:
    """Counts whether each kind of site has enough partners (Hall's condition, for single kinds and for all).

    `vacancies` is the share of the parent's sites that may stay empty. Partly filled sites of the child may
    share one of the parent.
    """
    allowed = [[rule.allows(ours, theirs) for theirs, _ in parent] for ours, _ in child]
    least, most = 1.0, float(_MOST_CELLS)
    for row, (kind, count) in zip(allowed, child, strict=True):
        if kind.filling >= rule.placed:
            room = sum(n for fits, (_, n) in zip(row, parent, strict=True) if fits)
            most = most if room else 0
            least = max(least, count / room) if room and kind.filling == Filling.FULL else least
    for column, (kind, count) in enumerate(parent):
        if kind.filling >= rule.filled:
            supply = sum(n for row, (_, n) in zip(allowed, child, strict=True) if row[column])
            most = most if vacancies and supply else min(most, supply / count)
    least = max(
        least, sum(n for kind, n in child if kind.filling == Filling.FULL) / sum(n for _, n in parent)
    )
    if needed := sum(n for kind, n in parent if kind.filling >= rule.filled):
        most = min(most, sum(n for _, n in child) / (needed * (1 - vacancies)))
    return Census(np.array(allowed), math.ceil(least - 1e-9), most + 1e-9)
