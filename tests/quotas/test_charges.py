from datetime import UTC, datetime

import pytest
from django.db import IntegrityError

from jobs import quotas, submission
from jobs.errors import Invalid
from jobs.models import LedgerLine, Reservation
from jobs.quotas import refunds
from jobs.quotas.history import forecast
from jobs.quotas.limits import set_rules
from jobs.quotas.quota_usage import QuotaUsage


def charges(job):
    return [line.gpu_hours for line in job.ledger.order_by("pk")]


def test_a_requeued_job_reserves_forty_and_is_charged_six_once(life, clock):
    job = life.submit(gpus=4, minutes=600)
    assert life.quota().hours_reserved == 40
    clock.advance(hours=3)  # in the queue
    life.start(job)
    clock.advance(hours=1)
    first = life.requeue(job)
    assert (life.quota().gpus_held, life.quota().hours_reserved) == (4, 44)
    life.settle(first)
    clock.advance(hours=2)
    life.start(job)
    clock.advance(minutes=30)
    last = life.stop(job)
    assert (life.quota().gpus_held, life.quota().hours_reserved) == (0, 40)
    for attempt in (last, first, last):
        life.settle(attempt)
        quotas.reserve(attempt)
    assert (charges(job), life.fresh(job).gpu_hours) == ([4, 2], 6)
    assert (life.quota().hours_used, life.quota().hours_reserved) == (6, 0)


def test_a_job_that_never_ran_costs_nothing(life, cast):
    job = submission.cancel(life.submit(gpus=2), cast.bob)
    assert (charges(job), job.gpu_hours, Reservation.objects.count()) == ([], 0, 0)


def test_a_job_that_crosses_the_end_of_a_period_is_split(life, clock):
    clock.now = datetime(2027, 3, 31, 21, tzinfo=UTC)
    job = life.start(life.submit(gpus=2, minutes=600))
    clock.advance(hours=4)
    assert life.quota().hours_reserved == 14
    life.end(job)
    assert (charges(job), life.quota().hours_used) == ([6, 2], 2)
    assert [line.released for line in job.ledger.order_by("pk")] == [0, 12]


def test_periods_follow_the_portals_time_zone_and_its_clock_changes(life, clock, settings, cast):
    settings.TIME_ZONE = "Europe/Berlin"
    set_rules(cast.vision, "week", None, cast.alice)
    clock.now = datetime(2027, 3, 27, 23, tzinfo=UTC)  # a Sunday of 23 hours begins
    assert charges(life.spend(hours=25)) == [23, 2]


def test_changing_the_period_counts_the_same_charges_anew(life, clock, cast):
    life.spend(hours=3)
    clock.advance(days=7)
    life.spend(hours=2)
    set_rules(cast.vision, "week", None, cast.alice)
    assert life.quota().hours_used == 2
    set_rules(cast.vision, "year", None, cast.alice)
    assert life.quota().hours_used == 5


def test_a_refund_goes_to_the_periods_that_were_charged_and_never_exceeds_them(life, clock, cast):
    clock.now = datetime(2027, 3, 31, 21, tzinfo=UTC)
    job = life.spend(gpus=2, hours=4)
    assert refunds.refund(job, "Node failure", cast.alice, 3) == 3
    assert (charges(job), life.quota().hours_used) == ([6, 2, -2, -1], 0)
    with pytest.raises(Invalid, match="at most 5 GPU-hours"):
        refunds.refund(job, "More", cast.alice, 5.1)
    assert refunds.refund(job, "The rest", cast.alice) == 5
    with pytest.raises(Invalid, match="no charge left"):
        refunds.refund(job, "Again", cast.alice)
    assert "alice refunded 3 GPU-hours: Node failure." in [n.text for n in cast.bob.notices.all()]


def test_the_ledger_cannot_be_rewritten(life):
    line = life.spend().ledger.get()
    lines = LedgerLine.objects.all()
    for change in (line.save, line.delete, lines.delete, lambda: lines.update(gpu_hours=0)):
        with pytest.raises(IntegrityError, match="append-only"):
            change()


def test_the_forecast_says_when_the_budget_runs_out_at_this_rate(life, clock, cast):
    clock.now = datetime(2027, 3, 1, tzinfo=UTC)
    life.spend(hours=24)
    life.start(life.submit(minutes=2000))
    clock.advance(days=1)
    life.limit(gpu_hours=120)
    ahead = forecast(QuotaUsage(cast.vision))
    assert (ahead.gpu_hours_a_day, ahead.runs_out) == (24, datetime(2027, 3, 6, tzinfo=UTC))
    life.limit(gpu_hours=1000)
    assert forecast(QuotaUsage(cast.vision)).runs_out is None


def test_a_tiny_charge_is_shown_and_only_the_figure_shown_stands_for_all_of_it(life, cast, clock):
    job = life.start(life.submit())
    clock.advance(seconds=2)
    life.end(job)
    with pytest.raises(Invalid, match=r"at most 0\.00056 GPU-hours"):
        refunds.refund(job, "None of it", cast.alice, 0)
    assert refunds.refund(job, "All of it", cast.alice, 0.00056) == pytest.approx(2 / 3600)
    assert refunds.refund(life.spend(hours=6), "Most of it", cast.alice, 5.999) == 5.999
