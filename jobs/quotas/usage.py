"""Who holds what in a lab now, for its page and for the API."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from jobs.models import Job, Lab, Membership
from jobs.quotas.history import forecast
from jobs.quotas.line import Line, Waiter, waiters_in
from jobs.quotas.standing import Quota, Standing

IDLE_PERCENT = 5


@dataclass(frozen=True)
class MemberUse:
    membership: Membership
    quota: Quota
    clusters: list[Quota]
    recent_gpu_hours: float
    waiting: int


@dataclass(frozen=True)
class Holder:
    """A job whose GPUs count toward GPUs at once."""

    job: Job

    @property
    def devices(self) -> dict[str, list[str]]:
        """The ids of its GPUs by host, once its nodes have reported them."""
        devices: dict[str, list[str]] = {}
        for name, record in sorted(self.job.attempt.records.items()):
            if name.startswith("node-") and record.get("host"):
                devices.setdefault(record["host"], []).extend(map(str, record.get("gpus", [])))
        return devices

    @property
    def idle_gpus(self) -> int:
        tasks = [t for beat in self.job.attempt.heartbeats for t in beat.get("tasks", {}).values()]
        loads = [gpu.get("percent") for task in tasks for gpu in task.get("gpus", [])]
        return sum(load is not None and load < IDLE_PERCENT for load in loads)


class Usage:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.standing = Standing(lab)
        self.whole = self.standing.quota()
        self.forecast = forecast(self.standing)

    @property
    def clusters(self) -> list[Quota]:
        return self._by_cluster(None)

    @cached_property
    def members(self) -> list[MemberUse]:
        waiting, recent = Counter(job.owner_id for job in self.line), self.standing.recent_use
        return [
            MemberUse(
                m,
                self.standing.quota(m.user_id),
                self._by_cluster(m.user_id),
                recent[m.user_id],
                waiting[m.user_id],
            )
            for m in self.lab.memberships.select_related("user").order_by("user__username")
        ]

    @cached_property
    def holders(self) -> list[Holder]:
        if not (ids := [held.job for held in self.standing.held if held.gpus and not held.freed]):
            return []
        jobs = Job.objects.filter(pk__in=ids).for_display()
        return [Holder(job) for job in jobs.order_by("owner__username", "pk")]

    @cached_property
    def line(self) -> list[Waiter]:
        """The waiting jobs: those about to start, those with a place, and those set aside."""
        if not (waiters := waiters_in(self.lab)):
            return []
        line = Line(Standing(self.lab, self.standing.limits), waiters)
        return [*line.starting, *sorted(line.waiting, key=lambda job: job.place is None)]

    def _by_cluster(self, user_id: int | None) -> list[Quota]:
        """A quota for each cluster that has limits of its own."""
        return [self.standing.quota(user_id, where) for where in self.standing.limited_clusters]
