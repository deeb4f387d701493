"""From a line's writing to its viewer: on loopback, and with the login node 40 ms away."""

import time
from collections.abc import Iterator, Sequence

from benchmarks.rig.by_hand import ByHand, Terminal
from benchmarks.rig.relay import delaying
from benchmarks.rig.rows import Row, p95
from benchmarks.rig.site import Site, site_on, slurm_site
from benchmarks.rig.viewers import Client, Page, Viewer, watching
from tests.harness.machine import wait_for
from tests.testbed.slurm import SlurmCluster

SECONDS = 20
ROUND_TRIP = 0.04


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        yield from _rows(site, ByHand(site.cluster), "1 job", jobs=1, most=200)
    with (
        SlurmCluster() as slurm,
        delaying(slurm.port, ROUND_TRIP) as port,
        site_on(slurm, port=port) as site,
    ):
        yield from _rows(site, ByHand(slurm, port), "10 jobs 40 ms away", jobs=10, most=250)


def _rows(site: Site, hand: ByHand, case: str, jobs: int, most: int) -> Iterator[Row]:
    ids = [site.alice.submit("ticks.py", memory_mb=1024).id for _ in range(jobs)]
    kinds = {"client": Client, "job page": Page}
    viewers = {name: [kind(site.alice, each) for each in ids] for name, kind in kinds.items()}
    everyone = [viewer for group in viewers.values() for viewer in group]
    with watching(everyone), hand.sbatch("python.sbatch ticks.py") as terminal:
        shown: list[Viewer | Terminal] = [terminal, *everyone]
        wait_for(lambda: all(each.saying("step") for each in shown))
        began = time.time()
        time.sleep(SECONDS)
        wait_for(lambda: all(each.saying("step")[-1].written > began + SECONDS for each in shown))
    for name, group in viewers.items():
        ours, theirs = _p95(group, began), _p95([terminal], began)
        yield Row(
            f"A line to the {name}, {case}, p95",
            f"{ours:.0f} ms",
            f"{theirs:.0f} ms",
            "",
            f"≤ {most} ms",
            ours <= most,
        )


def _p95(shown: Sequence[Viewer | Terminal], began: float) -> float:
    lines = [each.saying("step") for each in shown]
    timed = (line for seen in lines for line in seen if began <= line.written < began + SECONDS)
    return 1000 * p95([line.delay for line in timed])
