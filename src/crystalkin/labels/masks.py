"""Masks: groups of elements that a symmetry search cannot tell apart."""

from collections.abc import Iterable

Masks = tuple[int, ...]
"""Disjoint groups of elements, each taken as one species. A group is a set of bits, one for each column of
the occupancies; groups of one are left out, and the rest are sorted. So `()` is the empty mask."""


def members(mask: int) -> list[int]:
    return [element for element in range(mask.bit_length()) if mask >> element & 1]


def join(groups: Iterable[int]) -> Masks:
    """The finest masks that hold each of these groups within one."""
    joined: list[int] = []
    for group in set(groups):
        if group & (group - 1):
            for other in [other for other in joined if other & group]:
                joined.remove(other)
                group |= other
            joined.append(group)
    return tuple(sorted(joined))


def meet(first: Masks, second: Masks) -> Masks:
    """The masks that merge only what both merge."""
    return tuple(sorted([both for a in first for b in second if (both := a & b) & (both - 1)]))
