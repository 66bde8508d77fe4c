"""Let a forked process use, or close, a store that its parent had open."""

import ctypes
import os
import weakref
from typing import Protocol


class Forkable(Protocol):
    def after_fork(self) -> None:
        """Runs in the child. Drop what is the parent's, to open it anew on first use."""


_open: weakref.WeakSet[Forkable] = weakref.WeakSet()
watch = _open.add


def abandon(resource: object) -> None:
    """Keep an object from being destroyed, even at exit.

    The child has none of the threads that an engine's destructor waits for, and a driver's would end the
    parent's connections.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(resource))


def _after_fork() -> None:
    for store in list(_open):
        store.after_fork()


os.register_at_fork(after_in_child=_after_fork)
