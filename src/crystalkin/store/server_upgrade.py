"""Make room on a server for the labels and phases of a later release."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from crystalkin.schema.graph import METHOD, NODES, Change
from crystalkin.store import protocol
from crystalkin.store.protocol import Conflict, Reader, Store, Upgraded
from crystalkin.store.server_statements import own_nodes

T = TypeVar("T")

_CLEARED_TOGETHER = 10_000


class Rebuilding:
    """The graph while it is upgraded. Its header has this release's format, and no method yet."""

    def __init__(self, store: Store, commit: Callable[[Change, int], None]) -> None:
        self._commit = commit
        self._store = store
        self.location = store.location

    def read(self, work: Callable[[Reader], T]) -> T:
        def checked(reader: Reader) -> T:
            if not reader.header.outdated:
                raise Upgraded(f"{self.location} is up to date")
            return work(reader)

        return self._store.read(checked, outdated=True)

    def commit(self, change: Change, revision: int) -> None:
        self._commit(change, revision)

    def clear(self) -> None:
        """Delete all that was worked out from the structures, unless an earlier attempt has done so."""

        def next_step(reader: Reader) -> tuple[Change, int] | None:
            if reader.rows(protocol.lookup("header"))[0]["node"].get("cleared_for") == METHOD:
                return None
            change = Change()
            for name in NODES.keys() - {"Header", "Dataset", "Structure"}:
                query = f"MATCH {own_nodes(name)} RETURN n.{NODES[name].key} AS key LIMIT {_CLEARED_TOGETHER}"
                change.deleted[name] = {row["key"] for row in reader.rows(query)}
            state = {"method": 0, "cleared_for": None if any(change.deleted.values()) else METHOD}
            change.updated["Header"] = [protocol.header_values(reader.header.settings) | state]
            return change, reader.header.revision

        while step := self.read(next_step):
            with suppress(Conflict):
                self.commit(*step)

    def finish(self) -> None:
        while True:
            header = self.read(lambda reader: reader.header)
            change = Change()
            change.updated["Header"] = [protocol.header_values(header.settings) | {"cleared_for": None}]
            with suppress(Conflict):
                return self.commit(change, header.revision)
