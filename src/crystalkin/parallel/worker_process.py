"""One worker process, which any item may crash or hang at no cost to the others.

The pools of `multiprocessing` and loky fail every pending task when one process dies and cannot stop a
single task. This one is a fresh interpreter: it neither imports the user's script nor inherits the
database's threads and locks.
"""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from multiprocessing.connection import Pipe
from typing import Any

from crystalkin.crystal.errors import CrystalkinError
from crystalkin.parallel.worker_loop import Failure

LARGEST_CHUNK = 512
"""One mark an item must fit in a pipe that is read only when the chunk is over."""

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "RAYON_NUM_THREADS",
    ),
    "1",
)


class WorkerProcess:
    """Starts at once and imports `preload` while the caller goes on. For one thread at a time."""

    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._killed = False
        self._start(preload)

    def _start(self, preload: Sequence[str] = ()) -> None:
        self._connection, channel = Pipe()
        self._marks, marks = Pipe(duplex=False)
        os.set_blocking(self._marks.fileno(), False)
        descriptors = channel.fileno(), marks.fileno()
        program = (
            f"import gc, sys; gc.disable(); sys.path[:] = {[os.fspath(folder) for folder in sys.path]!a}; "
            f"from crystalkin.parallel.worker_loop import serve; serve(*{descriptors}, {list(preload)!a})"
        )
        with channel, marks:
            self._process = subprocess.Popen(
                [sys.executable, "-c", program],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # symmetry libraries leave notes there
                pass_fds=descriptors,
                env=os.environ | _ONE_THREAD,
                process_group=0,  # Ctrl-C is for the parent to handle
            )
        self._stop = weakref.finalize(self, _stop, self._process, os.getpid())

    def kill(self) -> None:
        """End the process for good. Any thread may call this."""
        self._killed = True
        self._stop()

    def run(self, function: bytes, items: Sequence[Any], seconds: float) -> list[Any]:
        """The pickled function's results, or `Failure`s, for at least the first of the items.

        An item is blamed for a crash only the second time, as the process may have been killed from outside.
        """
        failures: dict[int, Failure] = {}
        suspects: set[int | None] = set()
        while True:
            places = [place for place in range(len(items)) if place not in failures]
            reply = self._exchange(function, [items[place] for place in places], seconds) if places else []
            started = self._count_marks()
            if isinstance(reply, str):
                raise CrystalkinError(f"a worker process could not take its task: {reply}")
            if reply is not None:
                for place in sorted(failures):
                    if place <= len(reply):
                        reply.insert(place, failures[place])
                return reply
            status = self._process.wait()
            self._stop()
            if self._killed:
                raise CrystalkinError("the work was stopped")
            culprit = places[started - 1] if started else None
            if culprit is None and culprit in suspects:
                raise CrystalkinError(f"worker processes ({sys.executable}) end on starting: {_end(status)}")
            if culprit is not None and status == -signal.SIGALRM:
                failures[culprit] = Failure(f"stopped at the time limit of {seconds:g} s")
            elif culprit is not None and culprit in suspects:
                failures[culprit] = Failure(f"it crashed its worker process twice ({_end(status)})")
            suspects = (suspects - {None}) | {culprit}
            self._start()

    def _exchange(self, function: bytes, items: list[Any], seconds: float) -> list[Any] | str | None:
        """None if the process has died."""
        try:
            self._connection.send((function, items, seconds))
            return self._connection.recv()
        except (EOFError, OSError):
            return None

    def _count_marks(self) -> int:
        try:
            return len(os.read(self._marks.fileno(), LARGEST_CHUNK))
        except BlockingIOError:
            return 0


def _end(status: int) -> str:
    return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status))


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:  # not in a forked copy of the owner
        with process:
            process.kill()
