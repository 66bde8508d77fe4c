"""A copy to a server that was cut short has nodes without their edges. It can only be cleared away."""

from crystalkin.crystal.errors import DatabaseError
from crystalkin.schema.graph import NODES, Change
from crystalkin.store.protocol import Reader, Writing

COPYING = "copying"
"""The fingerprint of every dataset until a copy's last commit."""

_DELETED_TOGETHER = 10_000


def holds_unfinished_copy(reader: Reader) -> bool:
    return any(row["fingerprint"] == COPYING for row in reader.datasets.values())


def refuse_unfinished_copy(reader: Reader, location: str) -> None:
    if holds_unfinished_copy(reader):
        raise DatabaseError(
            f"a copy to {location} is under way or was cut short; wait for it, or run it again"
        )


def clear_unfinished_copy(graph: Writing) -> None:
    """The datasets go last, so this too can be cut short."""

    def contents(reader: Reader) -> tuple[int, dict[str, list[str]]]:
        names = sorted(NODES.keys() - {"Header"}, key=lambda name: name == "Dataset")
        keys = {name: reader.keys(NODES[name]) for name in names} if holds_unfinished_copy(reader) else {}
        return reader.header.revision, keys

    revision, keys = graph.read(contents)
    for name, each in keys.items():
        for start in range(0, len(each), _DELETED_TOGETHER):
            change = Change()
            change.deleted[name] = set(each[start : start + _DELETED_TOGETHER])
            graph.commit(change, revision)
            revision += 1
