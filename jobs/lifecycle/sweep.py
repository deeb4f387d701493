"""Whatever is due, found from the database alone. So any process may be killed at any moment."""

import math
from collections import Counter
from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from jobs import dispatch, locks, workers
from jobs.lifecycle import cancelling, submitting
from jobs.lifecycle.lanes import THREADS_A_CLUSTER
from jobs.models import Account, Attempt, Job, State

MOST_A_CLUSTER = 2 * THREADS_A_CLUSTER
FEW_POLLS = 3


def sweep() -> None:
    busy: Counter[int] = Counter()
    accounts = _reachable()
    polls_left = _polls_a_sweep(accounts)
    for lane, account in _due(accounts):
        # A dead cluster's accounts are all due at once, and would only be turned away.
        if lane != "follow":
            busy[account.cluster_id] += 1
            if busy[account.cluster_id] > MOST_A_CLUSTER:
                continue
        if locks.is_held(f"{lane}-{account.pk}"):
            continue
        if lane == "poll":
            polls_left[account.cluster_id] -= 1
            if polls_left[account.cluster_id] < 0:
                continue
        dispatch.send(lane, account.pk, account=account, expires=5)
    waiting = Job.objects.filter(state=State.WAITING)
    for lab_id in waiting.values_list("lab", flat=True).distinct():
        dispatch.send("admit", lab_id, expires=5)
    workers.note_sweep()


def _reachable() -> list[Account]:
    accounts = Account.objects.worth_trying().exclude(cluster__scheduler_key="")
    needed = ("poll_due", "cluster__name", "cluster__poll_seconds")
    slim = accounts.select_related("cluster").only(*needed)
    return list(slim.order_by("poll_due"))


def _polls_a_sweep(accounts: list[Account]) -> dict[int, int]:
    """Twice what each cluster needs. Polls that fall due together, as at a start, drift apart."""
    return {
        cluster.pk: max(math.ceil(2 * count / cluster.poll_interval.total_seconds()), FEW_POLLS)
        for cluster, count in Counter(account.cluster for account in accounts).items()
    }


def _due(accounts: list[Account]) -> Iterator[tuple[str, Account]]:
    """The most urgent first, and of the polls the most overdue."""
    now = timezone.now()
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
