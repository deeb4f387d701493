"""When an account's scheduler is next asked. Only an ending or a doubt is worth asking early."""

from datetime import datetime, timedelta

from django.utils import timezone

from jobs.models import Account

# An account with no job in the portal is asked only about its other jobs, and less often.
IDLE_POLLS_APART = 4
SOONEST = timedelta(seconds=0.5)


def begin_poll(account: Account, idle: bool) -> None:
    wait = account.cluster.poll_interval * (IDLE_POLLS_APART if idle else 1)
    Account.objects.filter(pk=account.pk).update(poll_due=timezone.now() + wait)


def poll_in_turn(account: Account) -> None:
    """As soon as the cluster's interval allows, once the scheduler has had a look at a new job."""
    soonest = timezone.now() + min(account.cluster.poll_interval, timedelta(seconds=2))
    in_turn = account.polled_at + account.cluster.poll_interval if account.polled_at else soonest
    _no_later_than(account, max(soonest, in_turn))


def poll_soon(account: Account, since: datetime) -> None:
    """Ahead of the interval, but less and less so as the event at `since` grows old."""
    now = timezone.now()
    _no_later_than(account, now + max(now - since, SOONEST))


def _no_later_than(account: Account, when: datetime) -> None:
    Account.objects.filter(pk=account.pk, poll_due__gt=when).update(poll_due=when)
