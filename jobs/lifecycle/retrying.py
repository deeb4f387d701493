"""Retry: telling the scheduler to release stuck jobs. A later poll shows whether it did."""

from django.db.models import QuerySet
from django.utils import timezone

from jobs.lifecycle import poll_schedule, states
from jobs.lifecycle.account_locks import account_lock
from jobs.models import Account, Attempt
from jobs.models.rows import update
from jobs.runtime import pubsub
from jobs.runtime.celery_tasks import CeleryTask
from jobs.transport import Connection, connect


def ask(attempt: Attempt) -> None:
    Attempt.objects.filter(pk=attempt.pk).update(retry_due=timezone.now())


def due() -> QuerySet[Attempt]:
    return Attempt.objects.open().filter(retry_due__lte=timezone.now())


@account_lock(CeleryTask.RETRY)
def retry_due(account: Account) -> None:
    while attempt := due().filter(job__account=account).first():
        connection = connect(account)
        # If the command hangs or the worker dies, the next try is no sooner than a poll would be.
        update(attempt, retry_due=timezone.now() + account.cluster.poll_interval)
        # One that has come unstuck is forgotten too, so that it cannot lift a later hold.
        if attempt.is_stuck and not attempt.cancel_asked_at:
            _tell_the_scheduler(connection, account, attempt)
        # Unless Retry has been pressed again meanwhile.
        Attempt.objects.filter(pk=attempt.pk, retry_due=attempt.retry_due).update(retry_due=None)
        pubsub.publish(pubsub.job_topic(attempt.job_id))


def retry_attempt(attempt_id: int) -> None:
    """For a message that was left in the broker before an upgrade."""
    attempt = Attempt.objects.select_related("job").get(pk=attempt_id)
    ask(attempt)
    retry_due(attempt.job.account_id)


def _tell_the_scheduler(connection: Connection, account: Account, attempt: Attempt) -> None:
    if command := account.cluster.scheduler.release_command(attempt.scheduler_id):
        reply = connection.run(command)
        if reply.exit_code:
            states.note(attempt.job, f"The scheduler said: {reply.stderr.strip()[:500]}")
        poll_schedule.poll_soon(account, since=timezone.now())
