"""Write a figure or a report where the user asked."""

from os import PathLike
from pathlib import Path

from crystalkin.crystal.errors import CrystalkinError

Destination = str | PathLike[str]


def figure_format(path: Destination) -> str:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "pdf", "png"):
        raise CrystalkinError(f"{path}: a figure's name must end in .svg, .pdf or .png")
    return format


def write_file(path: Destination, content: bytes) -> None:
    try:
        Path(path).write_bytes(content)
    except OSError as error:
        raise CrystalkinError(f"{path} cannot be written: {error.strerror}") from None
