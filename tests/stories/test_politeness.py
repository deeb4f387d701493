"""What the computing centre sees does not grow with the jobs or their viewers."""

import time
from collections import Counter

import pytest

from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow
JOBS, ACCOUNTS, POLL_SECONDS = 10, 3, 1


def test_many_watched_jobs_share_one_login_and_one_listing_a_poll(portal, slurm):
    for person in (portal.bob, portal.carol, portal):
        held = person.submit(directives=["--hold"])
        person.wait_until(held, "queued")
        person.wait_until_done(person.cancel(held))
    logins, script = slurm.ssh_logins(), portal.upload("print('hello')")
    jobs = [portal.submit(script, directives=["--hold"]) for _ in range(JOBS)]
    viewers = [portal.events(portal.wait_until(job, "queued")) for job in jobs]
    assert [next(viewer)[:2] for viewer in viewers] == [("state", {"state": "queued"})] * JOBS

    began, before = time.monotonic(), len(slurm.scheduler_commands())
    wait_for(lambda: slurm.scheduler_commands()[before:].count("sinfo") >= 3)
    commands = Counter(slurm.scheduler_commands()[before:])
    polls = (time.monotonic() - began) / POLL_SECONDS + 2

    assert commands.keys() <= {"squeue", "sinfo", "sacct"}
    assert max(commands["squeue"], commands["sacct"]) <= ACCOUNTS * polls
    assert commands["squeue"] < JOBS * commands["sinfo"]
    assert commands["sinfo"] <= polls
    assert slurm.ssh_logins() == logins
