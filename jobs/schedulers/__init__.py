"""The schedulers that Muster can drive, by their names in the site file."""

from jobs.schedulers.base import Scheduler
from jobs.schedulers.direct import Direct
from jobs.schedulers.pbspro import PbsPro
from jobs.schedulers.sge.scheduler import GridEngine
from jobs.schedulers.slurm import Slurm
from jobs.schedulers.torque import Torque

SCHEDULERS: dict[str, type[Scheduler]] = {
    kind.key: kind for kind in (Slurm, Torque, PbsPro, GridEngine, Direct)
}
