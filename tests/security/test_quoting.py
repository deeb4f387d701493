"""Text stays text in the real shells. tests/transport does the same for commands over SSH."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.planning.plan import make_plan
from jobs.planning.spec import read_spec
from jobs.schedulers import SCHEDULERS
from jobs.schedulers.base import Batch
from tests.harness.machine import require
from tests.remote.launcher.attempts import LAUNCHER

SEEDED = settings(max_examples=20, derandomize=True, database=None, deadline=None)
AWKWARD = st.sampled_from([*"!\t'\"`$\\{}[]*?~#;&|<> é-", "$(id)", "$HOME", "!!", "\n"])
WORDS = st.lists(AWKWARD | st.characters(codec="utf-8", min_codepoint=1), max_size=8).map("".join)
SPEC = read_spec({"script": 1, "cluster": "falcon", "mode": "single"})


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "csh"])
def test_any_arguments_pass_through_a_set_up_as_typed(tmp_path, shell):
    require("tcsh")
    (tmp_path / "setup").write_text("true\n")
    enter = ["/bin/bash", LAUNCHER / "enter.sh", shell, "setup", "/usr/bin/printf", "", r"%s\0"]
    env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}

    @SEEDED
    @given(st.lists(WORDS, min_size=1, max_size=8))
    def check(words):
        done = subprocess.run([*enter, *words], env=env, cwd=tmp_path, capture_output=True)
        assert done.stdout.decode().split("\0")[:-1] == words

    check()


@pytest.mark.parametrize("key", SCHEDULERS)
def test_any_run_folder_reaches_the_batch_script_as_it_is(key):
    scheduler, plan = SCHEDULERS[key](), make_plan(SPEC, "train.py")

    @SEEDED
    @given(WORDS.filter(str.isprintable))
    def check(name):
        script = scheduler.batch_script(Batch(SPEC, plan, "token", f"/{name}", 1))
        # It stops at its first use of the folder.
        command = ["/bin/bash", "-c", f'source() {{ printf %s "$1"; exit; }}\n{script}']
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.stdout, done.stderr) == (f"/{name}/launcher/attempt.sh", "")

    check()
