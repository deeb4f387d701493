"""How many of a sweep's runs are in each state, from an index and without reading the runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Count, Min, Sum

from jobs.models.jobs import Job, JobQuerySet
from jobs.models.states import ACTIVE, State

# The first of these that any run is in stands for the sweep.
PRECEDENCE = (
    *(State.RUNNING, State.QUEUED, State.SUBMITTING, State.WAITING),
    *(State.FAILED, State.LOST, State.TIMED_OUT, State.CANCELLED, State.SUCCEEDED),
)


@dataclass
class RunCounts:
    by_state: dict[str, int] = field(default_factory=dict)
    gpu_hours: float = 0

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {state.label.lower()}" for state, count in self.in_order)

    @property
    def in_order(self) -> list[tuple[State, int]]:
        return [(state, self.by_state[state]) for state in State if state in self.by_state]

    @property
    def total(self) -> int:
        return sum(self.by_state.values())

    @property
    def active(self) -> int:
        return sum(self.by_state.get(state, 0) for state in ACTIVE)

    @property
    def ended(self) -> int:
        return self.total - self.active

    @property
    def state(self) -> str:
        return next((state for state in PRECEDENCE if state in self.by_state), State.WAITING)


def counts_of(sweep_ids: Iterable[int], among: JobQuerySet | None = None) -> dict[int, RunCounts]:
    counts = {sweep_id: RunCounts() for sweep_id in sweep_ids}
    jobs = Job.objects.all() if among is None else among
    states = jobs.filter(sweep__in=counts).values_list("sweep", "state")
    for sweep_id, state, count, hours in states.annotate(count=Count("*"), hours=Sum("gpu_hours")):
        counts[sweep_id].by_state[state] = count
        counts[sweep_id].gpu_hours += hours or 0
    return counts


def first_waiting_runs(sweep_ids: Iterable[int]) -> dict[int, int]:
    """A job's id for each of the sweeps that has a waiting run."""
    waiting = Job.objects.filter(sweep__in=sweep_ids, state=State.WAITING)
    return dict(waiting.values_list("sweep").annotate(first=Min("pk")))
