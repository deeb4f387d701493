"""The commands that the portal sends to a cluster's scheduler, and how often it sends them."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count

from jobs.lifecycle.poll_schedule import IDLE_POLLS_APART
from jobs.models import Account, Attempt, Cluster, Condition


class Polled(NamedTuple):
    account: Account
    jobs: int
    # None while nothing is asked.
    every: timedelta | None


class Command(NamedTuple):
    when: str
    text: str


@dataclass
class Traffic:
    cluster: Cluster

    @cached_property
    def accounts(self) -> list[Polled]:
        attempts = Attempt.objects.open().filter(job__cluster=self.cluster)
        jobs = dict(
            attempts.order_by().values_list("job__account").annotate(Count("job", distinct=True))
        )
        in_use = set(self.cluster.accounts.in_use().values_list("pk", flat=True))
        found = []
        for account in self.cluster.accounts.select_related("user").order_by("login"):
            count = jobs.get(account.pk, 0)
            is_polled = account.condition == Condition.FINE and (count or account.pk in in_use)
            every = self.cluster.poll_interval if count else self.idle_interval
            if count or not account.retired:
                found.append(Polled(account, count, every if is_polled else None))
        return found

    @property
    def idle_interval(self) -> timedelta:
        return self.cluster.poll_interval * IDLE_POLLS_APART

    @property
    def connections(self) -> int:
        return sum(bool(each.every) for each in self.accounts)

    @property
    def polls_a_minute(self) -> float:
        return sum(timedelta(minutes=1) / each.every for each in self.accounts if each.every)

    @property
    def commands(self) -> list[Command]:
        if not self.cluster.scheduler_key:
            return []
        scheduler = self.cluster.scheduler
        texts = {
            "Each poll": scheduler.status_command("LOGIN"),
            "With a poll, if a job has left the queue": scheduler.history_command("LOGIN", ["ID"]),
            "At most once an interval, for the whole cluster": scheduler.inventory_command(),
            "To cancel a job": scheduler.cancel_command(["ID"]),
            "To retry a stuck job": scheduler.release_command("ID"),
        }
        return [Command(when, text) for when, text in texts.items() if text]
