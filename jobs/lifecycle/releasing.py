"""Retry: telling the scheduler to release stuck jobs. A later poll shows whether it did."""

from django.db.models import QuerySet
from django.utils import timezone

from jobs.lifecycle import poll_schedule, states
from jobs.lifecycle.account_locks import account_lock
from jobs.models import Account, Attempt
from jobs.runtime.celery_tasks import CeleryTask
from jobs.transport import connect


def ask(attempt: Attempt) -> None:
    Attempt.objects.filter(pk=attempt.pk).update(release_asked_at=timezone.now())


def due() -> QuerySet[Attempt]:
    return Attempt.objects.open().filter(release_asked_at__isnull=False)


@account_lock(CeleryTask.RELEASE)
def release_due(account: Account) -> None:
    while attempt := due().filter(job__account=account).first():
        # One that has come unstuck is forgotten too, so that it cannot lift a later hold.
        if attempt.is_stuck and not attempt.cancel_asked_at:
            _tell_the_scheduler(account, attempt)
        as_asked = Attempt.objects.filter(pk=attempt.pk, release_asked_at=attempt.release_asked_at)
        as_asked.update(release_asked_at=None)


def release(attempt_id: int) -> None:
    """For a message that an earlier release of Muster left in the broker."""
    attempt = Attempt.objects.select_related("job").get(pk=attempt_id)
    ask(attempt)
    release_due(attempt.job.account_id)


def _tell_the_scheduler(account: Account, attempt: Attempt) -> None:
    if command := account.cluster.scheduler.release_command(attempt.scheduler_id):
        reply = connect(account).run(command)
        if reply.exit_code:
            states.note(attempt.job, f"The scheduler said: {reply.stderr.strip()[:500]}")
        poll_schedule.poll_soon(account, since=timezone.now())
