import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.harness.machine import wait_for

pytestmark = pytest.mark.slow

SERVED = {"mode": "parameter-server", "nodes": 2, "own_servers": True}
PAIR = {"mode": "multi-worker", "nodes": 2}


def test_the_chiefs_success_stops_servers_that_ignore_term(attempt):
    script = """
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if me != "chief-0": forever()
        await_files("ps-0", "worker-0", "worker-1")
        print("done")
    """
    job = attempt(script, **SERVED).start()
    verdict = job.finish()
    assert (verdict["outcome"], verdict["warnings"]) == ("succeeded", [])
    assert verdict["logs"]["chief-0"] == job.status("result")["logs"]["chief-0"] == 5
    assert job.batch.returncode == 0
    assert job.status("task-chief-0")["exit_code"] == 0
    for name in ("ps-0", "worker-0", "worker-1"):
        record = job.status(f"task-{name}")
        assert (record["state"], record["exit_code"]) == ("stopped", None)


def test_a_task_that_fails_ends_the_job_and_is_named(attempt):
    script = """
        if me == "worker-0": forever()
        await_files("worker-0")
        sys.exit(99)
    """
    job = attempt(script, **PAIR).start()
    verdict = job.finish()
    assert (verdict["reason"], verdict["task"], verdict["node"]) == ("task", "worker-1", 1)
    assert verdict["message"].startswith("worker-1 exited with code 99 on ")
    assert job.batch.returncode == 1


def test_a_killed_task_is_blamed_before_the_peer_that_it_takes_down(attempt):
    script = """
        if me == "worker-1":
            await_files("worker-0")
            os.kill(os.getpid(), signal.SIGKILL)
        touch(me)
        record = "../attempts/1/status/task-worker-1.json"
        while not (os.path.exists(record) and json.load(open(record))["ended"]): time.sleep(0.01)
        sys.exit(1)
    """
    verdict = attempt(script, **PAIR).start().finish()
    assert verdict["message"].startswith("worker-1 was killed by SIGKILL")


@pytest.mark.parametrize(("deaths", "outcome"), [(3, "succeeded"), (4, "failed")])
def test_a_worker_under_a_coordinator_is_restarted_three_times(attempt, deaths, outcome):
    script = f"""
        if me == "chief-0": sys.exit(await_files("worker-1"))
        if me == "worker-1":
            print(config["cluster"]["worker"][1])
            for death in map(str, range({deaths})):
                if not exists(death): touch(death); sys.exit(1)
        forever()
    """
    job = attempt(script, **SERVED).start()
    verdict = job.finish()
    assert verdict["outcome"] == outcome
    assert verdict["warnings"] == ["worker-1 died and was restarted 3 times."]
    assert job.log("worker-1").split() == [job.status("node-1")["addresses"]["worker-1"]] * 4


def test_a_failed_evaluator_is_only_a_warning(attempt):
    job = attempt("sys.exit(3 if me == 'evaluator-0' else await_files('go'))", evaluator=True)
    job.start()
    wait_for(lambda: (job.status("task-evaluator-0") or {}).get("exit_code"))
    job.touch("go")
    verdict = job.finish()
    assert verdict["outcome"] == "succeeded"
    assert verdict["warnings"] == job.status("result")["warnings"]
    assert verdict["warnings"] == ["evaluator-0 exited with code 3. Training went on without it."]


def test_a_worker_that_outstays_the_grace_period_is_stopped_with_a_warning(attempt):
    script = "await_files('worker-1') if me == 'worker-0' else forever()"
    job = attempt(script, {"grace_seconds": 0.2}, mode="between-graph", nodes=2).start()
    verdict = job.finish()
    assert verdict["outcome"] == "succeeded"
    assert verdict["warnings"][0].startswith("worker-1 was still running 0.2 s after")


def test_a_job_that_waits_for_all_lets_the_slow_worker_finish(attempt):
    script = """
        if me == "ps-0": forever()
        if me == "worker-1": await_files("worker-0"); time.sleep(0.5)
        touch(me)
    """
    job = attempt(script, {"grace_seconds": 0}, mode="between-graph", nodes=2, wait_for_all=True)
    assert job.start().finish()["warnings"] == []
    assert job.status("task-worker-1")["exit_code"] == 0


def test_a_signalled_job_is_interrupted_even_if_its_script_exits_cleanly(attempt):
    script = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(print('saved'))); forever()"
    job = attempt(script, **PAIR).start().await_files("worker-0", "worker-1")
    job.signal(signal.SIGTERM)
    assert job.finish()["outcome"] == "interrupted"
    assert job.log("worker-1") == "saved\n"
    assert job.status("task-worker-1")["state"] == "stopped"
    assert job.status("result")
    assert job.batch.returncode == 1


def test_a_burst_of_signals_is_one_interruption(attempt):
    job = attempt("touch(me); forever()", **PAIR).start().await_files("worker-0", "worker-1")
    shells = [pid for pid, words in job.processes().items() if "node.sh" in " ".join(words)]
    assert shells
    while not job.status("verdict"):
        for pid in shells:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
    assert job.finish()["outcome"] == "interrupted"
    assert "status.sh" not in job.log("launcher-0") + job.log("launcher-1")


@pytest.mark.parametrize("handler", ["signal.SIG_DFL", "lambda *_: sys.exit(0)"])
def test_a_task_that_gets_the_time_limits_signal_first_is_not_judged(attempt, handler):
    job = attempt(f"signal.signal(signal.SIGTERM, {handler}); forever()")
    job.start().await_files("worker-0")
    (job.folder / "status/started.json").write_text(json.dumps({"time": time.time() - 3600}))
    supervisor = job.supervisor(0)
    task = next(pid for pid, words in job.processes().items() if words[-1:] == ["train.py"])
    os.kill(task, signal.SIGTERM)
    wait_for(lambda: job.status("task-worker-0")["ended"])
    os.kill(supervisor, signal.SIGTERM)
    assert job.finish()["outcome"] == "interrupted"


def test_an_early_warning_signal_does_not_end_the_job(attempt):
    job = attempt("touch(me); await_files('go')").start().await_files("worker-0")
    job.signal(signal.SIGUSR1)
    job.touch("go")
    assert job.finish()["outcome"] == "succeeded"


FAMILY = """
    subprocess.Popen(["sleep", "600"], env={"HOME": os.environ["HOME"]})
    subprocess.Popen(["sleep", "600"], start_new_session=True)
"""


def test_children_that_hold_the_log_open_do_not_hold_up_the_job(attempt):
    assert attempt(FAMILY).start().finish()["outcome"] == "succeeded"


def test_no_descendant_outlives_a_job_that_is_killed_without_warning(attempt):
    job = attempt(FAMILY + "    forever()").start().await_files("worker-0")
    assert list(job.processes().values()).count(["sleep", "600"]) == 2
    job.signal(signal.SIGKILL)
    assert job.finish() is None


@pytest.mark.parametrize("with_its_wrapper", [False, True])
def test_a_killed_supervisor_fails_the_job_and_names_its_node(attempt, with_its_wrapper):
    job = attempt("forever()", **PAIR).start().await_files("worker-0", "worker-1")
    supervisor = job.supervisor(1)
    wrapper = int(Path(f"/proc/{supervisor}/stat").read_text().split()[3])
    if with_its_wrapper:
        os.kill(wrapper, signal.SIGSTOP)
    os.kill(supervisor, signal.SIGKILL)
    if with_its_wrapper:
        os.kill(wrapper, signal.SIGKILL)
    verdict = job.finish()
    assert (verdict["outcome"], verdict["reason"], verdict["node"]) == ("failed", "node", 1)
