"""One number for each sample of a generative model, for reinforcement learning."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, get_args

from crystalkin.crystal.errors import CrystalkinError, QueryError
from crystalkin.queries.duplicate_search import DuplicateSearch
from crystalkin.queries.matching import Matcher
from crystalkin.readers import ReadOptions, Record, scan
from crystalkin.readers.records import refused
from crystalkin.readers.sources import is_remote, named_kind
from crystalkin.schema.rows import Verdict

DEFAULT_VALUES: dict[Verdict, float] = {
    "new_family": 1.0,
    "unexplored": 0.5,
    "substitution_of_known": 0.25,
    "relative_of_known": 0.25,
}


class Reward:
    """Call it with each batch. `KnowledgeBase.reward` makes one.

    A sample earns the value of its verdict. It earns 0 if it is broken or implausible, if the training set
    has a duplicate of it, or if it is a duplicate of an earlier sample, of this batch or of any before.
    """

    def __init__(self, matcher: Matcher, values: Mapping[str, float] | None, options: ReadOptions) -> None:
        verdicts = [each for each in get_args(Verdict) if each != "implausible"]
        if unknown := set(values or ()).difference(verdicts):
            raise QueryError(f"no value can be given to {min(unknown)!r}, only to {', '.join(verdicts)}")
        self._values = {str(k): float(v) for k, v in (DEFAULT_VALUES if values is None else values).items()}
        self._matcher, self._options, self._lock = matcher, options, threading.Lock()
        self._seen = DuplicateSearch(matcher.workers, matcher.settings, matcher.progress)

    def __call__(self, batch: Any) -> list[float]:
        """A list or an iterator gives one number for each of its items. Any other source is read as usual."""
        matcher = self._matcher
        queries = matcher.label(self._records(batch), parents=False)
        outcomes = list(matcher.outcomes(queries, listed=False, scored=False))
        rewards, places = [0.0] * len(outcomes), {}
        with self._lock:
            for place, outcome in enumerate(outcomes):
                if outcome.verdict and outcome.query.sample and not outcome.query.flaw:
                    places[self._seen.add(outcome.query.sample)] = place
                    rewards[place] = 0.0 if outcome.in_training else self._values.get(outcome.verdict, 0.0)
            repeated = [repeat.number for repeat in self._seen.repeats()]
            self._seen.forget(repeated)  # A model that repeats itself makes no later call slower.
        for number in repeated:
            rewards[places[number]] = 0.0
        return rewards

    def reset(self) -> None:
        """Forget every sample."""
        with self._lock:
            self._seen.close()
            self._seen = DuplicateSearch(
                self._matcher.workers, self._matcher.settings, self._matcher.progress
            )

    def _records(self, batch: Any) -> Iterable[Record]:
        if isinstance(batch, list | tuple | Iterator):
            return map(self._only, batch)
        return scan(batch, self._options)

    def _only(self, sample: Any) -> Record:
        """A model's text is never taken for the name of a service or of a folder."""
        try:
            is_folder = isinstance(sample, str) and os.path.isdir(os.path.expanduser(sample))  # noqa: PTH111, PTH112
            if is_folder or is_remote(sample) or named_kind(sample):
                return refused("is no structure")
            return scan([sample], self._options).only()
        except CrystalkinError as error:
            return refused(str(error))
