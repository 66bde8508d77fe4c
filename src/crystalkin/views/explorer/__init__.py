"""The web explorer: search, verdicts, trees and read queries, on loopback."""

from crystalkin.views.explorer.application import serve

__all__ = ["serve"]
