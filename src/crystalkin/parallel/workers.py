"""An ordered, streaming map over local processes or a Dask cluster."""

import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, Protocol, Self, TypeVar

from crystalkin.crystal.errors import CrystalkinError, StructureError
from crystalkin.parallel.worker_loop import Failure
from crystalkin.parallel.worker_process import LARGEST_CHUNK, WorkerProcess

T = TypeVar("T")
R = TypeVar("R")

TIME_LIMIT = 60.0
"""Seconds for one item."""

_CHUNKS_AHEAD = 4
"""For each process. This bounds memory, and keeps the others busy while one chunk is slow."""

_WARM_ITEMS = 256
_WARM_CHUNK = 8
"""Workers that have had this many items are likely to get more, as in a training loop. Another process is
then worth its start, so each map begins with small chunks, and even a small batch spreads over the cores."""

_spare: list[WorkerProcess] = []
os.register_at_fork(after_in_child=_spare.clear)


def start_early(*preload: str) -> None:
    """Start a process for the next local map, so that its imports overlap with the caller's."""
    if not _spare:
        _spare.append(WorkerProcess(preload))


class Task(Protocol):
    """A chunk that is under way."""

    def done(self) -> bool: ...
    def results(self) -> list[Any]: ...
    def cancel(self) -> None: ...


class Pool(Protocol):
    def size(self) -> int: ...
    def submit(self, function: bytes, items: list[Any], seconds: float) -> Task: ...
    def close(self) -> None: ...


class Workers:
    """Starts processes as the work needs them, up to `jobs`, and keeps them until closed.

    Work never runs in the caller's process, even with one job, so no item can hang or crash it.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise CrystalkinError(f"jobs must be at least 1, not {jobs}")
        self.jobs = jobs or _usable_cores()
        self.scheduler = scheduler
        self._pools: dict[int, Pool] = {}  # by process id: a forked copy must not share its parent's pipes
        self._lock = threading.Lock()
        self._items = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if pool := self._pools.pop(os.getpid(), None):
            pool.close()

    def free_memory(self) -> None:
        """End the local processes that are idle. Each keeps as much memory as its largest item needed."""
        if isinstance(pool := self._pools.get(os.getpid()), _LocalPool):
            pool.end_idle()

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        on_failure: Callable[[T, str], R],
        *,
        seconds: float = TIME_LIMIT,
        chunk: int = 32,
    ) -> Iterator[R]:
        """`function(item)` for each item in order, reading only a little ahead of the caller.

        An item that raises, crashes its process or takes over `seconds` gives `on_failure(item, cause)`.
        `function` must be importable. Up to `chunk` items travel together.
        """
        pickled = pickle.dumps(function)
        source = iter(items)
        pending: deque[tuple[list[T], Task]] = deque()

        def oldest() -> Iterator[R]:
            batch, task = pending[0]
            for item, result in zip(batch, task.results(), strict=True):
                yield on_failure(item, result.cause) if isinstance(result, Failure) else result
            pending.popleft()

        small = [min(chunk, _WARM_CHUNK)] * self.jobs * 2 if self._items >= _WARM_ITEMS else []
        sizes = chain(small, repeat(min(chunk, LARGEST_CHUNK)))
        try:
            while batch := list(islice(source, next(sizes))):
                self._items += len(batch)
                pool = self._pool()
                pending.append((batch, pool.submit(pickled, batch, seconds)))
                while pending and (len(pending) >= _CHUNKS_AHEAD * pool.size() or pending[0][1].done()):
                    yield from oldest()
            while pending:
                yield from oldest()
        finally:
            for _, task in pending:
                task.cancel()

    def call(self, function: Callable[[T], R], item: T, place: str) -> R:
        """`function(item)` in a worker, raising what it raises. `place` names the item if it crashes."""
        caught = partial(_result_or_error, function)
        (result,) = self.map(caught, [item], lambda _, cause: StructureError(f"{place}: {cause}"))
        if isinstance(result, CrystalkinError):
            raise result
        return result

    def _pool(self) -> Pool:
        with self._lock:
            if os.getpid() not in self._pools:
                self._pools[os.getpid()] = self._open_pool()
            return self._pools[os.getpid()]

    def _open_pool(self) -> Pool:
        if self.scheduler is None:
            return _LocalPool(self.jobs)
        from crystalkin.parallel.cluster import ClusterPool

        return ClusterPool(self.scheduler)


def _result_or_error(function: Callable[[T], R], item: T) -> R | CrystalkinError:
    try:
        return function(item)
    except CrystalkinError as error:
        return error


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _LocalPool:
    """Each busy process has a thread that waits for it."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self.threads = ThreadPoolExecutor(jobs, thread_name_prefix="crystalkin")
        self._processes: list[WorkerProcess] = []
        self._idle: list[WorkerProcess] = []
        self._lock = threading.Lock()
        self._closed = False

    def size(self) -> int:
        return self._jobs

    def submit(self, function: bytes, items: list[Any], seconds: float) -> Task:
        return _LocalTask(self, function, items, seconds, threading.Event())

    def run(self, function: bytes, items: list[Any], seconds: float) -> list[Any]:
        with self._lock:
            if self._closed:
                raise CrystalkinError("the work was stopped")
            if not self._idle:
                self._processes.append(_spare.pop() if _spare else WorkerProcess())
                self._idle.append(self._processes[-1])
            process = self._idle.pop()
        try:
            return process.run(function, items, seconds)
        finally:
            self._idle.append(process)

    def end_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._processes.remove(process := self._idle.pop())
                process.kill()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for process in self._processes:
            process.kill()
        self.threads.shutdown(cancel_futures=True)


class _LocalTask:
    """What a process hands back unfinished goes on as two new tasks."""

    def __init__(
        self, pool: _LocalPool, function: bytes, items: list[Any], seconds: float, cancelled: threading.Event
    ) -> None:
        self._cancelled = cancelled

        def run() -> tuple[list[Any], list[_LocalTask]]:
            if cancelled.is_set():
                return [], []
            results = pool.run(function, items, seconds)
            middle = (len(results) + len(items) + 1) // 2
            halves = items[len(results) : middle], items[middle:]
            return results, [_LocalTask(pool, function, half, seconds, cancelled) for half in halves if half]

        self._future: Future[tuple[list[Any], list[_LocalTask]]] = pool.threads.submit(run)

    def done(self) -> bool:
        return self._future.done() and all(task.done() for task in self._future.result()[1])

    def results(self) -> list[Any]:
        results, rest = self._future.result()
        return results + [result for task in rest for result in task.results()]

    def cancel(self) -> None:
        self._cancelled.set()
