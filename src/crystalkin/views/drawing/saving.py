"""Write a figure or a report where the user asked."""

from pathlib import Path

from crystalkin.crystal.errors import CrystalkinError
from crystalkin.store.outputs import Destination, write_file

__all__ = ["Destination", "figure_format", "write_file"]


def figure_format(path: Destination) -> str:
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in ("svg", "pdf", "png"):
        raise CrystalkinError(f"{path}: a figure's name must end in .svg, .pdf or .png")
    return format
