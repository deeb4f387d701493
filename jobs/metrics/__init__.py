"""How training is going: curves, progress and use of the nodes, with no change to the script."""

from jobs.metrics.intake import digest

__all__ = ["digest"]
