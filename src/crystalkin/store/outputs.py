"""The one way in which crystalkin writes a file for the user.

An output takes the place of nothing but an earlier output. Each carries `SIGNATURE` for that, in a comment or
in its metadata. A file gets its name only once it is whole.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from crystalkin import SIGNATURE
from crystalkin.crystal.errors import QueryError
from crystalkin.store.permissions import take_permissions

Destination = str | os.PathLike[str]

DATABASE_MAGIC = b"LBUG"
"""How an embedded database starts."""

_SIGNED_WITHIN = 64 << 10
"""Bytes from either end of a file. A PDF has its metadata near the end."""


def is_signed(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_SIGNED_WITHIN)
        file.seek(max(file.tell(), path.stat().st_size - _SIGNED_WITHIN))
        return SIGNATURE.encode() in start + file.read()


def check_output(path: Path, is_own: Callable[[Path], bool] = is_signed) -> None:
    """Refuse a path that holds something to lose. `is_own` is for formats that cannot carry the signature."""
    with naming_faults(path):
        if path.is_dir():
            raise QueryError(f"cannot write {path}: it is a folder")
        if not path.is_file() or not path.stat().st_size:
            return
        with path.open("rb") as file:
            if file.read(len(DATABASE_MAGIC)) == DATABASE_MAGIC:
                raise QueryError(f"cannot write {path}: it is a database; name another file")
        if not is_own(path):
            raise QueryError(
                f"cannot write {path}: it exists and is no earlier output of crystalkin; "
                "name another file, or delete it first"
            )


def write_file(path: Destination, content: bytes, is_own: Callable[[Path], bool] = is_signed) -> None:
    """`content` should hold `SIGNATURE`, or the same command cannot be run again with another result."""

    def own_or_equal(file: Path) -> bool:
        return is_own(file) or (file.stat().st_size == len(content) and file.read_bytes() == content)

    with writing(Path(path), own_or_equal) as draft:
        draft.write_bytes(content)


@contextmanager
def writing(path: Path, is_own: Callable[[Path], bool] = is_signed) -> Iterator[Path]:
    """A path to write to, whose file becomes `path` if the block ends well."""
    check_output(path, is_own)
    with naming_faults(path):
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout
            yield path
            return
        target = path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".crystalkin-") as folder:
            yield (draft := Path(folder) / "draft")
            check_output(path, is_own)
            if target.exists():
                take_permissions(draft, target)
            draft.replace(target)


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise QueryError(f"cannot write {path}: {error.strerror or error}") from error
