"""The workers' map on a Dask cluster.

Each Dask thread drives a worker process of our own, so a bad structure costs the cluster no worker, and
fails just as it does locally.
"""

import logging
import pickle
import threading
import time
from typing import Any

from crystalkin import __version__
from crystalkin.crystal.errors import CrystalkinError
from crystalkin.parallel.worker_process import WorkerProcess

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 120
"""How long a cluster may have no worker, as while a batch system replaces one."""
_POLL_SECONDS = 2
_SUBMISSIONS = 3
"""The scheduler moves a chunk from a lost worker a few times, then gives it up. We then submit it anew."""

_thread = threading.local()


def run_chunk(version: str, function: bytes, chunk: bytes, seconds: float) -> bytes:
    """Runs on a Dask worker. Items travel as bytes, which Dask does not search for its own objects."""
    if version != __version__:
        raise CrystalkinError(f"a Dask worker has crystalkin {__version__}; install {version} there")
    if not hasattr(_thread, "process"):
        _thread.process = WorkerProcess()
    items = pickle.loads(chunk)
    results: list[Any] = []
    while len(results) < len(items):
        results += _thread.process.run(function, items[len(results) :], seconds)
    return pickle.dumps(results)


class ClusterPool:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise CrystalkinError("a scheduler needs Dask: install crystalkin's `dask` extra") from None
        # Dask logs a traceback for each fault that we report in one line.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self.address = address
        try:
            self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CrystalkinError(f"cannot reach the Dask scheduler at {address}: {error}") from error
        self._threads = 0
        self._counted = -float("inf")
        self._last_worker_seen = time.monotonic()

    def size(self) -> int:
        """Workers come and go, so they are counted again now and then."""
        if time.monotonic() - self._counted > _POLL_SECONDS:
            try:
                self._threads = sum(self.client.nthreads().values())
            except (OSError, AttributeError) as error:  # a client that has given up has no `scheduler`
                raise self.lost() from error
            self._counted = time.monotonic()
        return max(self._threads, 1)

    def check_for_workers(self, waiting_since: float) -> None:
        self.size()
        if self._threads:
            self._last_worker_seen = time.monotonic()
        elif time.monotonic() - max(waiting_since, self._last_worker_seen) > NO_WORKER_SECONDS:
            raise CrystalkinError(
                f"the Dask scheduler at {self.address} has had no worker for {NO_WORKER_SECONDS} s"
            )

    def lost(self) -> CrystalkinError:
        return CrystalkinError(f"lost the Dask scheduler at {self.address}")

    def submit(self, function: bytes, items: list[Any], seconds: float) -> "_ClusterTask":
        return _ClusterTask(self, (__version__, function, pickle.dumps(items), seconds))

    def close(self) -> None:
        self.client.close()


class _ClusterTask:
    def __init__(self, pool: ClusterPool, arguments: tuple[str, bytes, bytes, float]) -> None:
        self._pool = pool
        self._arguments = arguments
        self._submissions = 0
        self._submit()

    def _submit(self) -> None:
        if self._pool.client.status != "running":
            raise self._pool.lost()
        self._future = self._pool.client.submit(run_chunk, *self._arguments, pure=False)
        self._submissions += 1

    def done(self) -> bool:
        return self._future.done()

    def results(self) -> list[Any]:
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        waiting_since = time.monotonic()
        while True:
            try:
                return pickle.loads(self._future.result(timeout=_POLL_SECONDS))
            except TimeoutError:
                self._pool.check_for_workers(waiting_since)
            except (KilledWorker, CancelledError) as error:
                if self._submissions == _SUBMISSIONS:
                    raise CrystalkinError(
                        f"the Dask cluster at {self._pool.address} keeps losing its workers; "
                        "see their logs, and check that crystalkin is installed there"
                    ) from error
                self._submit()
            except OSError as error:
                raise self._pool.lost() from error
            except CrystalkinError:
                raise
            except Exception as error:
                cause = " ".join(str(error).split())
                raise CrystalkinError(
                    f"the Dask cluster at {self._pool.address} could not run a task ({cause}); "
                    "install crystalkin on its scheduler and workers"
                ) from error

    def cancel(self) -> None:
        self._future.release()
