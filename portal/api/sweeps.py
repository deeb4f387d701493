from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from ninja import Field, Header, Router, Schema, Status
from ninja.pagination import paginate

from jobs.models import Sweep
from jobs.planning.spec import JobSpec
from jobs.submission import sweeps
from portal.api.errors import REFUSALS, Errors
from portal.api.jobs import JobOut, Key, describe
from portal.api.paging import Pagination
from portal.http.requests import Request

router = Router(tags=["sweeps"])


class SweepIn(JobSpec, sweeps.SweepSpec):
    """A job's fields, with the values to try."""


class SweepOut(Schema):
    id: int
    name: str
    owner: str
    lab: str
    grid: dict[str, list[str]]
    at_once: int
    created: datetime


class RunOut(Schema):
    values: dict[str, str]
    job: JobOut


class SweepWithRuns(SweepOut):
    runs: list[RunOut]


class SweepPreview(Schema):
    runs: list[dict[str, str]]
    at_once: int
    gpu_hours: float = Field(description="The cost if every run reaches its time limit.")


@router.post("/sweeps", response={201: SweepWithRuns, 200: SweepWithRuns, REFUSALS: Errors})
def submit_sweep(
    request: Request,
    spec: SweepIn,
    key: Key = Header("", alias="Idempotency-Key"),  # type: ignore[type-arg]
) -> Status[dict[str, Any]]:
    """A job for every combination of values. A repeated Idempotency-Key answers 200."""
    if earlier := sweeps.repeated(request.user, key):
        return Status(200, _with_runs(request, sweeps.sweep_to_see(request.user, earlier.pk)))
    return Status(201, _with_runs(request, sweeps.create(_draft(request, spec), key)))


@router.post("/sweeps/preview", response={200: SweepPreview, REFUSALS: Errors})
def preview_sweep(request: Request, spec: SweepIn) -> SweepPreview:
    """Check a sweep and give its cost, without creating it."""
    draft = _draft(request, spec)
    return SweepPreview(runs=draft.points, at_once=draft.at_once, gpu_hours=draft.gpu_hours)


@router.get("/sweeps", response={200: list[SweepOut], REFUSALS: Errors})
@paginate(Pagination, describe=lambda _, sweep: _described(sweep))
def list_sweeps(request: Request) -> QuerySet[Sweep]:
    return sweeps.sweeps_visible_to(request.user).order_by("-pk")


@router.get("/sweeps/{int:sweep_id}", response={200: SweepWithRuns, REFUSALS: Errors})
def get_sweep(request: Request, sweep_id: int) -> dict[str, Any]:
    return _with_runs(request, sweeps.sweep_to_see(request.user, sweep_id))


@router.post("/sweeps/{int:sweep_id}/cancel", response={200: SweepWithRuns, REFUSALS: Errors})
def cancel_sweep(request: Request, sweep_id: int) -> dict[str, Any]:
    sweep = sweeps.sweep_to_control(request.user, sweep_id)
    sweeps.cancel(sweep, by=request.user)
    return _with_runs(request, sweep)


def _draft(request: Request, spec: SweepIn) -> sweeps.SweepDraft:
    job = spec.model_dump(exclude=set(sweeps.SweepSpec.model_fields))
    return sweeps.draft(request.user, job, spec)


def _described(sweep: Sweep) -> dict[str, Any]:
    return {
        "id": sweep.pk,
        "name": sweep.name,
        "owner": sweep.owner.username,
        "lab": sweep.lab.name,
        "grid": dict(sweep.grid),
        "at_once": sweep.at_once,
        "created": sweep.created,
    }


def _with_runs(request: Request, sweep: Sweep) -> dict[str, Any]:
    runs = [
        {"values": dict(run.values), "job": describe(request, run.job)}
        for run in sweeps.runs_of(sweep)
    ]
    return _described(sweep) | {"runs": runs}
