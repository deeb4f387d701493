"""The schedulers that Muster can drive, by their names in the site file."""

from jobs.schedulers.base import Scheduler
from jobs.schedulers.direct import Direct
from jobs.schedulers.slurm import Slurm

SCHEDULERS: dict[str, type[Scheduler]] = {kind.key: kind for kind in (Slurm, Direct)}
