import json
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from jobs.planning.plan import Network
from tests.harness.machine import OLD_PYTHON, require, wait_for
from tests.remote.launcher.attempts import LAUNCHER, runtime

pytestmark = pytest.mark.slow

PAIR = {"mode": "multi-worker", "nodes": 2}
HOST = socket.gethostname()


def test_a_task_gets_its_text_as_typed_in_the_c_locale(attempt):
    script = "print(sys.argv[1:] and sys.argv[2], os.environ['NOTE'], os.getcwd(), sep='|')"
    job = attempt(script, args=["--tag", "é; $(id)"], env={"NOTE": "ü `id`"})
    (job.home / ".profile").write_text("cd /; set -- other words; echo Welcome")
    job.start().finish()
    assert job.log("worker-0") == f"é; $(id)|ü `id`|{job.run}/code\n"
    assert job.log("launcher-0").startswith("Welcome\n")


def test_a_task_does_not_wait_for_the_modules_that_only_watch_it():
    require(OLD_PYTHON)
    program = "import sys, launcher.supervisor; print(*sys.modules)"
    said = subprocess.check_output([OLD_PYTHON, "-B", "-c", program], cwd=LAUNCHER.parent)
    loaded = {name.removeprefix("launcher.") for name in said.decode().split()}
    assert "task" in loaded
    assert not loaded & {"heartbeat", "stacks", "packages", "shells"}


def test_a_tasks_port_is_held_for_it(attempt):
    script = """
        host, port = config["cluster"]["worker"][config["task"]["index"]].split(":")
        try: socket.socket().bind((host, int(port)))
        except OSError: print("held")
        server = socket.socket()
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind((host, int(port)))
        server.listen(1)
    """
    job = attempt(script, **PAIR).start()
    assert job.finish()["outcome"] == "succeeded"
    assert job.log("worker-0") == job.log("worker-1") == "held\n"


def test_the_launchers_modules_and_the_users_do_not_shadow_each_other(attempt):
    setup = f"export PYTHONPATH=~/lib:{OLD_PYTHON}.missing"
    job = attempt("import roles, launcher", {"runtime": runtime(setup=setup), "entry": "a/t.py"})
    (job.home / "lib").mkdir()
    (job.home / "lib/launcher.py").write_text("print('own launcher')")
    (job.home / "lib/typing.py").write_text("raise SystemExit('an old backport')")
    (job.run / "code/roles.py").write_text("print('own roles')")
    assert job.start().finish()["outcome"] == "succeeded"
    assert job.log("worker-0") == "own roles\nown launcher\n"


def test_stock_servers_start_for_a_project_that_lives_elsewhere(attempt, tmp_path):
    job = attempt("await_files('never')", mode="in-graph")
    (job.run / "code").symlink_to((job.run / "code").rename(tmp_path / "project"))
    verdict = job.start().finish()
    # This Python has no TensorFlow, so getting as far as the import is the proof.
    assert "No module named 'tensorflow'" in job.log(verdict["task"])


def test_a_set_up_that_fails_on_one_node_names_it_and_starts_no_task(attempt):
    setup = 'if [ "$NODE" = 1 ]; then\n  source "/gone/é/bin/activate"\nfi\nexport A=1'
    job = attempt("", {"runtime": runtime(setup=setup)}, **PAIR).start(HOSTNAME="inherited")
    verdict = job.finish()
    assert (verdict["reason"], verdict["node"], verdict["host"]) == ("setup", 1, HOST)
    assert f'failed on {HOST}. `source "/gone/' in verdict["message"]
    assert "No such file or directory" in job.log("launcher-1")
    assert job.status("task-worker-0") is None
    assert job.batch.returncode == 1


def test_a_profile_that_exits_cleanly_without_running_anything_is_a_failed_set_up(attempt):
    require("tcsh")
    job = attempt()
    (job.home / ".profile").write_text("exec tcsh")
    verdict = job.start().finish()
    assert verdict["reason"] == "setup"
    assert "ran exit or exec before Python" in verdict["message"]


