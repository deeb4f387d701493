"""1,000 jobs on 50 accounts with 500 open job pages, beside a tenth of each.

Each has a portal and a cluster of its own. They run at once, so every pair sees the same machine.
"""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchmarks.rig import processes
from benchmarks.rig.rows import Row, Spread, p95
from benchmarks.rig.site import Member, site_on
from benchmarks.rig.stand_in import StandIn, running_its_jobs
from benchmarks.rig.viewers import Page, watching
from tests.harness.machine import wait_for

ACCOUNTS, JOBS_EACH, WATCHED_EACH = 50, 20, 10
PAIRS, SECONDS_A_PAIR = 6, 10
ARRIVING_SECONDS = 20


class Lab:
    def __init__(self, stack: ExitStack, accounts: int) -> None:
        self.cluster = stack.enter_context(StandIn())
        self.site = stack.enter_context(site_on(self.cluster, accounts))
        self.jobs: list[tuple[Member, Any]] = []
        self.viewers: list[Page] = []

    def submit(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._submit_for, self.site.members))
        query, api = {"state": "running", "limit": 1}, self.site.alice.api
        wait_for(lambda: api.get("/jobs", params=query).json()["count"] == len(self.jobs), 900)

    def cpu_seconds(self) -> tuple[float, float]:
        """Of the portal with its Redis and PostgreSQL, and of the followers."""
        followers = processes.on_the_cluster(self.cluster, "muster-follower")
        return processes.cpu_seconds(self._processes), processes.cpu_seconds(followers)

    def megabytes(self) -> float:
        return processes.megabytes(self._processes)

    def delay(self, began: float, ended: float) -> float:
        lines = (line for viewer in self.viewers for line in viewer.saying("step"))
        return 1000 * p95([line.delay for line in lines if began <= line.written < ended])

    def dropped(self) -> int:
        """Once the jobs are silent: logs whose copy differs, and viewers who missed a line."""
        written, wrong = {}, 0
        for member, job in self.jobs:
            folder = member.api.job(job).run_folder
            written[job.id] = Path(folder, "attempts/1/logs/worker-0.log").read_text()
            wrong += member.api.log(job) != written[job.id]
        for viewer in self.viewers:
            seen = "".join(f"{line.text}\n" for line in viewer.saying("step"))
            wrong += not (seen and written[viewer.job_id].endswith(seen))
        return wrong

    @property
    def _processes(self) -> list[Any]:
        return processes.with_children(processes.parts_of(self.site).values())

    def _submit_for(self, member: Member) -> None:
        script = member.upload("ticks.py")
        jobs = [member.submit(script) for _ in range(JOBS_EACH)]
        self.jobs += [(member, job) for job in jobs]
        self.viewers += [Page(member, job.id) for job in jobs[:WATCHED_EACH]]


def measure() -> Iterator[Row]:
    with ExitStack() as stack:
        labs = big, small = Lab(stack, ACCOUNTS), Lab(stack, ACCOUNTS // 10)
        with running_its_jobs(big.cluster), running_its_jobs(small.cluster):
            for lab in labs:
                lab.submit()
            for lab in labs:
                stack.enter_context(watching(lab.viewers, ARRIVING_SECONDS))
            wait_for(lambda: all(viewer.lines for viewer in big.viewers + small.viewers))
            began = time.time()
            yield from _costs(big, small)
            ended = time.time()
        time.sleep(5)  # an unwatched job's folder is read every 2 s
        ours, theirs = (lab.delay(began, ended) for lab in labs)
        name = "1,000 jobs: a line to the job page, p95"
        yield Row(name, f"{ours:.0f} ms", f"{theirs:.0f} ms", "", "< 1 s", ours < 1000)
        ours, theirs = (lab.dropped() for lab in labs)
        yield Row("1,000 jobs: logs or viewers that lack a line", ours, theirs, "", "0", not ours)


def _costs(*labs: Lab) -> Iterator[Row]:
    def sample() -> tuple[float, list[tuple[float, float]], list[float]]:
        cpu = [lab.cpu_seconds() for lab in labs]
        return time.monotonic(), cpu, [lab.megabytes() for lab in labs]

    samples = [sample()]
    for _ in range(PAIRS):
        time.sleep(SECONDS_A_PAIR)
        samples.append(sample())
    for part, name in enumerate(("the portal", "the followers")):
        ours, theirs = (
            Spread((b[1][n][part] - a[1][n][part]) / (b[0] - a[0]) for a, b in pairwise(samples))
            for n in range(len(labs))
        )
        ratio = ours.over(theirs)
        yield Row(f"1,000 jobs: cores for {name}", ours, theirs, ratio, "≤ 10×", ratio.median <= 10)
    ours, theirs = (Spread((each[2][n] for each in samples), " MB", 0) for n in range(len(labs)))
    name, fits = "1,000 jobs: the portal's memory", max(ours.readings) < 1000
    yield Row(name, ours, theirs, ours.over(theirs), "< 1 GB", fits)
