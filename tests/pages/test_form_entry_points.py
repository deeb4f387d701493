"""A module, a shell script or a command, in the form and on the pages of its job."""

import json
import re

import pytest
from pytest_django.asserts import assertContains

from jobs import submission
from jobs.metrics.differences import differences
from jobs.models import Job, Preset, State, Sweep
from tests.harness.projects import MULTI_WORKER, add_project
from tests.pages.posted_form import Form

pytestmark = pytest.mark.slow

PACKAGE = {
    "pkg/__init__.py": "",
    "pkg/data.py": "",
    "pkg/train.py": "from . import data\nif __name__ == '__main__':\n    print(data)",
    "pkg/spread.py": MULTI_WORKER,
    "report.py": "print(1)",
}
COMMAND = "nvidia-smi -L"


@pytest.fixture
def form(cast, life):
    return Form(cast.browser(cast.bob))


def test_a_file_with_relative_imports_runs_as_a_module_until_something_else_is_typed(cast, form):
    form.drop(cast.bob, PACKAGE).type(args="--lr 1")
    assert form.will_run.startswith("Runs python -m pkg.train --lr 1 from ")
    assert (form.type(entry="report.py")["module"], form.errors) == ("", {})
    assert form.said == "As the job runs a file: Module was cleared."
    assert form.type(entry="")["module"] == "pkg.train"
    assert form.type(module="").submit().plan.entry_point == "pkg/train.py"


def test_the_fix_for_relative_imports_takes_the_place_of_a_typed_file(cast, form):
    form.drop(cast.bob, PACKAGE).type(entry="pkg/train.py")
    (fix,) = (each["fix"] for each in form.preview.warnings if "module" in each["button"])
    assert form.type(**json.loads(fix)).submit().plan.entry_point == "python -m pkg.train"


def test_the_mode_suits_the_file_of_a_typed_module(cast, form):
    form.drop(cast.bob, PACKAGE).type(module="pkg.spread")
    assert form.said.startswith("To suit `pkg/spread.py`: Mode is now Multi-worker")
    assert form.type(module="installed.train")["mode"] == "single"
    assert form.will_run.startswith("Runs python -m installed.train in the folder of ")


def test_a_typed_module_and_a_typed_command_are_both_kept_and_refused(cast, form):
    form.drop(cast.bob, PACKAGE).type(module="pkg.spread", command=COMMAND)
    assert (form["module"], list(form.errors)) == ("pkg.spread", ["command"])
    assert form.will_run == "Give only one of a file, a module and a command."


def test_a_typed_command_beats_a_batch_files_script_and_says_so(cast, form):
    form.drop(cast.bob, PACKAGE).type(command=COMMAND).paste("#SBATCH -t 5", "python report.py")
    assertContains(form.page, "Command keeps what you typed")
    assert (form["entry"], form.preview.entry_point) == ("", COMMAND)
    assert form.type(command="").submit().plan.entry_point == "report.py"


def test_a_batch_files_own_choice_of_a_file_beats_the_suggested_module(cast, form):
    form.paste("#SBATCH -t 5", "python pkg/train.py").drop(cast.bob, PACKAGE)
    assert form.submit().plan.entry_point == "pkg/train.py"


@pytest.mark.parametrize("imported_first", [True, False])
def test_a_batch_files_module_and_mode_run_in_either_order(cast, form, imported_first):
    lines = (
        "#SBATCH -N 2 --gres=gpu:2",
        "srun torchrun --nnodes 2 --nproc_per_node 2 -m pkg.spread",
    )
    steps = [lambda: form.paste(*lines), lambda: form.drop(cast.bob, PACKAGE)]
    for step in steps if imported_first else reversed(steps):
        step()
    plan = form.submit().plan
    assert (plan.entry_point, plan.mode, len(plan.tasks)) == ("python -m pkg.spread", "pytorch", 4)


def test_a_shell_script_is_offered_and_shown_with_the_shell_that_it_names(cast, form):
    form.drop(cast.bob, {"train.py": "", "run.sh": "#!/bin/bash -l\npython train.py\n"})
    assertContains(form.page, '<option value="run.sh">')
    (task,) = form.type(entry="run.sh", args="--lr 1").preview.tasks
    assert task.command == "/bin/bash -l run.sh --lr 1"
    assert task.role_variables["MUSTER_NODE_COUNT"] == "1"
    assertContains(form.browser.get(f"/jobs/{form.submit().pk}/details/"), task.command)


def test_a_command_needs_no_script_and_several_nodes_make_it_ranks(form):
    form.type(command="hostname\r\ndate", nodes=2)
    assert form.will_run == "Every task runs hostname date in an empty folder, with no script."
    assert [task.role_variables["MUSTER_NODE_RANK"] for task in form.preview.tasks] == ["0", "1"]
    spec = form.submit().spec
    assert (spec.script, spec.command, spec.mode) == (None, "hostname\ndate", "ranks")


def test_a_launcher_that_joins_the_nodes_is_run_once_on_each(form):
    form.type(command="torchrun --node-rank $MUSTER_NODE_RANK ~/train.py", gpus_per_node=4)
    assert form.said.startswith("To suit the command: Mode is now Ranks")
    assert [task.gpus for task in form.preview.plan.tasks] == [4, 4]


def test_a_module_needs_a_script(form):
    reply = form.browser.post("/jobs/new", form.type(module="pkg.train").boxes)
    assert list(reply.context["form"].errors) == ["script"]