def test_a_term_that_reaches_only_the_set_up_is_not_blamed_on_the_environment(attempt):
    verdict = attempt("", {"runtime": runtime(setup="kill -TERM $$")}).start().finish()
    assert verdict["outcome"] == "interrupted"


def test_a_harmless_failing_line_is_a_warning(attempt):
    verdict = attempt("", {"runtime": runtime(setup="ls /gone\nexport A=1")}).start().finish()
    assert verdict["outcome"] == "succeeded"
    assert verdict["warnings"] == ["In the environment's set-up, `ls /gone` failed."]


def test_a_set_up_that_hangs_is_given_up_on(attempt):
    job = attempt("", {"runtime": runtime(setup="sleep 600"), "startup_seconds": 0})
    verdict = job.start().finish()
    assert verdict["reason"] == "setup"
    assert verdict["message"].endswith("It had not finished after 0 s.")


def test_the_set_ups_watcher_ends_even_if_all_around_it_was_killed(attempt):
    job = attempt("", {"runtime": runtime(setup="sleep 600")}).start()

    def parents_of(*command):
        found = (pid for pid, words in job.processes().items() if words == list(command))
        with suppress(psutil.NoSuchProcess):
            return [psutil.Process(pid).ppid() for pid in found]

    wait_for(lambda: parents_of("sleep", "600"))
    [watcher] = wait_for(lambda: parents_of("sleep", "1"))
    for pid in job.processes().keys() - {watcher}:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).ppid() != watcher:
                psutil.Process(pid).kill()
    (job.folder / "status/verdict.json").write_text('{"outcome": "interrupted"}')
    assert job.finish()


def test_a_node_that_never_starts_is_named(attempt):
    verdict = attempt("", {"startup_seconds": 1}, **PAIR).start(nodes=[0]).finish()
    assert (verdict["reason"], verdict["node"]) == ("startup", 1)
    assert verdict["message"] == "After 1 s the job was still waiting for node 1 (never started)."


def test_a_node_that_cannot_be_reached_is_named(attempt):
    job = attempt("", {"startup_seconds": 1}, **PAIR)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        link = "{}:{}".format(*closed.getsockname())
        (job.folder / "status").mkdir()
        record = {"host": "n02", "link": link, "addresses": {}}
        (job.folder / "status/node-1.json").write_text(json.dumps(record))
        verdict = job.start(nodes=[0]).finish()
    assert (verdict["reason"], verdict["host"]) == ("startup", "n02")
    assert verdict["message"] == f"{HOST} cannot reach n02 at {link}: Connection refused."


def test_a_starter_that_starts_nothing_fails_the_job(attempt):
    assert attempt().start(nodes=[]).finish()["reason"] == "startup"


def test_tasks_are_addressed_by_the_sites_interface(attempt):
    job = attempt("", {"network": Network(interface="lo")}, **PAIR).start()
    assert job.finish()["outcome"] == "succeeded"
    assert job.status("node-1")["addresses"]["worker-1"].startswith("127.0.0.1:")


def test_a_missing_interface_is_reported_with_those_that_exist(attempt):
    verdict = attempt("", {"network": Network(interface="ib7")}).start().finish()
    assert verdict["reason"] == "startup"
    assert "interface ib7. Its interfaces are lo" in verdict["message"]


def test_a_duplicate_scheduler_job_does_not_train(attempt):
    job = attempt("print('once'); await_files('go')").start(job_id="17")
    wait_for(lambda: job.status("task-worker-0"))
    first = job.batch
    assert job.start(job_id="18").batch.wait() == 1
    job.touch("go")
    job.batch = first
    assert job.finish()["outcome"] == "succeeded"
    assert job.log("worker-0") == "once\n"
    assert not (job.run / "attempts/2").exists()


def test_a_requeued_job_goes_on_in_the_next_attempt(attempt):
    job = attempt("print(os.environ['MUSTER_ATTEMPT'], os.environ['MUSTER_OUTPUT_DIR'])")
    for _ in range(3):
        job.start().finish()
    for number in (1, 2, 3):
        job.folder = job.run / f"attempts/{number}"
        assert job.log("worker-0") == f"{number} {job.run}/output\n"
        assert bool(job.status("requeued")) == (number < 3)
