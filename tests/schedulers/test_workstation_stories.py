"""One computer with four GPUs, several users and no scheduler."""

from textwrap import dedent

import pytest

from jobs.schedulers.base import Refused, Reply
from jobs.schedulers.direct import Direct
from tests.harness.api import WAITS
from tests.harness.machine import OLD_PYTHON, require, wait_for
from tests.schedulers.captures import batch

pytestmark = pytest.mark.slow

SHOWS_GPUS = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'])\n" + dedent(WAITS)


@pytest.fixture
def portal(own_portal, workstation):
    own_portal.add_cluster("lab-pc", workstation)
    yield own_portal
    own_portal.end_all_jobs()


def gpus_of(portal, job):
    return portal.log(portal.wait_for_log(job, "waiting")).splitlines()[0]


def test_people_get_their_own_gpus_and_the_rest_wait_in_turn(portal):
    first = portal.submit(SHOWS_GPUS, gpus_per_node=2)
    assert gpus_of(portal, first) == "0,1"
    assert gpus_of(portal, portal.bob.submit(SHOWS_GPUS, gpus_per_node=1)) == "2"
    large = portal.bob.submit(SHOWS_GPUS, gpus_per_node=3)
    portal.wait_until(large, lambda now: "waiting for GPUs" in now.summary)
    small = portal.submit(SHOWS_GPUS, gpus_per_node=1)
    portal.wait_until(small, lambda now: "ahead of it" in now.summary)
    assert portal.run().state == "succeeded"
    portal.release(first)
    assert gpus_of(portal, large) == "0,1,3"
    assert portal.job(small).state == "queued"


def test_a_gpu_that_someone_uses_by_hand_is_left_alone(portal, workstation):
    with workstation.busy_gpu(0):
        assert gpus_of(portal, portal.submit(SHOWS_GPUS, gpus_per_node=2)) == "1,2"


def test_the_queue_moves_on_while_the_connection_is_down(portal, workstation):
    running = portal.wait_for_log(portal.submit(WAITS, gpus_per_node=4), "waiting")
    queued = portal.wait_until(portal.submit(gpus_per_node=4), "queued")
    with workstation.unreachable():
        portal.release(running)
        wait_for(lambda: not workstation.lists(queued.scheduler_id))
    assert [portal.wait_until_done(job).state for job in (running, queued)] == ["succeeded"] * 2


def test_a_job_whose_keeper_is_killed_ends_and_gives_back_its_gpus(portal, workstation):
    job = portal.wait_for_log(portal.submit(WAITS, gpus_per_node=4), "waiting")
    (keeper,) = (record["pid"] for record in workstation.records() if record["name"] == job.token)
    workstation.admin(f"kill -KILL {keeper}")
    assert portal.wait_until_done(job).state == "failed"
    wait_for(lambda: not workstation.processes(), what=workstation.processes)
    assert portal.run(gpus_per_node=4).state == "succeeded"


def test_the_oldest_python_will_do(workstation):
    require(OLD_PYTHON)
    direct = Direct({**workstation.options, "gpus": "1,3"})

    def ask(command):
        # As the administrator, since that Python may be in a home folder that users cannot enter.
        folder = workstation.folder / "old"
        enter = f"mkdir -p {folder}/logs; cd {folder}; PATH=/usr/local/bin:$PATH"
        done = workstation.sandbox.run(
            "sh", "-c", f"{enter}; MUSTER_PYTHON={OLD_PYTHON}; {command}"
        )
        return Reply(done.returncode, done.stdout, done.stderr)

    ask("echo 'echo $MUSTER_DIRECT_GPUS' >batch.sh")
    with pytest.raises(Refused, match="asks for 3 GPUs, and this computer has 2"):
        direct.parse_submit(ask(direct.submit_command(batch(gpus_per_node=3))))
    job_id = direct.parse_submit(ask(direct.submit_command(batch(gpus_per_node=2))))
    wait_for(lambda: direct.parse_status(ask(direct.status_command("")))[job_id].phase.is_over)
    assert ask("cat logs/scheduler.log").stdout == "1,3\n"
    assert direct.parse_inventory(ask(direct.inventory_command())).gpus == 2
