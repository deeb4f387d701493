"""Letting a lab's waiting jobs go, as far as its quotas allow."""

from django.db import transaction
from django.db.models import F

from jobs import notices, wakeups
from jobs.lifecycle.states import move
from jobs.models import Job, State
from jobs.quotas.line import Line, Waiter, waiters_in
from jobs.quotas.standing import Standing, lock


@transaction.atomic
def admit(lab_id: int) -> None:
    lab = lock(lab_id)
    if not (waiters := waiters_in(lab)):
        return
    line = Line(Standing(lab), waiters)
    for waiter in line.starting:
        job = Job.objects.for_display().get(pk=waiter.id)
        if move(job, State.SUBMITTING):
            Job.objects.filter(pk=job.pk).update(moved_up=None, passed_over=0)
    for job_id, count in line.passes().items():
        Job.objects.filter(pk=job_id).update(passed_over=F("passed_over") + count)
    _explain([job for job in line.waiting if job.sentence != job.waiting_for])


def _explain(changed: list[Waiter]) -> None:
    rows = [Job(pk=waiter.id, waiting_for=waiter.sentence) for waiter in changed]
    Job.objects.filter(state=State.WAITING).bulk_update(rows, ["waiting_for"], batch_size=200)
    for waiter in changed:
        wakeups.publish_on_commit(wakeups.job_topic(waiter.id))
    # One notice a member, however many of their jobs a lowered limit has stranded.
    for waiter in {job.owner_id: job for job in reversed(changed) if job.never_fits}.values():
        notices.needs_attention(Job.objects.get(pk=waiter.id), waiter.sentence)
