"""The schedulers that Muster can drive, by their names in the site file."""

from jobs.schedulers.base import Scheduler
from jobs.schedulers.direct import Direct
from jobs.schedulers.pbs.pbspro import PbsPro
from jobs.schedulers.pbs.torque import Torque
from jobs.schedulers.sge.scheduler import GridEngine
from jobs.schedulers.slurm.scheduler import Slurm

SCHEDULERS: dict[str, type[Scheduler]] = {
    kind.key: kind for kind in (Slurm, Torque, PbsPro, GridEngine, Direct)
}
