"""One of three workers crashes, and the others ignore TERM."""

from collections.abc import Iterator

from benchmarks.rig.by_hand import nodes_free_at
from benchmarks.rig.rows import Row, Spread
from benchmarks.rig.site import Site, slurm_site
from benchmarks.rig.viewers import Client, watching
from tests.harness.machine import wait_for

RUNS = 5


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        took = Spread((_crash(site) for _ in range(RUNS)), " s")
    yield Row("A task's crash to nodes free", took, "", "", "≤ 5 s", max(took.readings) <= 5)


def _crash(site: Site) -> float:
    job = site.alice.submit("crash.py", mode="multi-worker", nodes=3)
    with watching([viewer := Client(site.alice, job.id)]):
        (line,) = wait_for(lambda: viewer.saying("crashing"))
        seconds: float = nodes_free_at(site.cluster) - line.written
    site.alice.api.wait_until(job, "failed")
    return seconds
