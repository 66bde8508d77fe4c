"""Label the records of a source, and settle which of them has each id."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from crystalkin.crystal.settings import Settings
from crystalkin.ingest.digests import digest_of
from crystalkin.ingest.journal import Journal
from crystalkin.ingest.nodes import IndexEntry, Prepared, prepare, refuse, storable
from crystalkin.ingest.progress import Done, Progress
from crystalkin.parallel.workers import Workers
from crystalkin.readers import Record
from crystalkin.schema.rows import LabelRow


class _Claim(NamedTuple):
    """A structure's claim to its id. The first in the source wins."""

    position: int
    source: str
    place: str
    index_entry: IndexEntry


class Intake:
    """Labels the records that are neither stored nor in the journal, and gives each id to one of them."""

    def __init__(
        self,
        journal: Journal,
        stored: Iterable[IndexEntry],
        progress: Progress,
        total: Callable[[], int | None],
    ) -> None:
        self._total = total
        self._journal = journal
        self._stored = {index_entry.digest: index_entry for index_entry in stored}
        self._progress = progress
        self._done = 0
        self._claims: dict[str, _Claim] = {}
        self.refused: dict[int, LabelRow] = {}
        self.repeats = 0

    def label(
        self, records: Iterable[Record], workers: Workers, dataset: str, settings: Settings
    ) -> dict[str, IndexEntry]:
        """Gives the structure that has each id."""
        waiting: deque[tuple[int, str, str]] = deque()

        def unlabelled() -> Iterator[tuple[Record, str]]:
            for position, record in enumerate(records):
                digest = digest_of(record)
                if index_entry := self._stored.get(digest) or self._journal.find(digest):
                    self._claim(_Claim(position, record.source, record.place, index_entry))
                    self._advance()
                else:
                    waiting.append((position, record.source, record.place))
                    yield record, digest

        for result in workers.map(partial(prepare, dataset=dataset, settings=settings), unlabelled(), refuse):
            position, source, place = waiting.popleft()
            if isinstance(result, Prepared):
                self._journal.add(result)
                self._claim(_Claim(position, source, place, result.index_entry))
            else:
                self.refused[position] = result
            self._advance()
        self._journal.save()
        claims, self._claims = self._claims, {}
        return {id: claim.index_entry for id, claim in claims.items()}

    def _claim(self, claim: _Claim) -> None:
        id = claim.index_entry.id
        rival = self._claims.setdefault(id, claim)
        if rival is claim:
            return
        self._claims[id], loser = sorted((rival, claim), key=lambda each: each.position)
        if rival.index_entry.digest == claim.index_entry.digest:
            self.repeats += 1
            return
        error = (
            f"{loser.place}: its id {id!r} is already that of {self._claims[id].place}; "
            "give it another id, or ingest it into another dataset"
        )
        self.refused[loser.position] = LabelRow(id=id, source=storable(loser.source), error=storable(error))

    def _advance(self) -> None:
        self._done += 1
        self._progress("labelling", Done(self._done, self._total()))
