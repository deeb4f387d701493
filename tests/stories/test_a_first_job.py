import pytest

pytestmark = pytest.mark.slow


def test_a_script_runs_on_slurm_and_is_charged(portal, slurm):
    job = portal.run("print('hello')", gpus_per_node=2)

    assert job.state == "succeeded", portal.account_of(job)
    assert portal.log(job) == "hello\n"
    assert job.task("worker-0")["exit_code"] == 0
    assert slurm.jobs_named(job.token) == 1
    assert portal.wait_until_settled(job).gpu_hours < 0.1
