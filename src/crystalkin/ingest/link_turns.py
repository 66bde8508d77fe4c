"""Give chemical systems to the workers. One that takes long is linked in turns, on all of them at once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.linking import Mapped, Members, link
from crystalkin.ingest.nodes import Tables
from crystalkin.ingest.progress import Progress
from crystalkin.lineage.known_mappings import Turn
from crystalkin.parallel.workers import Workers

TURN_SECONDS = 30.0
"""After this much mapping a worker reports back. Each turn first goes over what is known, which takes up to a
few seconds."""
LINK_SECONDS = 3600.0
"""For one turn."""

_PART = 100
"""The fewest members, or new answers in the last turns, for which one more worker takes part."""


def link_systems(
    systems: Sequence[Members],
    workers: Workers,
    settings: Settings,
    give_up: Callable[[Members, str], Tables],
    progress: Progress,
) -> Iterator[tuple[Members, Tables]]:
    """Each system with its phase layer, or with what `give_up` makes of the cause of its failure."""

    def take(turns: list[tuple[Members, Turn]], chunk: int) -> Iterator[Tables | Mapped | str]:
        work = partial(link, settings=settings)
        return workers.map(work, turns, lambda _, cause: cause, seconds=LINK_SECONDS, chunk=chunk)

    def in_turns(members: Members) -> Tables:
        parts = most = min(members.size // _PART + 1, workers.jobs)
        done = 0
        while True:
            progress(f"mapping {members.system}", done)
            results = list(take([(members, Turn(part, parts, TURN_SECONDS)) for part in range(parts)], 1))
            if tables := next((each for each in results if isinstance(each, dict)), None):
                return tables
            if parts == 1 and isinstance(results[0], str):
                return give_up(members, results[0])
            mapped = [each for each in results if isinstance(each, Mapped)]
            members = members._replace(mapped=(*members.mapped, *(each.packed for each in mapped)))
            done += (new := sum(each.answers for each in mapped))
            # A part may have failed on a pair that only a guess led to. One worker alone makes no guess.
            parts = min(new // _PART + 1, most) if len(mapped) == parts else 1

    crowded = [each for each in systems if each.new >= 2 * _PART]
    others = [each for each in systems if each.new < 2 * _PART]
    turns = [(each, Turn(seconds=TURN_SECONDS)) for each in others]
    for members, result in zip(others, take(turns, 16), strict=True):
        if isinstance(result, Mapped):
            crowded.append(members._replace(mapped=(*members.mapped, result.packed)))
        else:
            yield members, give_up(members, result) if isinstance(result, str) else result
    yield from ((members, in_turns(members)) for members in crowded)
