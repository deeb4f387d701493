"""Random histories of a lab, checked against books that this file keeps for itself."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from django.db import transaction
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as some
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from jobs import quotas, submission
from jobs.errors import Invalid
from jobs.models import Attempt, Job, LedgerLine, Reservation
from jobs.quotas import boosts, refunds

PEOPLE = ("alice", "bob", "carol")
# GPUs at once and GPU-hours a month. None stands for the lab.
LIMITS = {None: (6, 40), **dict.fromkeys(PEOPLE, (4, 24))}
HOUR = timedelta(hours=1)
PICK = some.integers(0, 20)
NEAR = 1e-6


def month_of(moment):
    return datetime(moment.year, moment.month, 1, tzinfo=UTC)


def having(*states):
    return precondition(lambda self: self.jobs_in(*states))


class Books(RuleBasedStateMachine):
    life = clock = seen = None

    def __init__(self):
        super().__init__()
        self.cast = self.life.cast
        self.clock.now = datetime(2027, 3, 30, 20, tzinfo=UTC)
        self.savepoint = transaction.savepoint()
        self.jobs = {}  # by id, as of the last step
        self.boosts = []  # (who, GPUs, hours, expiry)
        self.runs = {}  # attempt's id -> [job, start, end]
        self.unsettled, self.settled = [], []
        self.refunded = Counter()
        self.admitted = set()

    def jobs_in(self, *states):
        return [job for job in self.jobs.values() if job.state in states]

    def pick(self, index, *states):
        jobs = self.jobs_in(*states)
        return jobs[index % len(jobs)]

    @initialize(sizes=some.lists(some.integers(1, 4), min_size=4, max_size=6))
    def begin_busy(self, sizes):
        for index, gpus in enumerate(sizes):
            self.submit(PEOPLE[index % 3], gpus, hours=5)

    @rule(who=some.sampled_from(PEOPLE), gpus=some.integers(0, 5), hours=some.integers(1, 8))
    def submit(self, who, gpus, hours):
        cap, budget = self.limits(who)
        try:
            self.life.submit(getattr(self.cast, who), gpus, hours * 60)
        except Invalid:
            lab_cap, lab_budget = self.limits(None)
            assert gpus > min(cap, lab_cap) or gpus * hours > min(budget, lab_budget)
            self.seen["refused"] += 1

    @having("submitting", "queued")
    @rule(index=PICK, minutes=some.integers(1, 300))
    def start(self, index, minutes):
        job = self.life.start(self.pick(index, "submitting", "queued"))
        self.runs[job.attempt.pk] = [job, self.clock.now, None]
        self.let_time_pass(minutes)

    @having("running")
    @rule(index=PICK)
    def requeue(self, index):
        self.has_left(self.life.requeue(self.pick(index, "running")))
        self.seen["requeued"] += 1

    @having("running")
    @rule(index=PICK, state=some.sampled_from(["succeeded", "failed"]))
    def end(self, index, state):
        self.has_left(self.life.stop(self.pick(index, "running"), state))

    @having("waiting", "submitting", "queued", "running")
    @rule(index=PICK)
    def cancel(self, index):
        job = self.pick(index, "waiting", "submitting", "queued", "running")
        if submission.cancel(job, self.cast.alice, "Asked").is_active:
            self.has_left(self.life.stop(job, "cancelled"))
        self.life.admit()

    @precondition(lambda self: self.unsettled)
    @rule(index=PICK)
    def settle(self, index):
        self.settled.append(self.unsettled.pop(index % len(self.unsettled)))
        self.life.settle(self.settled[-1])

    @precondition(lambda self: self.settled)
    @rule(index=PICK)
    def settle_again(self, index):
        quotas.settle(Attempt.objects.get(pk=self.settled[index % len(self.settled)].pk))

    @rule(who=some.sampled_from(list(LIMITS)), gpus=some.integers(1, 3), days=some.integers(1, 3))
    def boost(self, who, gpus, days):
        spec = boosts.BoostSpec(member=who, max_gpus=gpus, gpu_hours=5 * gpus, days=days)
        boosts.grant(self.cast.vision, spec, self.cast.alice)
        self.boosts.append((who, gpus, 5 * gpus, self.clock.now + timedelta(days=days)))
        self.life.admit()

    @precondition(lambda self: self.settled)
    @rule(index=PICK, share=some.sampled_from([0.5, 1, 1.5]))
    def refund(self, index, share):
        job = self.settled[index % len(self.settled)].job
        left = self.cost_of(job) - self.refunded[job.pk]
        try:
            self.refunded[job.pk] += refunds.refund(job, "Sorry", self.cast.alice, left * share)
            self.seen["refunded"] += 1
        except Invalid:
            assert share > 1 or left < NEAR
        assert self.refunded[job.pk] <= self.cost_of(job) + NEAR
        self.life.admit()

    @rule(minutes=some.integers(1, 600))
    def let_time_pass(self, minutes):
        self.move_to(self.clock.now + timedelta(minutes=minutes))

    @rule()
    def come_to_the_end_of_the_period(self):
        end = month_of(month_of(self.clock.now) + timedelta(days=32))
        self.move_to(max(end - HOUR / 2, self.clock.now + HOUR))

    def move_to(self, moment):
        """The scheduler stops each job at its time limit, on the way."""
        running = [(job, job.attempt.started) for job in Job.objects.filter(state="running")]
        limits = [(start + timedelta(minutes=j.walltime_minutes), j.pk, j) for j, start in running]
        for limit, _, job in sorted(limits):
            if limit <= moment:
                self.clock.now = limit
                self.has_left(self.life.stop(job, "timed_out"))
                self.nothing_is_granted_over_a_limit()
        self.clock.now = moment
        self.life.admit()

    def has_left(self, attempt):
        self.unsettled.append(attempt)
        if attempt.pk in self.runs:
            self.runs[attempt.pk][2] = self.clock.now

    def limits(self, who):
        extra = [each for each in self.boosts if each[0] == who and each[3] > self.clock.now]
        return [LIMITS[who][part] + sum(each[part + 1] for each in extra) for part in (0, 1)]

    def cost_of(self, job):
        runs = [self.runs[each.pk] for each in self.settled if each.pk in self.runs]
        return sum(job.gpus * (end - start) / HOUR for own, start, end in runs if own.pk == job.pk)

    def committed(self, who):
        """The most that this month can still cost: time used, and time limits yet to run."""
        month, hours = month_of(self.clock.now), 0
        for job, start, end in self.runs.values():
            if who in (None, job.owner.username):
                end = end or start + timedelta(minutes=job.walltime_minutes)
                hours += job.gpus * max((end - max(start, month)) / HOUR, 0)
        for job in self.jobs_in("submitting", "queued"):
            hours += job.plan.gpu_hours if who in (None, job.owner.username) else 0
        given_back = LedgerLine.objects.filter(kind="refund", began__gte=month)
        return hours + sum(x.gpu_hours for x in given_back if who in (None, x.user.username))

    @invariant()
    def nothing_is_granted_over_a_limit(self):
        self.jobs = {job.pk: job for job in Job.objects.for_display().order_by("pk")}
        granted = self.jobs_in("submitting", "queued", "running")
        new = [job for job in granted if job.pk not in self.admitted and job.gpus]
        self.admitted |= {job.pk for job in granted}
        for who in {None, *(job.owner.username for job in new)} if new else ():
            cap, budget = self.limits(who)
            assert sum(job.gpus for job in granted if who in (None, job.owner.username)) <= cap
            assert self.committed(who) <= budget + NEAR
        for job in self.jobs_in("waiting"):
            assert job.waiting_for
            self.seen["held by a budget" if "budget" in job.waiting_for else "held by a cap"] += 1

    @invariant()
    def each_run_is_charged_once_and_in_its_own_month(self):
        lines, month = list(LedgerLine.objects.all()), month_of(self.clock.now)
        for job in self.jobs.values():
            net = sum(line.gpu_hours for line in lines if line.job_id == job.pk)
            assert net == pytest.approx(self.cost_of(job) - self.refunded[job.pk], abs=NEAR)
        for line in lines:
            assert month_of(line.began) == month_of(line.ended - timedelta(microseconds=1))
            self.seen["split"] += line.began == month_of(line.began)
        this_month = sum(line.gpu_hours for line in lines if line.began >= month)
        assert self.life.quota().hours_used == pytest.approx(this_month, abs=NEAR)

    @invariant()
    def only_open_attempts_hold_reservations(self):
        granted = Job.objects.filter(state__in=["submitting", "queued", "running"])
        holding = set(granted.values_list("current", flat=True))
        reserved = dict(Reservation.objects.values_list("attempt", "freed"))
        assert set(reserved) == holding | {attempt.pk for attempt in self.unsettled}
        assert {attempt for attempt, freed in reserved.items() if not freed} == holding

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)


@pytest.mark.slow
def test_no_history_overspends_charges_twice_or_leaks_a_reservation(life, clock):
    life.limit(max_gpus=LIMITS[None][0], gpu_hours=LIMITS[None][1])
    life.limit(each_member=True, max_gpus=LIMITS["bob"][0], gpu_hours=LIMITS["bob"][1])
    Books.life, Books.clock, Books.seen = life, clock, Counter()
    options = settings(
        max_examples=30,
        stateful_step_count=40,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(2027)(Books), settings=options)
    reached = {"refused", "requeued", "refunded", "split", "held by a budget", "held by a cap"}
    assert set(+Books.seen) == reached
