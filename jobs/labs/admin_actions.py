"""An admin steps in on one member's job, with a reason that the member reads."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from jobs import audit, notices, submission
from jobs.errors import invalid
from jobs.lifecycle.admission import admit
from jobs.models import Job, State, User
from jobs.quotas import lock
from jobs.quotas.messages import sentence


@transaction.atomic
def hold(job: Job, reason: str, by: User) -> None:
    words = f"Held by {by}: {required(reason)}"
    _change_waiting(job, hold=words, moved_up=None)
    _report(job, "job.hold", words, by)


@transaction.atomic
def release(job: Job, reason: str, by: User) -> None:
    if job.hold:
        _change_waiting(job, hold="")
        _report(job, "job.release", f"Released by {by}. {sentence(reason)}".strip(), by)


@transaction.atomic
def move_up(job: Job, reason: str, by: User) -> None:
    """To the front of the line. It must still fit the limits."""
    words = f"Moved to the front of the line by {by}: {required(reason)}"
    _change_waiting(job, hold="", moved_up=timezone.now())
    _report(job, "job.move_up", words, by)


def cancel(job: Job, reason: str, by: User) -> None:
    required(reason)
    submission.cancel(job, by, reason)


def required(reason: str) -> str:
    if not reason:
        raise invalid("reason", "Give a reason. The job's owner reads it.")
    return sentence(reason)


def _change_waiting(job: Job, **fields: Any) -> None:
    if not lock(job.lab_id).jobs.filter(pk=job.pk, state=State.WAITING).update(**fields):
        raise invalid(
            "", "This job has left the portal's waiting line, so it can only be cancelled."
        )


def _report(job: Job, action: str, words: str, by: User) -> None:
    audit.record(by, action, words, job=job)
    notices.admin_acted(job, words, by)
    admit(job.lab_id)
