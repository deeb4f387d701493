"""Whatever is due, found from the database alone. So any process may be killed at any moment."""

from collections import Counter
from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from jobs import dispatch, locks, workers
from jobs.lifecycle import cancelling, submitting
from jobs.lifecycle.lanes import THREADS_A_CLUSTER
from jobs.models import Account, Attempt, Job, State

MOST_A_CLUSTER = 2 * THREADS_A_CLUSTER


def sweep() -> None:
    busy: Counter[int] = Counter()
    for lane, account in _due():
        # A dead cluster's accounts are all due at once, and would only be turned away.
        if lane != "follow":
            busy[account.cluster_id] += 1
            if busy[account.cluster_id] > MOST_A_CLUSTER:
                continue
        if not locks.is_held(f"{lane}-{account.pk}"):
            dispatch.send(lane, account.pk, account=account, expires=5)
    waiting = Job.objects.filter(state=State.WAITING)
    for lab_id in waiting.values_list("lab", flat=True).distinct():
        dispatch.send("admit", lab_id, expires=5)
    workers.note_sweep()


def _due() -> Iterator[tuple[str, Account]]:
    """The most urgent first, and of the polls the most overdue."""
    reachable = Account.objects.worth_trying().exclude(cluster__scheduler_key="")
    slim = reachable.select_related("cluster").only("poll_due", "cluster__name")
    accounts, now = list(slim.order_by("poll_due")), timezone.now()
    to_poll = {account.pk for account in accounts if account.poll_due <= now}
    due = {
        "follow": _accounts_of(Attempt.objects.filter(is_followed=True)),
        "cancel": _accounts_of(cancelling.due()),
        "submit": _accounts_of(submitting.due()),
        "poll": to_poll and to_poll & _worth_polling(),
    }
    for lane, ids in due.items():
        yield from ((lane, account) for account in accounts if account.pk in ids)


def _worth_polling() -> set[int]:
    in_use = Account.objects.in_use().values_list("pk", flat=True)
    return {*in_use, *_accounts_of(Attempt.objects.filter(is_open=True))}


def _accounts_of(attempts: QuerySet[Attempt]) -> set[int]:
    return set(attempts.order_by().values_list("job__account", flat=True))
