"""Slurm, with or without accounting. Quirks were seen on 22.05."""
