from datetime import timedelta

import pytest

from jobs import submission
from jobs.errors import Invalid
from jobs.lifecycle import states
from jobs.lifecycle.admission import admit
from jobs.models import Reservation, State
from jobs.schedulers.base import Phase, Status

HOUR = 3600


def test_queue_time_is_free_and_the_schedulers_times_are_charged(scene, clock):
    play = scene()
    clock.tick(5 * HOUR)
    play.start()
    clock.tick(HOUR)
    play.record("verdict", outcome="succeeded")
    assert play.job.gpu_hours is None

    play.poll(Phase.COMPLETED, started=play.began, ended=clock.now)
    assert play.job.gpu_hours == 4
    assert not Reservation.objects.exists()


def test_with_no_record_the_charge_ends_at_the_last_sign_of_life(scene, clock):
    play = scene().start()
    clock.tick(HOUR)
    finished = clock.now.timestamp()
    clock.tick(9 * HOUR)  # the portal was down
    play.record("verdict", outcome="succeeded", time=finished)
    play.polls_miss_it(2)
    assert play.job.gpu_hours == 4


def test_a_backdated_verdict_cannot_undercut_what_the_scheduler_showed(scene, clock):
    play = scene().start()
    clock.tick(HOUR)
    play.poll(Phase.RUNNING, started=play.began)
    play.record("verdict", outcome="succeeded", time=play.began.timestamp())
    play.polls_miss_it(2)
    assert play.job.gpu_hours == 4


def test_a_requeue_charges_each_run_once(scene, clock):
    play = scene().start()
    clock.tick(HOUR)
    first = Status("4711", Phase.PREEMPTED, started=play.began, ended=clock.now)
    play.poll(Phase.QUEUED)
    assert (play.job.state, play.job.attempt.number) == ("queued", 2)

    clock.tick(2 * HOUR)
    play.start()
    clock.tick(HOUR / 2)
    play.record("verdict", outcome="succeeded")
    play.poll(runs=[first, Status("4711", Phase.COMPLETED, started=play.began, ended=clock.now)])
    assert play.job.gpu_hours == 6
    assert not Reservation.objects.exists()


def test_a_forged_requeue_changes_no_charge(scene, clock):
    play = scene().start()
    clock.tick(HOUR)
    play.record("requeued")
    clock.tick(HOUR)
    play.record("verdict", outcome="succeeded")
    for _ in range(3):
        play.poll(Phase.COMPLETED, started=play.began, ended=play.began + timedelta(hours=2))
        clock.tick(30)
    assert play.job.gpu_hours == 8


def test_an_automatic_resume_shows_no_final_state_until_the_last(scene, cast, clock):
    play = scene(auto_resume=1).start()
    clock.tick(HOUR)
    play.poll(Phase.TIMED_OUT, started=play.began, ended=clock.now)
    assert (play.job.state, play.job.gpu_hours) == ("waiting", None)

    admit(cast.vision.pk)
    play.accept("4712")
    play.start()
    clock.tick(HOUR)
    play.poll(Phase.TIMED_OUT, started=play.began, ended=clock.now)
    moves = [event.state for event in play.job.events.exclude(state="")]
    assert moves == [*["waiting", "submitting", "queued", "running"] * 2, "timed_out"]
    assert play.job.gpu_hours == 8
    assert len({attempt.token for attempt in play.job.attempts.all()}) == 2


def test_a_scripts_own_failure_is_not_resumed_by_itself(scene):
    play = scene(auto_resume=3).start()
    play.record("verdict", outcome="failed", reason="task", task="worker-0")
    assert play.job.state == "failed"


def test_only_an_ended_job_can_be_resumed(scene, cast):
    with pytest.raises(Invalid, match="has not ended"):
        submission.resume(scene().job, cast.bob)


def test_a_job_that_the_scheduler_never_had_is_cancelled_at_once_for_nothing(cast):
    job = submission.create(submission.draft(cast.bob, cast.spec(gpus_per_node=2)))
    assert job.state == "submitting"

    job = submission.cancel(job, cast.alice, "The GPUs are needed")
    assert (job.state, job.gpu_hours) == ("cancelled", 0)
    assert job.summary == "Cancelled: The GPUs are needed."
    assert not Reservation.objects.exists()


def test_a_move_from_a_state_that_has_passed_changes_nothing(scene):
    play = scene()
    stale = play.job
    play.start()
    assert not states.move(stale, State.FAILED)
    assert not states.move(play.job, State.SUBMITTING)
    assert play.job.state == "running"
