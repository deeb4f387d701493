"""An admin acts on a member's job. Cancelling is among the job's own routes."""

from typing import Any

from ninja import Field, Router, Schema
from pydantic import BaseModel, ConfigDict

from jobs import access
from jobs.labs import admin_actions, stalled_jobs
from jobs.quotas import refunds
from jobs.quotas.limits import Hours, Remark
from portal.api.errors import REFUSALS, Errors
from portal.api.jobs import JobOut, describe
from portal.http.requests import Request

# Each operation_id is as it was released, since generated clients name their methods by it.
router = Router(tags=["quotas"])


class Why(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Remark = Field(description="The job's owner reads this.")


class RefundIn(Why):
    gpu_hours: Hours | None = Field(None, description="All that is charged, if left out.")


class RefundOut(Schema):
    gpu_hours: float


@router.post(
    "/jobs/{int:job_id}/hold",
    response={200: JobOut, REFUSALS: Errors},
    operation_id="portal_api_steering_hold_job",
)
def hold_job(request: Request, job_id: int, why: Why) -> dict[str, Any]:
    """Keep a waiting job in the portal until it is released."""
    admin_actions.hold(access.job_to_manage(request.user, job_id), why.reason, request.user)
    return describe(request, access.job_to_see(request.user, job_id))


@router.post(
    "/jobs/{int:job_id}/release",
    response={200: JobOut, REFUSALS: Errors},
    operation_id="portal_api_steering_release_job",
)
def release_job(request: Request, job_id: int) -> dict[str, Any]:
    admin_actions.release(access.job_to_manage(request.user, job_id), "", request.user)
    return describe(request, access.job_to_see(request.user, job_id))


@router.post(
    "/jobs/{int:job_id}/move-up",
    response={200: JobOut, REFUSALS: Errors},
    operation_id="portal_api_steering_move_job_up",
)
def move_job_up(request: Request, job_id: int, why: Why) -> dict[str, Any]:
    """Put a waiting job at the front of the line. It must still fit the limits."""
    admin_actions.move_up(access.job_to_manage(request.user, job_id), why.reason, request.user)
    return describe(request, access.job_to_see(request.user, job_id))


@router.post(
    "/jobs/{int:job_id}/give-up",
    response={200: JobOut, REFUSALS: Errors},
    operation_id="portal_api_steering_give_up_on_job",
)
def give_up_on_job(request: Request, job_id: int, why: Why) -> dict[str, Any]:
    """End a job whose cluster is out of reach, and free what it holds in the lab."""
    stalled_jobs.give_up(access.job_to_manage(request.user, job_id), why.reason, request.user)
    return describe(request, access.job_to_see(request.user, job_id))


@router.post(
    "/jobs/{int:job_id}/refund",
    response={200: RefundOut, REFUSALS: Errors},
    operation_id="portal_api_steering_refund_job",
)
def refund_job(request: Request, job_id: int, refund: RefundIn) -> RefundOut:
    job = access.job_to_manage(request.user, job_id)
    return RefundOut(gpu_hours=refunds.refund(job, refund.reason, request.user, refund.gpu_hours))
