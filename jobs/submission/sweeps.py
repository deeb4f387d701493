"""A sweep: a job for every combination of some arguments' values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from django.db import transaction
from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from jobs import access, quotas, submission
from jobs.errors import Forbidden
from jobs.models import Job, State, Sweep, User
from jobs.planning.grid import MOST_RUNS, arguments_at, label_of, points
from jobs.planning.messages import Text
from jobs.submission import Draft


class SweepSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    grid: dict[str, list[Annotated[Text, Field(max_length=1000)]]] = Field(
        description="Each option's values, by its flag."
    )
    at_once: int | None = Field(None, ge=1, le=MOST_RUNS, description="All, if left out.")


@dataclass(frozen=True)
class SweepDraft:
    """`job` is the first run. The others differ only in their arguments."""

    job: Draft
    base: Draft
    spec: SweepSpec
    points: list[dict[str, str]]

    @property
    def at_once(self) -> int:
        return min(self.spec.at_once or len(self.points), len(self.points))

    @property
    def gpu_hours(self) -> float:
        """The cost if every run reaches its time limit."""
        return self.job.plan.gpu_hours * len(self.points)


@dataclass(frozen=True)
class Run:
    job: Job
    # Pairs of a flag and its value in this run.
    values: list[tuple[str, str]]


def draft(user: User, data: Mapping[str, Any], spec: SweepSpec) -> SweepDraft:
    """Raises Invalid."""
    base, runs = submission.draft(user, data), points(spec.grid)
    return SweepDraft(_draft_at(base, runs[0]), base, spec, runs)


def create(sweep_draft: SweepDraft, key: str = "") -> Sweep:
    """All of its jobs, or none. A `key` that its owner has used gives the earlier sweep."""
    base = sweep_draft.base
    drafts = [_draft_at(base, point) for point in sweep_draft.points]
    with transaction.atomic():
        quotas.lock(base.lab.pk)
        if earlier := repeated(base.owner, key):
            return earlier
        sweep = base.owner.sweeps.create(
            name=base.spec.name,
            lab=base.lab,
            idempotency_key=key,
            grid=list(sweep_draft.spec.grid.items()),
            at_once=sweep_draft.at_once,
        )
        for each in drafts:
            submission.create(each, sweep=sweep)
    return sweep


def repeated(user: User, key: str) -> Sweep | None:
    return user.sweeps.filter(idempotency_key=key).first() if key else None


def sweeps_visible_to(user: User) -> QuerySet[Sweep]:
    return Sweep.objects.filter(lab__in=access.labs_visible_to(user)).select_related("owner", "lab")


def sweep_to_see(user: User, sweep_id: int) -> Sweep:
    return access.one(sweeps_visible_to(user).filter(pk=sweep_id))


def sweep_to_control(user: User, sweep_id: int) -> Sweep:
    sweep = sweep_to_see(user, sweep_id)
    if not controls(user, sweep):
        raise Forbidden("Only the sweep's owner and the lab's admins can do that.")
    return sweep


def controls(user: User, sweep: Sweep) -> bool:
    return sweep.owner_id == user.pk or access.manages(user, sweep.lab)


def runs_of(sweep: Sweep) -> list[Run]:
    jobs = Job.objects.for_display().filter(sweep=sweep).order_by("pk")
    runs = points(dict(sweep.grid))
    return [Run(job, list(point.items())) for job, point in zip(jobs, runs, strict=True)]


def cancel(sweep: Sweep, by: User) -> None:
    cancel_together(list(Job.objects.for_display().active().filter(sweep=sweep)), by)


def cancel_together(jobs: list[Job], by: User) -> None:
    # The waiting ones first, or each would start in the place of one that was just cancelled.
    for job in sorted(jobs, key=lambda job: (job.state != State.WAITING, -job.pk)):
        submission.cancel(job, by=by)


def _draft_at(base: Draft, point: Mapping[str, str]) -> Draft:
    changes = {
        "args": arguments_at(point, base.spec.args),
        "name": f"{base.spec.name[:100]} {label_of(point)}"[:200],
    }
    return submission.draft(base.owner, base.spec.model_dump(mode="json") | changes)
