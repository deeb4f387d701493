"""Replies of real schedulers, and batches to build commands from."""

from functools import cache
from pathlib import Path

from jobs.planning.plan import make_plan
from jobs.planning.spec import read_spec
from jobs.schedulers.base import Batch, Reply

CAPTURES = Path(__file__).parents[1] / "captures"
SLURM, SGE = "slurm-22.05", "sge-8.1.9"
TORQUE, OLD_TORQUE, OPENPBS = "torque-6.1.3", "torque-4.2.10", "openpbs-23.06.06"


@cache
def exit_statuses(product):
    _, *rows = (line.split("\t") for line in _text(product, "index.tsv").splitlines())
    return {Path(row[0]).stem: int(row[2]) for row in rows}


def captured(product, name):
    stdout = "".join(_text(product, name + suffix) for suffix in (".stdout", ".txt", ".xml"))
    return Reply(exit_statuses(product)[name], stdout, _text(product, f"{name}.stderr"))


def batch(**fields):
    spec = read_spec({"script": 1, "cluster": "falcon", "mode": "multi-worker", **fields})
    return Batch(spec, make_plan(spec, "train.py"), "mu0123abcd", "/home/alice/my runs/mu", 1)


def problems(scheduler, **fields):
    asked = batch(**fields)
    return {each.field: each.message for each in scheduler.problems(asked.spec, asked.plan)}


def directives(scheduler, **fields):
    lines = scheduler.batch_script(batch(**fields)).splitlines()
    return [line.partition(" ")[2] for line in lines if line.startswith(("#SBATCH", "#PBS", "#$"))]


def _text(product, name):
    path = CAPTURES / product / name
    return path.read_bytes().decode(errors="replace") if path.exists() else ""
