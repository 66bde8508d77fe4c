"""Functions for workers to import, which misbehave on request."""

import ctypes
import os
import signal
import time
from pathlib import Path


def obey(item):
    """Doubles a number; text names a fault."""
    if item == "segfault":
        ctypes.string_at(0)
    elif item == "hang":
        ctypes.PyDLL(None).sleep(3600)  # holds the interpreter lock, as a stuck native call does
    elif item == "exit":
        os._exit(3)
    elif item == "raise":
        raise ValueError("two\nlines")
    elif item == "note":
        os.write(1, b"a note from a library\n")
        os.write(2, b"a note from a library\n")
        return item
    return 2 * item


def process_id(seconds):
    time.sleep(seconds)
    return os.getpid()


def double_slowly(number):
    time.sleep(0.01)
    return 2 * number


def die_once(flag):
    if not Path(flag).exists():
        Path(flag).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "done"


def announce_and_hang(path):
    Path(path).with_suffix(".part").write_text(str(os.getpid()))
    Path(path).with_suffix(".part").rename(path)
    obey("hang")


def cause_of(item, cause):
    return f"{item}: {cause}"
