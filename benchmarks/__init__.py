"""Muster beside the ways of doing the same by hand. See docs/performance.md."""
