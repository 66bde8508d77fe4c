"""The novelty report, as one HTML file."""

from crystalkin.views.report.document import save_report

__all__ = ["save_report"]
