"""How training is going: curves, progress and use of the nodes, with no change to the script."""

from jobs.metrics.ingestion import ingest

__all__ = ["ingest"]
