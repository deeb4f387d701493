import pytest

from tests.faults.invariants import COUNTS, EVERY_TASK_AT_EVERY_WORKER, ended_truly

pytestmark = pytest.mark.slow


def test_nothing_is_lost_with_the_brokers_messages(portal, slurm):
    running = portal.wait_for_log(portal.submit(COUNTS), "line 3")
    portal.kill("worker")
    flushed = portal.submit(COUNTS, args=["5", "0"])
    portal.redis.client.flushall()
    portal.start("worker")
    ended_truly(portal, slurm, flushed)

    portal.redis.stop()
    unannounced = portal.submit(COUNTS, args=["5", "0"])
    portal.release(running)
    portal.redis.start()

    ended_truly(portal, slurm, running)
    ended_truly(portal, slurm, unannounced)


def test_postgresql_can_restart_under_running_jobs(portal, slurm, database):
    running = portal.wait_for_log(portal.submit(COUNTS), "line 3")
    fresh = portal.submit(COUNTS, args=["20", "0"])

    database.stop()
    portal.release(running)
    slurm.wait_until(f'[ -z "$(squeue -h -j {running.scheduler_id})" ]')
    database.start()

    ended_truly(portal, slurm, running)
    assert slurm.jobs_named(ended_truly(portal, slurm, fresh).token) == 1


def test_two_workers_that_get_the_same_tasks_do_each_thing_once(portal, slurm):
    portal.start("worker-2")
    with slurm.replaced("sbatch", 'sleep 2; exec $REAL "$@"'):
        jobs = [portal.submit(COUNTS, args=["40", "0"]) for _ in range(4)]
        while portal.shell(EVERY_TASK_AT_EVERY_WORKER) < 2:
            pass

    for job in jobs:
        assert slurm.jobs_named(ended_truly(portal, slurm, job).token) == 1
    portal.kill("worker-2")
