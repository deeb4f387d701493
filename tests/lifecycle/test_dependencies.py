"""One job after another: waiting, going on, and being cancelled for a parent's failure."""

from types import SimpleNamespace

import pytest

from jobs import submission
from jobs.errors import Invalid
from jobs.labs import deletion_requests
from jobs.lifecycle import dependencies, staging
from jobs.lifecycle.states import move
from jobs.models import Job, Notice, Reservation, State
from jobs.models.rows import locked
from jobs.remote.stage import Cannot, link
from jobs.scripts.library import Source, add_script
from jobs.upkeep import retention


def refusal(act):
    with pytest.raises(Invalid) as raised:
        act()
    return [(problem.field, problem.message) for problem in raised.value.problems]


def test_a_waiting_job_holds_no_gpus_and_keeps_none_from_the_jobs_behind_it(life):
    life.limit(max_gpus=4, gpu_hours=5)
    parent = life.start(life.submit(gpus=1))
    child = life.submit(gpus=4, after=[parent.pk])
    later = life.submit(gpus=3)
    assert life.states(child, later) == ["waiting", "submitting"]
    assert life.fresh(child).summary == f"Waiting for job {parent.pk} to succeed."
    assert not Reservation.objects.filter(attempt__job=child).exists()
    submission.cancel(later, life.cast.bob)
    life.end(parent)
    assert life.states(child) == ["submitting"]


def test_a_job_waits_for_every_parent_and_names_those_that_are_left(life):
    first, second, third = (life.start(life.submit()) for _ in range(3))
    child = life.submit(after=[third.pk, first.pk], inputs={"data": {"job": second.pk}})
    assert child.summary == f"Waiting for jobs {first.pk}, {second.pk} and {third.pk} to succeed."
    life.end(first)
    life.end(third)
    assert life.fresh(child).summary == f"Waiting for job {second.pk} to succeed."
    life.end(second)
    assert life.states(child) == ["submitting"]


@pytest.mark.parametrize(
    ("state", "words"),
    [
        (State.FAILED, "failed"),
        (State.TIMED_OUT, "timed out"),
        (State.CANCELLED, "was cancelled"),
        (State.LOST, "was lost"),
    ],
)
def test_a_parent_that_does_not_succeed_cancels_the_whole_chain(life, state, words):
    parent = life.start(life.submit())
    child = life.submit(after=[parent.pk])
    grandchild = life.submit(after=[child.pk])
    life.end(parent, state)
    child, grandchild = life.fresh(child), life.fresh(grandchild)
    assert (child.state, child.reason, child.gpu_hours) == ("cancelled", "dependency", 0)
    assert child.summary == f"Cancelled: job {parent.pk}, which it waited for, {words}."
    assert grandchild.summary == f"Cancelled: job {child.pk}, which it waited for, was cancelled."
    assert Notice.objects.get(job=child).text == child.summary


def test_a_job_after_one_that_has_already_failed_is_cancelled_at_once(life):
    life.end(parent := life.start(life.submit()), State.FAILED)
    assert life.submit(after=[parent.pk]).state == "cancelled"


def test_more_stranded_jobs_than_one_admission_cancels_never_start(life, monkeypatch):
    monkeypatch.setattr(dependencies, "MAX_CANCELS", 1)
    parent = life.start(life.submit())
    children = [life.submit(after=[parent.pk]) for _ in range(2)]
    life.stop(parent, State.FAILED)
    assert life.states(*children) == ["cancelled", "waiting"]
    life.admit()
    assert life.states(*children) == ["cancelled", "cancelled"]


def test_a_chain_outlasts_its_parents_automatic_resume(life):
    parent = life.start(life.submit())
    child = life.submit(after=[parent.pk])
    with locked(parent.pk) as job:
        first_attempt = job.attempt
        move(job, State.WAITING, outcome=State.TIMED_OUT)
    life.settle(first_attempt)
    assert life.states(parent, child) == ["submitting", "waiting"]
    life.end(life.start(parent))
    assert life.states(child) == ["submitting"]


def test_a_stranded_job_can_be_resumed_once_its_parent_has_been(life):
    bob, parent = life.cast.bob, life.start(life.submit())
    child = life.submit(after=[parent.pk])
    life.end(parent, State.FAILED)
    assert refusal(lambda: submission.resume(child, bob)) == [
        ("", f"It waits for job {parent.pk}, which failed. Resume that job first.")
    ]
    submission.resume(parent, bob)
    assert submission.resume(child, bob).state == "waiting"
    life.end(life.start(parent))
    assert life.states(child) == ["submitting"]


def test_a_job_that_has_run_is_resumed_whatever_became_of_its_parent(life):
    life.end(parent := life.start(life.submit()))
    life.end(child := life.start(life.submit(after=[parent.pk])), State.TIMED_OUT)
    life.end(life.start(submission.resume(parent, life.cast.bob)), State.FAILED)
    assert submission.resume(child, life.cast.bob).state == "submitting"


