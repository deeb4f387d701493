"""Whatever a script writes among its status files, and whenever, it pays for its time."""

from datetime import timedelta

import pytest
from django.db import transaction
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jobs.models import Reservation
from jobs.schedulers.base import Phase, Status

TIMES = st.sampled_from([-(10**8), -3600, -1, 0, 3600, 10**8])
RECORDS = st.sampled_from(
    [
        ("started", {}),
        ("requeued", {}),
        ("result", {}),
        ("heartbeat-0", {}),
        ("verdict", {"outcome": "succeeded"}),
        ("verdict", {"outcome": "interrupted"}),
        ("verdict", {"outcome": "failed", "reason": "node"}),
        ("verdict", {"outcome": "failed", "logs": {"worker-0": 10**12}}),
    ]
)
STEPS = st.lists(st.tuples(RECORDS, TIMES) | st.just("poll"), max_size=7)


@pytest.mark.slow
def test_no_forgery_lowers_a_charge_below_what_the_scheduler_showed(scene, clock):
    def hours_lost(steps, afterwards):
        play = scene(gpus_per_node=1)
        began = shown_until = clock.now
        for step in steps:
            clock.tick(360)
            if step == "poll":
                play.poll(Phase.RUNNING, started=began)
                shown_until = clock.now
            else:
                (name, fields), shift = step
                play.record(name, time=clock.now.timestamp() + shift, **fields)
        clock.tick(360)
        run = Status("4711", Phase.COMPLETED, started=began, ended=clock.now)
        for _ in range(12):
            if afterwards == "listed":
                play.poll(run.phase, started=run.started, ended=run.ended)
            else:
                play.poll(runs=[run] if afterwards == "in the accounts" else [])
            if play.job.gpu_hours is not None:
                break
            clock.tick(30)
        shown_until = shown_until if afterwards == "forgotten" else run.ended
        assert not Reservation.objects.exists()
        return (shown_until - began) / timedelta(hours=1) - play.job.gpu_hours

    @settings(max_examples=40, derandomize=True, database=None, deadline=None, phases=["generate"])
    @given(STEPS, st.sampled_from(["listed", "in the accounts", "forgotten"]))
    @example([(("requeued", {}), 0), "poll"], "forgotten")
    def check(steps, afterwards):
        with transaction.atomic():
            assert hours_lost(steps, afterwards) < 1e-6
            transaction.set_rollback(True)

    check()
