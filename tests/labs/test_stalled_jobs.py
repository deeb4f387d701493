"""Jobs that will not move on by themselves, as a lab's admin finds and clears them."""

import pytest
from django.utils import timezone

from jobs import submission
from jobs.labs.stalled_jobs import stalls_in
from jobs.models import Account, Attempt, Condition, Job, Reason, State


def labels(life):
    return {stall.job.pk: stall.label for stall in stalls_in(life.lab)}


def give_up(cast, job, user=None, reason="The account is closed"):
    api = cast.api(user or cast.alice)
    return api.post(f"/api/v1/jobs/{job.pk}/give-up", {"reason": reason}, "application/json")


def set_attempt(job, **fields):
    Attempt.objects.filter(job=job).update(**fields)


def test_each_kind_of_stall_is_listed_for_admins_alone(life, cast, clock):
    fine, stuck, stubborn, lost = (life.start(life.submit()) for _ in range(4))
    doubtful, without_gpus = life.submit(), life.start(life.submit(cast.carol, gpus=0))
    set_attempt(stuck, phase="stuck", scheduler_reason="Eqw: cannot chdir")
    set_attempt(doubtful, submit_tries=1, submitted_at=timezone.now())
    submission.cancel(stubborn, cast.bob)
    assert labels(life) == {stuck.pk: "Stuck"}

    clock.advance(minutes=3)
    life.end(lost, State.LOST)
    Job.objects.filter(pk=(unlucky := life.spend()).pk).update(reason=Reason.NODE_FAILURE)
    Account.objects.filter(user=cast.carol).update(condition=Condition.SIGN_IN_NEEDED)
    assert labels(life) == {
        stuck.pk: "Stuck",
        stubborn.pk: "Not stopping",
        lost.pk: "Lost",
        unlucky.pk: "Node failure",
        doubtful.pk: "Unconfirmed",
        without_gpus.pk: "Sign-in needed",
    }
    assert 'id="stalls"' in cast.browser(cast.alice).get("/labs/vision/").text
    assert 'id="stalls"' not in cast.browser(cast.bob).get("/labs/vision/").text

    cast.browser(cast.alice).post(f"/jobs/{lost.pk}/admin/refund", {"reason": "A dead node"})
    assert not {lost.pk, fine.pk} & labels(life).keys()


def test_giving_up_frees_the_gpus_and_charges_only_what_was_seen(life, cast, clock):
    life.limit(max_gpus=2)
    job, behind = life.start(life.submit(gpus=2, minutes=600)), life.submit(cast.carol, gpus=2)
    clock.advance(hours=1)
    set_attempt(job, seen_running_at=timezone.now())
    assert give_up(cast, job).status_code == 422

    Account.objects.filter(user=cast.bob).update(condition=Condition.SIGN_IN_NEEDED)
    clock.advance(hours=5)
    assert give_up(cast, job, cast.bob).status_code == 403
    assert give_up(cast, job, reason=" ").status_code == 422
    answer = give_up(cast, job).json()
    life.admit()

    assert (answer["state"], answer["gpu_hours"]) == ("lost", 2)
    assert answer["summary"] == "Lost: alice gave up on it. The account is closed."
    assert life.states(behind) == [State.SUBMITTING]
    assert (life.quota(cast.bob).hours_used, life.quota(cast.bob).hours_reserved) == (2, 0)
    assert give_up(cast, job).status_code == 422
    assert not labels(life)
    assert cast.browser(cast.bob).get(f"/jobs/{job.pk}/").status_code == 200


@pytest.mark.parametrize("tries", [0, 1])
def test_giving_up_on_an_unconfirmed_job_cancels_it_for_nothing(life, cast, tries):
    job = life.submit(gpus=2)
    set_attempt(job, submit_tries=tries)
    Account.objects.filter(user=cast.bob).update(condition=Condition.UNREACHABLE)

    answer = give_up(cast, job).json()
    assert (answer["summary"], answer["gpu_hours"]) == ("Cancelled: The account is closed.", 0)
    assert (life.quota().gpus_held, life.quota().hours_reserved) == (0, 0)


def test_a_job_that_ended_before_the_silence_keeps_its_outcome(life, cast, clock):
    job = life.start(life.submit(gpus=2, minutes=600))
    clock.advance(hours=1)
    set_attempt(job, seen_running_at=timezone.now())
    life.stop(job)
    Account.objects.filter(user=cast.bob).update(poll_problem="squeue: timed out")
    assert labels(life) == {job.pk: "Not charged yet"}

    answer = give_up(cast, job).json()
    assert (answer["state"], answer["gpu_hours"]) == ("succeeded", 2)
    assert life.quota().hours_reserved == 0
