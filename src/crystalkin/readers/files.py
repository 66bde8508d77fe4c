"""Walking folders, archives and compressed files."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from crystalkin.crystal.errors import CrystalkinError, SourceError
from crystalkin.readers import formats, limits
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import EntrySelection, in_cod_layout, shows_molecule
from crystalkin.readers.records import NoStructures, ReadOptions, Record, located, named, one_line, refused
from crystalkin.readers.streams import Budget, Stream, TooLarge, check_ratio, metered, on_disk

_COMPRESSION: dict[str, Callable[[Any], Any]] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "lzma": lzma.open,
}
_PACKED_TAR = {"tgz": "tar.gz", "tbz": "tar.bz2", "tbz2": "tar.bz2", "txz": "tar.xz"}
_NAMES_KEPT = 100
_PICKLES = ("pkl", "pickle", "pt", "pth", "joblib")


@dataclass(frozen=True)
class File:
    name: str
    """Its name, or its path inside the folder or archive that the user gave."""
    place: str
    """How messages name it."""
    path: str | None
    """Its full path, which leads through any archives. An upload has none."""
    open: Callable[[], Any]
    budget: Budget
    given: bool = False
    """The user gave this very file, so it is never passed over in silence."""
    depth: int = 0


class Walk:
    """One pass over files. It counts those that hold no structures, and keeps the ids of others distinct."""

    def __init__(self, options: ReadOptions, selection: EntrySelection | None = None) -> None:
        self.options = options
        self.selection = selection
        self.passed_over = 0
        self.cut_short: list[str] = []
        """The files and folders that could not be read to their end."""
        self.passed_over_names: list[str] = []
        self._stems: dict[str, int] = {}

    def path(self, path: Path) -> Iterator[Record]:
        if path.is_dir():
            return self._folder(path, path, set())
        return self._file(_on_disk(path, path.name, given=True))

    def upload(self, name: str, data: bytes) -> Iterator[Record]:
        return self._file(File(name, name, None, lambda: io.BytesIO(data), Budget(len(data)), given=True))

    def distinct(self, *stems: str) -> str:
        """The first of these that nothing has had yet, else the last with a number."""
        stem = next((stem for stem in stems if stem not in self._stems), stems[-1])
        count = self._stems[stem] = self._stems.get(stem, 0) + 1
        return stem if count == 1 else f"{stem}~{count}"

    def _pass_over(self, name: str) -> None:
        self.passed_over += 1
        if self.passed_over <= _NAMES_KEPT:
            self.passed_over_names.append(name)

    def _folder(self, folder: Path, root: Path, seen: set[Path]) -> Iterator[Record]:
        if (real := folder.resolve()) in seen:  # A link back to a folder already read.
            return
        seen.add(real)
        try:
            names = sorted(os.listdir(folder))  # noqa: PTH208
        except OSError as failure:
            name = _printable(folder.name)
            self.cut_short.append(_printable(str(folder)))
            yield replace(refused(_cause(failure), _printable(str(folder))), id=name, source=name)
            return
        for path in map(folder.joinpath, names):
            if path.is_dir():
                if not _is_hidden(path.name):
                    yield from self._folder(path, root, seen)
            elif _is_hidden(path.name) or (path.exists() and not path.is_file()):
                self._pass_over(_printable(path.relative_to(root).as_posix()))
            else:
                yield from self._file(_on_disk(path, path.relative_to(root).as_posix()))

    def _file(self, file: File) -> Iterator[Record]:
        bare, packing, extension = _split_name(file.name)
        if extension in ("zip", "tar"):
            yield from self._archive(file, packing, extension)
            return
        records = self._records(file, bare, packing, extension)
        if first := next(records, None):
            stem = bare[: -len(extension) - 1] if extension in formats.BY_EXTENSION else bare
            last = PurePosixPath(stem).name
            stem = self.distinct(*(() if formats.has_fixed_name(last) else (last,)), stem, file.name)
            yield from named(located(chain([first], records), file.name, file.place), stem, file.path)

    def _records(self, file: File, bare: str, packing: list[str], extension: str) -> Iterator[Record]:
        """A fault part-way through a file is one more refused entry, after those that were whole."""
        started = False
        known = formats.BY_EXTENSION.get(extension)
        try:
            if extension in _PICKLES:
                raise NoStructures("is a pickle, which can run code when loaded; export it as JSON or CIF")
            with ExitStack() as stack:
                stream = _open(file, packing, stack)
                if self.selection and not file.given and in_cod_layout(file.place):
                    self.selection.cover(Coverage("inorganic"))
                    if extension == "hkl":  # Reflections, in CIF syntax and often with a cell.
                        raise NoStructures
                    if shows_molecule(stream.peek(formats.HEAD)):
                        self.selection.excluded["molecular"] += 1
                        return
                known = formats.of_file(PurePosixPath(bare).name, extension, stream)
                format = known or (formats.guessed(stream) if file.given else None)
                for record in format.find(stream, self.options) if format else ():
                    started = True
                    yield record
                if not started:
                    raise NoStructures("holds no structure")
        except Exception as failure:  # Each unpacker and format library has errors of its own.
            if isinstance(failure, TooLarge) and file.depth:
                raise
            if file.given and not started and (isinstance(failure, SourceError) or not known):
                cause = _cause(failure)
                # A table under another name may lack only an option, and a file may be unreadable.
                specific = type(failure) is SourceError or isinstance(failure, OSError | TooLarge)
                if not (known or specific or extension in _PICKLES):
                    cause = f"is not in a known format. These are read: {formats.NAMES}"
                raise SourceError(one_line(f"{file.place} {cause}")) from None
            if (isinstance(failure, NoStructures) and not started) or not (known or started):
                self._pass_over(file.name)
            else:
                self.cut_short.append(file.place)
                yield refused(_cause(failure), "the rest of the file" if started else "")

    def _archive(self, file: File, packing: list[str], extension: str) -> Iterator[Record]:
        try:
            if file.depth >= limits.ARCHIVE_DEPTH:
                raise SourceError(f"is nested in archives deeper than the limit of {limits.ARCHIVE_DEPTH}")
            with ExitStack() as stack:
                stream = _open(file, packing, stack)
                for name, opener in _zip_members(stream) if extension == "zip" else _tar_members(stream):
                    name = _printable(name.replace("\\", "/").removeprefix("./"))
                    if any(map(_is_hidden, name.split("/"))) or not opener:
                        self._pass_over(name)
                        continue
                    inner = name if file.given else f"{file.name}/{name}"
                    place, path = f"{file.place}/{name}", file.path and f"{file.path}/{name}"
                    yield from self._file(File(inner, place, path, opener, file.budget, depth=file.depth + 1))
        except Exception as failure:
            if isinstance(failure, TooLarge) and file.depth:
                raise
            self.cut_short.append(file.place)
            yield replace(refused(_cause(failure), file.place), id=self.distinct(file.name), source=file.name)


def _on_disk(path: Path, name: str, given: bool = False) -> File:
    size = path.stat().st_size if path.exists() else 0
    name, place, full = map(_printable, (name, str(path), str(path.parent.resolve() / path.name)))
    return File(name, place, full, partial(path.open, "rb", formats.HEAD), Budget(size), given)


def _printable(name: str) -> str:
    """File names need not be valid Unicode, but ids must."""
    return name.encode(errors="replace").decode()


def _is_hidden(name: str) -> bool:
    """Such as .git, and the `._x.cif` that macOS puts beside `x.cif`."""
    return (name.startswith(".") and name != "..") or name == "__MACOSX"


def _split_name(name: str) -> tuple[str, list[str], str]:
    """The name without its compression suffixes, those suffixes from the outside in, and its extension."""
    packing = []
    while True:
        rest, dot, suffix = name.rpartition(".")
        suffix = suffix.lower() if dot and "/" not in suffix else ""
        if suffix in _PACKED_TAR:
            name = f"{rest}.{_PACKED_TAR[suffix]}"
        elif suffix in _COMPRESSION:
            name = rest
            packing.append(suffix)
        else:
            return name, packing, suffix


def _open(file: File, packing: list[str], stack: ExitStack) -> Stream:
    stream = stack.enter_context(file.open())
    if not isinstance(getattr(stream, "raw", None), io.FileIO):
        stream = metered(stream, file.budget)
    for suffix in packing:
        stream = metered(stack.enter_context(_COMPRESSION[suffix](stream)), file.budget, stream)
    return stream


def _zip_members(stream: Stream) -> Iterator[tuple[str, Callable[[], Any] | None]]:
    with on_disk(stream) as path, zipfile.ZipFile(path) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.filename.split("/")):
            if not member.is_dir():
                is_link = member.external_attr >> 28 == 0xA
                yield member.filename, None if is_link else partial(_open_member, archive, member)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    check_ratio(member.file_size, member.compress_size)
    if member.flag_bits & 1:
        raise SourceError("is encrypted; unpack the archive first")
    return archive.open(member)


def _tar_members(stream: Stream) -> Iterator[tuple[str, Callable[[], Any] | None]]:
    """Nothing is extracted, so a member's name or link cannot reach the disk."""
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would otherwise keep every header.
            if not member.isdir():
                yield member.name, partial(archive.extractfile, member) if member.isfile() else None
        if not stream.read(1) and archive.fileobj.tell() <= archive.offset:
            raise EOFError("no end-of-archive mark")


def _cause(failure: Exception) -> str:
    if isinstance(failure, CrystalkinError):
        return str(failure)
    if isinstance(failure, OSError) and failure.strerror:
        return f"cannot be read: {failure.strerror}"
    return f"is cut off or damaged ({failure or type(failure).__name__})"
