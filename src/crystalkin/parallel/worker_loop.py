"""What runs inside a worker process. `worker_process.py` is the other end."""

import fcntl
import functools
import gc
import importlib
import os
import pickle
import resource
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from crystalkin.crystal.errors import CrystalkinError

HAND_BACK_SECONDS = 0.5
"""After this long a worker hands back the rest of its chunk, so that slow items spread over all cores."""


@dataclass(frozen=True)
class Failure:
    """Stands in the results for an item that gave none."""

    cause: str


def serve(channel: int, marks: int, preload: list[str]) -> None:
    """Answer each chunk with a list of results, or with text that says why none can be given.

    A byte goes to `marks` before each item, so the parent can tell which one ended this process.
    """
    _arm_signals()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for module in preload:
        importlib.import_module(module)
    gc.freeze()
    gc.set_threshold(100_000)  # The work makes few cycles, and each collection walks all that is cached.
    gc.enable()  # It is off during the imports, which leave no garbage to find.
    # A function may carry a cache, so it outlives its chunk.
    load_function = functools.lru_cache(maxsize=4)(pickle.loads)
    connection = Connection(channel)
    while True:
        request = connection.recv_bytes()
        try:
            function, items, seconds = pickle.loads(request)
            connection.send(_run(load_function(function), items, seconds, marks))
        except Exception as error:
            connection.send(_describe(error))


def _arm_signals() -> None:
    """Let the kernel end this process. No Python handler would run while native code is stuck.

    SIGALRM is the time limit. SIGIO arrives when standard input closes, that is when the parent is gone.
    Where SIGIO is not fatal (macOS), the next mark or the time limit ends the process.
    """
    for number in (signal.SIGALRM, signal.SIGIO):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _run(function: Callable[[Any], Any], items: list[Any], seconds: float, marks: int) -> list[Any]:
    results = []
    hand_back = time.monotonic() + HAND_BACK_SECONDS
    for item in items:
        os.write(marks, b".")
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            results.append(function(item))
        except BaseException as error:  # a panic in a Rust library is no Exception
            results.append(Failure(_describe(error)))
        if time.monotonic() > hand_back:
            break
    signal.setitimer(signal.ITIMER_REAL, 0)
    return results


def _describe(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, CrystalkinError) else f"{type(error).__name__}: {text}"
