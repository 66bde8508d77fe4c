"""A file's bytes: unpacked within limits, and opened as its format needs them."""

import io
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from crystalkin.crystal.errors import SourceError, StructureError
from crystalkin.readers import limits

Stream = io.BufferedReader


class TooLarge(SourceError):
    """It ends the reading of the whole file on disk, not only of the member that went over."""


def check_ratio(unpacked: int, packed: int) -> None:
    if unpacked > limits.UNPACKED_ALLOWANCE + limits.UNPACKING_RATIO * packed:
        raise TooLarge(
            f"unpacks to over {limits.UNPACKING_RATIO} times its size, which is the limit; "
            "if that is right, unpack it first"
        )


@dataclass
class Budget:
    """What has been unpacked from one file on disk, through all its members and layers of packing."""

    packed: int
    unpacked: int = 0

    def spend(self, size: int) -> None:
        self.unpacked += size
        check_ratio(self.unpacked, self.packed)


class _Metered(io.RawIOBase):
    def __init__(self, source: Any, budget: Budget, below: Stream | None) -> None:
        self._source, self._budget, self._below = source, budget, below
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        # read1 hands over what comes before a cut in the packed data, where read would lose it.
        data = self._source.read1(len(buffer))
        self._position += len(data)
        self._budget.spend(len(data))
        if self._below:
            check_ratio(self._position, self._below.tell())
        buffer[: len(data)] = data
        return len(data)


def metered(source: Any, budget: Budget, below: Stream | None = None) -> Stream:
    """Given the packed stream `below`, the ratio is held from the start, not only over the whole file."""
    return io.BufferedReader(_Metered(source, budget, below), 2**16)


def decoded(stream: IO[bytes]) -> IO[str]:
    """Structures are ASCII, so bytes of another encoding, in a comment or a name, may be replaced."""
    return io.TextIOWrapper(stream, "utf-8-sig", errors="replace")


@contextmanager
def as_text(stream: Stream) -> Iterator[IO[str]]:
    yield decoded(stream)


@contextmanager
def as_lines(stream: Stream) -> Iterator[Iterator[str]]:
    with as_text(stream) as text:
        yield lines_of(text)


def lines_of(text: IO[str]) -> Iterator[str]:
    for line in iter(partial(text.readline, limits.STRUCTURE_BYTES), ""):
        if len(line) == limits.STRUCTURE_BYTES:
            raise StructureError(f"has a line longer than the limit of {limits.STRUCTURE_BYTES >> 20} MiB")
        yield line


def sections(lines: Iterable[str], starts: Callable[[str], bool]) -> Iterator[str]:
    """The text before each line that starts a structure, and the text after the last."""
    section: list[str] = []
    size = 0
    for line in lines:
        if starts(line):
            yield "".join(section)
            section, size = [], 0
        size += len(line) + limits.LINE_COST
        if size > limits.STRUCTURE_BYTES:
            raise StructureError(
                f"a structure is longer than the limit of {limits.STRUCTURE_BYTES >> 20} MiB"
            )
        section.append(line)
    yield "".join(section)


def whole(lines: Iterable[str]) -> str:
    """The text of a file that holds one structure."""
    return next(sections(lines, lambda line: False))


@contextmanager
def on_disk(stream: Stream) -> Iterator[Path]:
    """A path for a format that needs to seek: the file itself, or a temporary copy of a packed one."""
    if isinstance(stream.raw, io.FileIO) and stream.seekable():
        yield Path(stream.raw.name)
        return
    with tempfile.TemporaryDirectory(prefix="crystalkin-") as folder:
        path = Path(folder, "unpacked")
        with path.open("wb") as copy:
            while chunk := stream.read(2**20):
                copy.write(chunk)
                if copy.tell() > limits.COPIED_BYTES:
                    raise TooLarge(f"is over the limit of {limits.COPIED_BYTES >> 30} GiB; unpack it first")
        yield path
