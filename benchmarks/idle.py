"""What an idle `muster serve` costs, and how soon it starts a job, beside one that polls."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from unittest import mock

from benchmarks.rig import processes
from benchmarks.rig.rows import Row, Spread, interleaved
from benchmarks.rig.site import Site, fall_out_of_step, site_on
from tests.harness import portal as harness
from tests.harness.api import Job
from tests.harness.machine import wait_for
from tests.testbed.slurm import SlurmCluster

ACCOUNTS, PAST_JOBS, SECONDS = 10, 2000, 60
PAIRS, LOST_PAIRS = 7, 3
STOCK = [sys.executable, "-m", "benchmarks.rig.stock_serve"]
HISTORY = f"""
from benchmarks.rig import history
history.write({PAST_JOBS})
Account.objects.update(polled_at=None, poll_due=Job.objects.first().created)
"""
# An idle account is polled every two minutes. In time, the polls of many drift apart.
SPREAD_POLLS = f"""
from datetime import timedelta
from django.utils import timezone
for turn, account in enumerate(Account.objects.all()):
    account.poll_due = timezone.now() + timedelta(seconds=(turn + 0.5) * 120 / {ACCOUNTS})
    account.save(update_fields=["poll_due"])
"""
# Without Redis, this process's message reaches no worker.
CREATE = """
from jobs import submission
user = User.objects.get(username="member0")
result = submission.create(submission.draft(user, {spec!r})).pk
"""
DELAY = """
job = Job.objects.get(pk={job})
result = (job.events.filter(state=State.QUEUED).first().at - job.created).total_seconds()
"""


def measure() -> Iterator[Row]:
    with SlurmCluster() as slurm, ExitStack() as stack:
        ours, theirs = (_site(stack, slurm, command) for command in (harness.MUSTER, STOCK))
        _delays(_by_the_api, ours, theirs, 1)  # a process's first job also loads code
        sent = _delays(_by_the_api, ours, theirs, PAIRS)
        found = _delays(_by_another_process, ours, theirs, LOST_PAIRS)
        percent, stock = _percents_of_a_core(ours, theirs)
    yield Row(
        "An idle `muster serve`",
        f"{percent:.2f}% of a core",
        f"{stock:.2f}% of a core",
        f"{percent / stock:.2f}×",
        "< 1%",
        percent < 1,
    )
    ratio = sent[0].over(sent[1])
    yield Row(
        "From idle, a job's submission to its queueing", *sent, ratio, "≤ 1×", ratio.median <= 1
    )
    # Either side finds it at its next tick, which is a random part of a second away.
    wait = found[0].median - sent[1].median
    yield Row(
        "The same, if its message is lost",
        *found,
        f"{wait:.0f} ms more than the baseline above",
        "≤ 1 s more",
        wait <= 1000,
    )


def _site(stack: ExitStack, slurm: SlurmCluster, command: list[str]) -> Site:
    """With a year of jobs behind it, and all of its accounts logged in."""
    site = stack.enter_context(site_on(slurm, ACCOUNTS, sqlite=True))
    site.portal.kill()
    site.portal.shell(HISTORY)
    with mock.patch.object(harness, "MUSTER", command):
        site.portal.start()
    wait_for(
        lambda: not site.portal.shell("result = Account.objects.filter(polled_at=None).count()")
    )
    return site


def _delays(
    submit: Callable[[Site, int], int], ours: Site, theirs: Site, pairs: int
) -> tuple[Spread, Spread]:
    scripts = {site: site.alice.upload("nap.py") for site in (ours, theirs)}

    def delay(site: Site) -> float:
        fall_out_of_step()
        job = submit(site, scripts[site])
        site.alice.api.wait_until_settled(Job(id=job))
        return 1000 * float(site.portal.shell(DELAY.format(job=job)))

    first, second = interleaved(lambda: delay(ours), lambda: delay(theirs), pairs)
    return Spread(first, " ms", 0), Spread(second, " ms", 0)


def _by_the_api(site: Site, script: int) -> int:
    return int(site.alice.submit(script, args=["0"]).id)


def _by_another_process(site: Site, script: int) -> int:
    return int(site.portal.shell(CREATE.format(spec=site.alice.api.spec(script, args=["0"]))))


def _percents_of_a_core(*sites: Site) -> list[float]:
    for site in sites:
        processes.wait_until_idle(site)
        site.portal.shell(SPREAD_POLLS)
    serves = [list(processes.parts_of(site).values()) for site in sites]
    before = [processes.cpu_seconds(serve) for serve in serves]
    time.sleep(SECONDS)
    after = [processes.cpu_seconds(serve) for serve in serves]
    return [100 * (end - start) / SECONDS for start, end in zip(before, after, strict=True)]
