"""Runs an attempt on its nodes. It is copied to the run folder; see docs/run-folder.md."""
