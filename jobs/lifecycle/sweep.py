"""Whatever is due, found from the database alone. So any process may be killed at any moment."""

from django.db.models import QuerySet
from django.utils import timezone

from jobs import dispatch, locks, workers
from jobs.lifecycle import cancelling, submitting
from jobs.models import Account, Attempt, Job, State


def sweep() -> None:
    reachable = Account.objects.worth_trying().exclude(cluster__scheduler_key="")
    due = {
        "cancel": _accounts_of(cancelling.due()),
        "submit": _accounts_of(submitting.due()),
        "follow": _accounts_of(Attempt.objects.filter(is_followed=True)),
    }
    now = timezone.now()
    for account in reachable.select_related("cluster").only("poll_due", "cluster__name"):
        lanes = [lane for lane, accounts in due.items() if account.pk in accounts]
        for lane in [*lanes, "poll"] if account.poll_due <= now else lanes:
            if not locks.is_held(f"{lane}-{account.pk}"):
                dispatch.send(lane, account.pk, account=account, expires=5)
    waiting = Job.objects.filter(state=State.WAITING)
    for lab_id in waiting.values_list("lab", flat=True).distinct():
        dispatch.send("admit", lab_id, expires=5)
    workers.note_sweep()


def _accounts_of(attempts: QuerySet[Attempt]) -> set[int]:
    return set(attempts.order_by().values_list("job__account", flat=True))
