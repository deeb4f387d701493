"""Letting a lab's waiting jobs go, as far as its quotas allow."""

from django.db import transaction
from django.db.models import F

from jobs import notices
from jobs.lifecycle.bulk_moves import start_all
from jobs.lifecycle.dependencies import cancel_stranded
from jobs.lifecycle.states import move
from jobs.models import Job, State
from jobs.quotas.admission_queue import AdmissionQueue, WaitingJob, waiting_jobs_in
from jobs.quotas.quota_usage import QuotaUsage, lock
from jobs.runtime import pubsub


@transaction.atomic
def admit(lab_id: int) -> None:
    lab = lock(lab_id)
    waiting = waiting_jobs_in(lab)
    if any(job.parent_ids for job in waiting) and cancel_stranded(lab):
        waiting = waiting_jobs_in(lab)
    if not waiting:
        return
    queue = AdmissionQueue(QuotaUsage(lab), waiting)
    together = {
        job.id for job in queue.starting if job.sweep_id and not job.is_under_a_submit_limit
    }
    start_all(together)
    for entry in (job for job in queue.starting if job.id not in together):
        job = Job.objects.for_display().get(pk=entry.id)
        if move(job, State.SUBMITTING, quietly=entry.is_under_a_submit_limit):
            Job.objects.filter(pk=job.pk).update(moved_up=None, passed_over=0)
    for job_id, count in queue.passes().items():
        Job.objects.filter(pk=job_id).update(passed_over=F("passed_over") + count)
    _explain([job for job in queue.waiting if job.sentence != job.waiting_for])


def _explain(changed: list[WaitingJob]) -> None:
    rows = [Job(pk=entry.id, waiting_for=entry.sentence) for entry in changed]
    Job.objects.filter(state=State.WAITING).bulk_update(rows, ["waiting_for"], batch_size=200)
    for entry in changed:
        pubsub.publish_on_commit(pubsub.job_topic(entry.id))
    # One notice a member, however many of their jobs a lowered limit has stranded.
    for entry in {job.owner_id: job for job in reversed(changed) if job.never_fits}.values():
        notices.needs_attention(Job.objects.get(pk=entry.id), entry.sentence)
