"""What a node's supervisor costs while its three tasks are quiet."""

import time
from collections.abc import Iterator

from benchmarks.rig import processes
from benchmarks.rig.rows import Row
from benchmarks.rig.site import slurm_site

SECONDS, TASKS = 30, 3


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        job = site.alice.submit("nap.py", args=["600"], mode="multi-worker", workers_per_node=TASKS)
        site.alice.api.wait_until(job, lambda now: now.tasks[-1]["state"] == "running")
        (supervisor,) = processes.on_the_cluster(site.cluster, "launcher/__main__.py")
        shells = processes.on_the_cluster(site.cluster, "launcher/node.sh", "launcher/guard.sh")
        shells = [each for each in shells if each.name() != "srun"]
        before = processes.cpu_seconds([supervisor, *shells])
        time.sleep(SECONDS)
        percent = 100 * (processes.cpu_seconds([supervisor, *shells]) - before) / SECONDS
        resident = supervisor.memory_info().rss / processes.MEGABYTE
        resident += processes.megabytes(shells)
    yield Row(
        "A supervisor, with its shells",
        f"{resident:.0f} MB, {percent:.2f}% of a core",
        "",
        "",
        "< 25 MB, < 1%",
        resident < 25 and percent < 1,
    )
