"""Crystallographic Information Files."""

from crystalkin.readers.cif.blocks import find, parse

__all__ = ["find", "parse"]
