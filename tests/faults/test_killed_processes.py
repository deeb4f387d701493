import pytest
import requests

from tests.faults.invariants import COUNTS, ended_truly
from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow


def test_a_job_submitted_while_no_worker_lives_runs_later(portal, slurm):
    portal.kill("worker")
    job = portal.submit(COUNTS, args=["5", "0"])
    assert job.state == "submitting"
    portal.start("worker")

    job = ended_truly(portal, slurm, job)
    assert slurm.jobs_named(job.token) == 1


@pytest.mark.parametrize(
    "sbatch",
    ['PAUSE; exec $REAL "$@"', 'id=$($REAL "$@"); PAUSE; echo $id'],
    ids=["before-slurm-hears", "after-slurm-hears"],
)
def test_a_worker_killed_during_sbatch_does_not_submit_twice(portal, slurm, sbatch):
    paused = slurm.home() / "paused"
    pause = f"touch {paused}; while [ -e {paused} ]; do sleep 0.1; done"
    with slurm.replaced("sbatch", sbatch.replace("PAUSE", pause)):
        job = portal.submit(COUNTS, args=["5", "0"])
        wait_for(paused.exists)
        portal.kill("worker")
    logins = slurm.ssh_logins()
    portal.start("worker")
    wait_for(lambda: slurm.ssh_logins() > logins)
    paused.unlink()

    job = ended_truly(portal, slurm, job)
    assert slurm.jobs_named(job.token) == 1


def test_jobs_start_and_finish_while_the_whole_portal_is_dead(portal, slurm):
    running = portal.wait_for_log(portal.submit(COUNTS), "line 3")
    held = {"directives": ["--hold"]}
    good, bad = (portal.submit(COUNTS, args=["20", code], **held) for code in "03")
    good, bad = (portal.wait_until(job, "queued") for job in (good, bad))

    portal.kill()
    portal.release(running)
    slurm.admin(f"scontrol release {good.scheduler_id},{bad.scheduler_id}")
    slurm.wait_until('[ -z "$(squeue -h)" ]')
    portal.start()

    ended_truly(portal, slurm, running)
    ended_truly(portal, slurm, good)
    assert ended_truly(portal, slurm, bad, "failed").task("worker-0")["exit_code"] == 3


def test_a_stream_goes_on_where_the_killed_web_process_left_it(portal, slurm):
    job, heard, last_id = portal.submit(COUNTS), [], None

    def listen():
        nonlocal last_id
        for name, data, event_id in portal.events(job, last_id):
            last_id = event_id
            if name == "log" and data["task"] == "worker-0":
                heard.append(data["text"])
                yield

    stream = listen()
    for _ in range(5):
        next(stream)
    portal.kill("web", "worker")
    with pytest.raises(requests.RequestException):
        list(stream)
    portal.start()
    portal.release(job)
    list(listen())

    ended_truly(portal, slurm, job)
    assert "".join(heard) == portal.log(job)
