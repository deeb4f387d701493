"""From a job's end to a watcher knowing, beside submitit on the login node."""

import random
import shutil
from collections.abc import Iterator
from importlib.metadata import distribution
from typing import Any

from benchmarks.rig.by_hand import ByHand
from benchmarks.rig.rows import Row, Spread, interleaved
from benchmarks.rig.site import Site, slurm_site
from benchmarks.rig.viewers import Client, watching
from tests.harness.machine import wait_for

PAIRS = 7
SUBMITIT = ("submitit", "cloudpickle", "typing_extensions")


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        ByHand(site.cluster)
        _install_submitit(site.cluster)
        delays = interleaved(lambda: _in_muster(site), lambda: _in_submitit(site.cluster), PAIRS)
    ours, theirs = (Spread(side, " s") for side in delays)
    ratio = ours.over(theirs)
    yield Row("A job's end to its watcher", ours, theirs, ratio, "≤ 1×", ratio.median <= 1)


def _in_muster(site: Site) -> float:
    job = site.alice.submit("nap.py", args=[_seconds()])
    with watching([viewer := Client(site.alice, job.id)]):
        wait_for(lambda: viewer.ended_at)
    return viewer.ended_at - viewer.saying("exiting")[0].written


def _in_submitit(cluster: Any) -> float:
    done = cluster.run(f"bash -lc 'source setup.sh; python nap_by_submitit.py {_seconds()}'")
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


def _seconds() -> str:
    """At random, since both sides look at intervals."""
    return str(1 + random.random())


def _install_submitit(cluster: Any) -> None:
    """In the user's home, which is where its jobs start. They may not be able to read .venv."""
    for package in map(distribution, SUBMITIT):
        for file in package.files or ():
            (copy := cluster.home() / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), copy)
