"""1,000 jobs on 50 accounts with 500 open job pages, beside a tenth of each.

Each has a portal and a cluster of its own. They run at once, so every pair sees the same machine.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.rig import processes
from benchmarks.rig.rows import Row, Spread, p95
from benchmarks.rig.site import Member, site_on
from benchmarks.rig.stand_in import StandIn, running_its_jobs
from benchmarks.rig.viewers import Page, watching
from tests.harness.machine import wait_for

ACCOUNTS, JOBS_EACH, WATCHED_EACH = 50, 20, 10
PAIRS, SECONDS_A_PAIR = 6, 10
ARRIVING_SECONDS = 20


class Sample(NamedTuple):
    time: float
    # Seconds of CPU so far. The portal's include those of its Redis and PostgreSQL.
    portal: float
    followers: float
    megabytes: float


class Lab:
    def __init__(self, stack: ExitStack, accounts: int) -> None:
        self.cluster = stack.enter_context(StandIn())
        self.site = stack.enter_context(site_on(self.cluster, accounts))
        self.jobs: list[tuple[Member, Any]] = []
        self.viewers: list[Page] = []

    def submit(self) -> None:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._submit_for, self.site.members))
        wait_for(lambda: self.count("queued", "running") == len(self.jobs), 900)

    def count(self, *states: str) -> int:
        listing = self.site.alice.api.get("/jobs", params={"state": states, "limit": 1})
        return int(listing.json()["count"])

    def sample(self) -> Sample:
        portal = processes.with_children(processes.parts_of(self.site).values())
        followers = processes.on_the_cluster(self.cluster, "muster-follower")
        seconds = processes.cpu_seconds(portal), processes.cpu_seconds(followers)
        return Sample(time.monotonic(), *seconds, processes.megabytes(portal))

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

    def _submit_for(self, member: Member) -> None:
        script = member.upload("ticks.py")
        jobs = [member.submit(script) for _ in range(JOBS_EACH)]
        self.jobs += [(member, job) for job in jobs]
        self.viewers += [Page(member, job.id) for job in jobs[:WATCHED_EACH]]


def measure() -> Iterator[Row]:
    with ExitStack() as stack:
        labs = big, small = Lab(stack, ACCOUNTS), Lab(stack, ACCOUNTS // 10)
        for lab in labs:
            lab.submit()
        with running_its_jobs(big.cluster), running_its_jobs(small.cluster):
            wait_for(lambda: all(lab.count("running") == len(lab.jobs) for lab in labs))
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
    samples = [[lab.sample() for lab in labs]]
    for _ in range(PAIRS):
        time.sleep(SECONDS_A_PAIR)
        samples.append([lab.sample() for lab in labs])
    sides = list(zip(*samples, strict=True))

    ours, theirs = (_cores(side, lambda each: each.portal + each.followers) for side in sides)
    shares = [_cores(side, lambda each: each.followers).median for side in sides]
    ratio = ours.over(theirs)
    yield Row(
        "1,000 jobs: cores in use",
        f"{ours}, {shares[0]:.2f} of it by followers",
        f"{theirs}, {shares[1]:.2f} of it by followers",
        ratio,
        "≤ 10×",
        ratio.median <= 10,
    )
    ours, theirs = (Spread((each.megabytes for each in side), " MB", 0) for side in sides)
    name, fits = "1,000 jobs: the portal's memory", max(ours.readings) < 1000
    yield Row(name, ours, theirs, ours.over(theirs), "< 1 GB", fits)


def _cores(samples: Sequence[Sample], seconds: Callable[[Sample], float]) -> Spread:
    return Spread((seconds(b) - seconds(a)) / (b.time - a.time) for a, b in pairwise(samples))
