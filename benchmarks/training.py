"""A parameter-server job on three nodes: its first line, its pace, and its nodes' release."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.rig import processes
from benchmarks.rig.by_hand import ByHand, Terminal, nodes_free_at
from benchmarks.rig.rows import Row, Spread, interleaved
from benchmarks.rig.site import Site, fall_out_of_step, slurm_site
from benchmarks.rig.viewers import Client, Viewer, watching
from tests.harness.machine import wait_for

# Five TensorFlow processes on a small machine vary by a third from run to run.
PAIRS, STEPS = 15, 2000


class Run(NamedTuple):
    first_line: float
    steps_a_second: float
    release: float
    portal_cores: float


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        hand, script = ByHand(site.cluster), site.alice.upload("train.py")
        _in_muster(site, script, 100)  # so that neither side reads TensorFlow from the disk
        runs = interleaved(lambda: _in_muster(site, script), lambda: _by_hand(site, hand), PAIRS)

    ours, theirs = (Spread((run.first_line for run in side), " s") for side in runs)
    ratio = ours.over(theirs)
    yield Row("Submit to first training line", ours, theirs, ratio, "≤ 1.10×", ratio.median <= 1.1)

    ours, theirs = (Spread((run.steps_a_second for run in side), digits=0) for side in runs)
    ratio = ours.over(theirs)
    taken = Spread(run.portal_cores for run in runs[0]).median
    shown = f"{ours}, beside {taken:.2f} cores of portal"
    yield Row("Training steps a second", shown, theirs, ratio, "≥ 0.98×", ratio.median >= 0.98)

    ours, theirs = (Spread((run.release for run in side), " s") for side in runs)
    more = ours.less(theirs)
    yield Row("Chief's exit to nodes free", ours, theirs, more, "≤ 1 s more", more.median <= 1)


def _in_muster(site: Site, script: int, steps: int = STEPS) -> Run:
    fall_out_of_step()
    began = time.time()
    job = site.alice.submit(script, mode="parameter-server", nodes=3, ps=1, args=[str(steps)])
    with watching([viewer := Client(site.alice, job.id)]):
        run = _observe(site, viewer, began)
    site.alice.api.wait_until(job, "succeeded")
    return run


def _by_hand(site: Site, hand: ByHand) -> Run:
    fall_out_of_step()
    began = time.time()
    with hand.sbatch(f"train.sbatch {STEPS}") as terminal:
        return _observe(site, terminal, began)


def _observe(site: Site, shown: Viewer | Terminal, began: float) -> Run:
    wait_for(lambda: shown.saying("step"), 300, lambda: shown.lines[-20:])
    portal = processes.with_children(processes.parts_of(site).values())
    portal += processes.on_the_cluster(site.cluster, "muster-follower")
    since, used = time.time(), processes.cpu_seconds(portal)
    (last,) = wait_for(lambda: shown.saying("exiting"), 300, lambda: shown.lines[-20:])
    cores = (processes.cpu_seconds(portal) - used) / (time.time() - since)
    release = nodes_free_at(site.cluster) - last.written
    # The first hundred steps wait for each worker to be sent the function.
    first, *rest = shown.saying("step")
    seconds = rest[-1].written - rest[0].written
    return Run(first.seen - began, seconds and 100 * (len(rest) - 1) / seconds, release, cores)
