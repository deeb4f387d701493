"""A press of Retry is stored, so it outlasts whatever keeps it from the scheduler."""

from contextlib import contextmanager

import pytest

from tests.faults.invariants import COUNTS, ended_truly

pytestmark = pytest.mark.slow


@contextmanager
def no_worker(portal, slurm, job):
    portal.kill("worker")
    yield
    portal.redis.client.flushall()
    portal.start("worker")


@contextmanager
def no_broker(portal, slurm, job):
    portal.redis.stop()
    try:
        yield
    finally:
        portal.redis.start()


@contextmanager
def no_cluster(portal, slurm, job):
    with slurm.unreachable():
        portal.wait_until(job, lambda now: "unreachable" in now.conditions)
        yield
        portal.wait_until(job, lambda now: "unreachable" in now.conditions)


@pytest.mark.parametrize("outage", [no_worker, no_broker, no_cluster])
def test_a_retry_during_an_outage_is_carried_out_afterwards(portal, slurm, outage):
    job = portal.submit(COUNTS, args=["5", "0"], directives=["--hold"])
    job = portal.wait_until(job, lambda now: now.conditions == ["needs_attention"])
    with outage(portal, slurm, job):
        portal.press_retry(job)
    ended_truly(portal, slurm, job)