def test_jobs_that_wait_for_another_count_toward_the_limit_on_waiting_jobs(life):
    life.limit(max_waiting=1)
    parent = life.submit()
    life.submit(after=[parent.pk])
    [(_, message)] = refusal(lambda: life.submit(after=[parent.pk]))
    assert "would make 2" in message


def test_a_lab_mates_job_can_be_waited_for_but_its_private_output_cannot_be_linked(life):
    carols, daves = life.submit(life.cast.carol), life.cast.job(life.cast.dave)
    assert life.submit(after=[carols.pk]).state == "waiting"
    [(field, message)] = refusal(lambda: life.submit(inputs={"x": {"job": carols.pk}}))
    assert (field, "only the login carol can open" in message) == ("inputs", True)
    for unseen in (daves.pk, 99999):
        assert refusal(lambda pk=unseen: life.submit(after=[pk])) == [
            ("after", f"Your labs have no job {unseen}.")
        ]


def test_inputs_lead_to_the_output_the_path_and_the_data_set_as_it_was_at_submission(life):
    dataset = life.lab.datasets.create(cluster=life.cast.falcon, name="faces", path="/data/v1")
    parent = life.submit()
    Job.objects.filter(pk=parent.pk).update(run_folder="/runs/one")
    inputs = {"prepared": {"job": parent.pk}, "raw": {"path": "~/raw"}, "f": {"dataset": "faces"}}
    child = life.submit(inputs=inputs)
    dataset.delete()
    assert child.spec_data["inputs"] == inputs
    assert staging._inputs(life.fresh(child)) == {
        "prepared": "/runs/one/output",
        "raw": "/home/bob/raw",
        "f": "/data/v1",
    }


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"inputs": {"x": {}}}, "one of job, path and dataset"),
        ({"inputs": {"x": {"job": 1, "path": "/a"}}}, "one of job, path and dataset"),
        ({"inputs": {"x": {"path": "data"}}}, "full path"),
        ({"inputs": {"../x": {"path": "/a"}}}, "An input's name"),
        ({"inputs": {"x": {"dataset": "faces"}}}, "vision has no data set “faces” on falcon"),
        ({"inputs": {"train.py": {"path": "/a"}}}, "already has “train.py”"),
        ({"inputs": {"data": {"path": "/a"}}, "data_path": "/b"}, "linked as data too"),
    ],
)
def test_an_input_that_cannot_be_linked_is_refused(life, fields, said):
    [(field, message)] = refusal(lambda: life.submit(**fields))
    assert field == "inputs"
    assert said in message


def test_an_output_is_kept_for_as_long_as_a_job_needs_it(life):
    life.end(parent := life.start(life.submit()))
    Job.objects.filter(pk=parent.pk).update(run_folder="/runs/one")
    child = life.start(life.submit(inputs={"x": {"job": parent.pk}}))
    deletion_requests.clear(life.lab, Job.objects.filter(pk=parent.pk), life.cast.alice)
    assert list(retention._old_folders()) == []
    life.end(child, State.FAILED)
    assert list(retention._old_folders()) == [parent]
    Job.objects.filter(pk=parent.pk).update(files_deleted=True)
    assert "has been deleted" in refusal(lambda: submission.resume(child, life.cast.bob))[0][1]
    assert (
        "has been deleted" in refusal(lambda: life.submit(inputs={"x": {"job": parent.pk}}))[0][1]
    )


def test_in_code_on_the_cluster_a_link_to_an_output_gives_way_once_nobody_reads_it(life, tmp_path):
    def stage_after(name):
        (tmp_path / name / "output").mkdir(parents=True)
        life.end(parent := life.start(life.submit()))
        Job.objects.filter(pk=parent.pk).update(run_folder=str(tmp_path / name))
        child = life.submit(script=script, inputs={"input": {"job": parent.pk}})
        child.run_folder = str(tmp_path / f"after-{name}")
        child.attempt.job = child
        staging.stage(here, child.attempt)
        return child

    here = SimpleNamespace(remote_call=lambda program, request, **_: program.stage(request, None))
    (code := tmp_path / "a.py").touch()
    script = add_script(life.cast.bob, Source(cluster_path=str(code))).script_id
    first = life.start(stage_after("one"))
    with pytest.raises(Cannot, match="another name"):
        stage_after("two")
    life.end(first)
    stage_after("three")
    assert (tmp_path / "input").readlink() == tmp_path / "three/output"


def test_a_link_that_cannot_be_made_is_named_and_not_its_target(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        link("/data", str(tmp_path / "gone/input"))
    assert raised.value.filename == str(tmp_path / "gone/input")
