import time
from types import SimpleNamespace

import pytest

from crystalkin.readers.remote import client


@pytest.fixture
def waits(tmp_path, monkeypatch):
    """The pauses that the client asks for, which are recorded and not taken."""
    monkeypatch.setenv("CRYSTALKIN_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    asked = []
    clock = SimpleNamespace(
        time=time.time, monotonic=time.monotonic, sleep=lambda s: s and asked.append(round(s))
    )
    monkeypatch.setattr(client, "time", clock)
    return asked
