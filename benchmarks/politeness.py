"""Scheduler commands and SSH logins in a minute, with one job and with 200."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.rig.rows import Row
from benchmarks.rig.site import Site, slurm_site
from benchmarks.rig.viewers import Page, watching
from tests.harness.machine import wait_for

JOBS, VIEWERS = 200, 50
POLLS_A_MINUTE = 2
# Jobs end and others start during the minute.
JOB_SECONDS = 45


class Minute(NamedTuple):
    commands: Counter[str]
    logins: int

    def __str__(self) -> str:
        counts = [f"{count} `{name}`" for name, count in sorted(self.commands.items())]
        return ", ".join([*counts, f"{self.logins} logins"])


def measure() -> Iterator[Row]:
    with slurm_site() as site:
        script = site.alice.upload("nap.py")
        small = {"cpus_per_node": 1, "memory_mb": 256}
        site.alice.api.wait_until(site.alice.submit(script, args=["3600"], **small), "running")
        quiet = _minute(site, site.cluster.ssh_logins())

        logins = site.cluster.ssh_logins()
        jobs = [site.alice.submit(script, args=[str(JOB_SECONDS)], **small) for _ in range(JOBS)]
        with watching([Page(site.alice, job.id) for job in jobs[:VIEWERS]]):
            wait_for(lambda: site.alice.api.job(jobs[-1]).scheduler_id, 600)
            busy = _minute(site, logins)
    polite = busy.commands.total() <= 3 * POLLS_A_MINUTE
    yield Row(
        f"A minute with {JOBS} jobs and {VIEWERS} viewers",
        busy,
        quiet,
        f"{busy.commands.total() / POLLS_A_MINUTE:g} commands a poll",
        "no new login, ≤ 3 commands a poll, 1 `sinfo`",
        polite and not busy.logins and busy.commands["sinfo"] <= POLLS_A_MINUTE,
    )


def _minute(site: Site, logins_before: int) -> Minute:
    before = len(site.cluster.scheduler_commands())
    time.sleep(60)
    commands = Counter(site.cluster.scheduler_commands()[before:])
    return Minute(commands, site.cluster.ssh_logins() - logins_before)
