"""The dataset that stands for a source given as `reference`, and whether that source has changed."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crystalkin.crystal.errors import SourceError
from crystalkin.ingest.datasets import Target
from crystalkin.ingest.digests import digest_of
from crystalkin.ingest.nodes import storable
from crystalkin.readers import Scan, amcsd, is_remote, named_kind


def reference_target(source: Any, records: Scan) -> Target:
    """A file or folder is named by its full path and mirrored. What is in memory is named by its content."""
    if is_remote(source) or named_kind(source):
        return Target(
            records.name, named_kind(source) or "unspecified", fingerprint=named_fingerprint(source)
        )
    if isinstance(source, str | os.PathLike) and os.path.exists(os.path.expanduser(source)):  # noqa: PTH110, PTH111
        path = Path(source).expanduser().resolve()
        return Target(storable(str(path)), "unspecified", mirror=True, fingerprint=_fingerprint(path))
    digests = list(map(digest_of, records))
    if not digests:
        raise SourceError("the reference holds no structure")
    content = _hash(iter(digests))
    return Target(f"reference-{content[:12]}", "unspecified", mirror=True, fingerprint=content)


def named_fingerprint(source: Any) -> str | None:
    """By size, since each environment has its own copy of the file. A service may change at any time."""
    return str(amcsd.locate().stat().st_size) if named_kind(source) and not is_remote(source) else None


def _fingerprint(path: Path) -> str:
    """Reads no file. The change time also moves when an edit keeps the size and the modification time."""
    return _hash(
        f"{file!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        for file, status in _files(path, set())
    )


def _files(path: Path, folders: set[tuple[int, int]]) -> Iterator[tuple[str, os.stat_result]]:
    try:
        status = path.stat()
        children = sorted(path.iterdir()) if path.is_dir() else None
    except OSError:  # the readers say what is wrong with it
        return
    if children is None:
        yield str(path), status
    elif (status.st_dev, status.st_ino) not in folders:
        folders.add((status.st_dev, status.st_ino))
        for child in children:
            yield from _files(child, folders)


def _hash(parts: Iterator[str]) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for part in parts:
        digest.update(part.encode() + b"\n")
    return digest.hexdigest()
