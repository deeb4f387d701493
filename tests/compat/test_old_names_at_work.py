"""Old names do what they did, say where they have gone, and are not used by Muster itself."""

import ast
import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from jobs.compat.moved_modules import MODULES
from jobs.compat.moved_names import NAMES
from jobs.quotas.admission_queue import AdmissionQueue
from jobs.quotas.quota_usage import QuotaUsage
from jobs.runtime import dispatch

ROOT = Path(__file__).parents[2]
old_names = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def test_an_old_path_gives_the_same_module_and_warns_at_the_line_that_imports_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "jobs.dispatch", raising=False)
    with pytest.warns(DeprecationWarning, match="It is now jobs.runtime.dispatch") as caught:
        import jobs.dispatch as old
    assert old is dispatch
    assert [warning.filename for warning in caught] == [__file__]


def test_an_old_name_warns_at_the_line_that_uses_it():
    with pytest.warns(DeprecationWarning, match="It is now jobs.submission.create") as caught:
        from jobs.lifecycle import create
    assert create is pkgutil.resolve_name("jobs.submission:create")
    assert {warning.filename for warning in caught} == {__file__}


@old_names
def test_a_released_program_submits_and_cancels_a_job(cast):
    from jobs import lifecycle, wakeups
    from jobs.lifecycle import states

    heard = []
    job = lifecycle.create(lifecycle.draft(cast.bob, cast.spec()))
    with wakeups.listening(lambda *hint: heard.append(hint), "topic"):
        wakeups.publish("topic")
    lifecycle.cancel(job, by=cast.bob)
    with states.locked(job.pk) as job:
        assert (job.state, heard) == ("cancelled", [("topic", "changed")])


@old_names
def test_renamed_arguments_and_attributes_answer_to_their_old_names(cast):
    from jobs.quotas.line import Line

    usage = QuotaUsage(cast.vision)
    queue = Line(standing=usage, waiters=[])
    assert isinstance(queue, AdmissionQueue)
    assert queue.standing is usage


@old_names
def test_a_star_import_brings_the_old_names():
    names = {}
    exec("from jobs.workers import *", names)
    assert names["Seat"] is names["WorkerSlot"]


@old_names
def test_a_list_view_can_still_be_called_with_a_page(cast):
    from portal.api.jobs import Filters, list_jobs
    from portal.api.labs import list_members
    from portal.api.paging import Page

    request, job = SimpleNamespace(user=cast.bob), cast.job()
    members = list_members(request, "vision", Page(limit=1, offset=1))
    assert ([each.user for each in members["items"]], members["count"]) == ([cast.bob], 3)
    jobs = list_jobs(request, filters=Filters(state=["running"], limit=1))
    assert [each["id"] for each in jobs["items"]] == [job.pk]


@pytest.mark.slow
@pytest.mark.parametrize("module", ["portal.redaction", "jobs.uploads.batch.slurm"])
def test_an_old_path_works_as_a_programs_first_import(module):
    assert subprocess.run([sys.executable, "-c", f"import {module}"], cwd=ROOT).returncode == 0


@pytest.mark.slow
def test_a_moved_module_is_still_an_attribute_of_its_package():
    program = "import portal, jobs.uploads; jobs.uploads.advice, jobs.locks, portal.redaction"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


@pytest.mark.slow
def test_a_moved_script_still_runs_by_its_old_name():
    command = [sys.executable, "-m", "jobs.remote.versions"]
    assert 'muster-result: {"found": {"python"' in subprocess.check_output(
        command, cwd=ROOT, text=True
    )


def test_no_module_has_taken_a_moved_ones_path():
    paths = (ROOT / old.replace(".", "/") for old in MODULES)
    taken = [path for path in paths if path.with_suffix(".py").exists() or any(path.glob("*.py"))]
    assert taken == []


def test_no_old_name_is_hidden_by_a_new_one_that_means_something_else():
    for old, new in NAMES.items():
        module, _, name = old.partition(":")
        today = vars(importlib.import_module(MODULES.get(module, module)))
        assert name not in today or today[name] is pkgutil.resolve_name(new), old


def test_muster_imports_nothing_by_an_old_name():
    old = {*MODULES, *(name.replace(":", ".") for name in NAMES)}
    sources = (path for top in ("jobs", "portal") for path in (ROOT / top).rglob("*.py"))
    imported = {
        name
        for path in sources
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ImportFrom)
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    }
    assert imported & old == set()
