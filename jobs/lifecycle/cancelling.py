"""Telling the scheduler to stop jobs. Only a later poll shows whether it did."""

from django.db.models import QuerySet
from django.utils import timezone

from jobs.lifecycle import poll_schedule
from jobs.lifecycle.account_locks import account_lock
from jobs.models import Account, Attempt
from jobs.runtime.celery_tasks import CeleryTask
from jobs.transport import connect


def due() -> QuerySet[Attempt]:
    asked = Attempt.objects.open().filter(ended=None, cancel_asked_at__isnull=False)
    return asked.filter(cancel_sent_at=None).exclude(scheduler_id="")


@account_lock(CeleryTask.CANCEL)
def cancel_due(account: Account) -> None:
    while attempts := list(due().filter(job__account=account)[:200]):
        connection, now = connect(account), timezone.now()
        # Recorded first, so that the signal is never taken for a fault. Polls send it again.
        Attempt.objects.filter(pk__in=[each.pk for each in attempts]).update(cancel_sent_at=now)
        ids = [attempt.scheduler_id for attempt in attempts]
        connection.run(account.cluster.scheduler.cancel_command(ids))
        poll_schedule.poll_soon(account, since=timezone.now())