@pytest.mark.parametrize(
    ("files", "typed"),
    [
        (PACKAGE, {"module": "pkg.spread", "mode": "pytorch", "gpus_per_node": 2}),
        (PACKAGE, {"module": "installed.train", "mode": "jax", "checkpoint_seconds": 30}),
        (PACKAGE, {"command": COMMAND, "args": "-q"}),
        (None, {"command": COMMAND, "mode": "ranks", "workers_per_node": 2, "ps": 1}),
    ],
)
def test_run_again_a_preset_and_a_sweep_give_the_same_job_to_anyone(cast, form, files, typed):
    job = (form.drop(cast.bob, files) if files else form).type(**typed).submit()
    form.browser.post("/presets", form.boxes | {"preset_name": "Usual"})
    form.browser.post("/jobs/new", form.type(grid="--seed 1 2").boxes)
    sweep = Sweep.objects.get()
    assert {run.plan.entry_point for run in sweep.jobs.all()} == {job.plan.entry_point}
    for person in (cast.bob, cast.carol):
        browser = cast.browser(person)
        for query in (f"from={job.pk}", f"preset={Preset.objects.get().pk}"):
            assert Form(browser, query).submit().spec == job.spec
        assert Form(browser, f"sweep={sweep.pk}").preview.entry_point == job.plan.entry_point


@pytest.mark.parametrize(("name", "next_name"), [("", "date"), ("mine", "mine")])
def test_a_job_named_for_its_command_lends_that_name_to_no_other(form, name, next_name):
    job = form.type(command=COMMAND, name=name).submit()
    assert Form(form.browser, f"from={job.pk}").type(command="date").submit().name == next_name


def test_a_jobs_module_does_not_carry_over_to_a_script_without_it(cast, form):
    job = form.drop(cast.bob, PACKAGE).submit()
    again = Form(form.browser, f"from={job.pk}").drop(cast.bob, {"mine.py": ""})
    assert "this script has no `pkg.train`" in again.said
    assert again.submit().plan.entry_point == "mine.py"


@pytest.mark.parametrize("typed", [{"module": "pkg.spread"}, {"command": COMMAND}])
def test_newer_code_is_run_or_resumed_in_the_way_that_the_job_ran(cast, form, typed):
    script = add_project(cast.bob, PACKAGE, origin="laptop").script_id
    job = form.type(script=script, **typed).submit()
    submission.cancel(job, by=cast.bob)
    Job.objects.update(state=State.FAILED)
    add_project(cast.bob, PACKAGE | {"pkg/data.py": "x = 1"}, origin="laptop")

    details = form.browser.get(f"/jobs/{job.pk}/details/")
    assertContains(details, "Resume with version 2")
    assert form.browser.get(details.context["editor_url"]).status_code == 200
    for query in (f"from={job.pk}", f"from={job.pk}&script={script}&script_version=2"):
        draft = Form(form.browser, query).preview.draft
        assert (draft.plan.entry_point, draft.script_version.number) == (job.plan.entry_point, 2)
    chosen = Form(form.browser, f"from={job.pk}&script={script}&entry=report.py")
    assert chosen.preview.draft.plan.entry_point == "report.py"


def test_no_page_of_a_job_without_a_script_leads_to_the_hidden_one(cast, form):
    job, other = form.type(command=COMMAND).submit(), cast.job()
    lines = [f'File "/runs/{job.token}/code/made.py", line 3']
    diagnosis = {"task": "worker-0", "message": "It broke.", "fix": "", "lines": lines}
    Job.objects.filter(pk=job.pk).update(state=State.FAILED, diagnosis=diagnosis)
    tabs = ("", "details/", "files/", "history/", "metrics/", "stacks/")
    pages = [
        *(f"/jobs/{job.pk}/{tab}" for tab in tabs),
        *("/", "/jobs/", "/labs/vision/", "/scripts/?show=examples", f"/jobs/new?from={job.pk}"),
        f"/compare/?job={job.pk}&job={other.pk}",
    ]
    hidden = job.script_version.script
    mention = rf"(/scripts/|script=){hidden.pk}\b|{hidden.name}(, version| v)"
    for browser in (form.browser, cast.browser(cast.alice)):
        for address in pages:
            page = browser.get(address)
            assert page.status_code == 200, address
            assert not re.search(mention, page.text), address
        assertContains(browser.get(f"/jobs/{job.pk}/details/"), f"<code>{COMMAND}</code>")
        for address in (f"/scripts/{hidden.pk}/?version=1", f"/jobs/new?script={hidden.pk}"):
            assert browser.get(address).status_code == 404


def test_compare_names_what_each_job_ran_and_counts_the_workers_that_it_had(cast, form):
    first = form.type(command=COMMAND, gpus_per_node=2, mode="pytorch", nodes=1).submit()
    form.drop(cast.bob, PACKAGE).type(command="", workers_per_node=2, checkpoint_seconds=30)
    second = form.submit()
    assert dict(differences([first, second], cast.bob)) == {
        "Script": [None, f"{second.script_version.script} v1"],
        "Entry": [COMMAND, "python -m pkg.train"],
        "Checkpoint seconds": [None, "30"],
    }


def test_a_key_in_a_command_is_pointed_out_before_a_preset_shares_it(form):
    assertContains(form.type(command="HF_TOKEN=hunter2-0451 python a.py").page, "looks like a key")
