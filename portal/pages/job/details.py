"""The job page's details: exactly what ran, and how."""

import shlex
from typing import Any

from django.http import HttpResponse
from django.urls import path
from django.views.decorators.http import require_GET

from jobs import access
from jobs.lifecycle import package_lists
from jobs.models import Attempt, Job, ScriptVersion, User
from jobs.planning.plan import Plan
from jobs.remote.launcher import roles
from portal.http.requests import Request
from portal.pages.job.frame import chosen_attempt, render_tab
from portal.pages.job.remedies import editor_url
from portal.pages.task_launch import TaskLaunch, first_line_of, launch_of


@require_GET
def details(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    seen, attempt = access.JobView(job, request.user), chosen_attempt(request, job)
    plan, version = seen.plan, attempt.code
    is_personal = bool(job.environment_version and job.environment_version.environment.owner_id)
    context = {
        "plan": plan,
        "version": version,
        **({} if version.is_empty_project else _about_script(request.user, job, version)),
        "arguments": shlex.join(plan.args),
        "memory": (attempt.memory_mb or 0) * 1024**2,
        "variables": list(plan.env.items()),
        # Someone may be looking over the owner's shoulder, or at their shared screen.
        "has_values": bool(plan.env or (is_personal and plan.runtime.setup)),
        "shows_values": seen.is_owner and "values" in request.GET,
        "is_personal": is_personal,
        "packages": package_lists.packages_of(attempt),
        "why_no_packages": package_lists.why_none(attempt),
        "start": _start(plan, attempt, request.GET.get("task", ""), request.user),
    }
    return render_tab(request, job, "job/details.html", context)


def _about_script(user: User, job: Job, version: ScriptVersion) -> dict[str, Any]:
    return {
        "editor_url": editor_url(user, job, version=version),
        "latest": access.versions_visible_to(user, version.script_id).latest("number"),
        "withheld": access.files_withheld_from(user, version),
    }


def _start(plan: Plan, attempt: Attempt, name: str, reader: User) -> TaskLaunch:
    data = plan.model_dump(mode="json")
    task = next((task for task in data["tasks"] if task["name"] == name), data["tasks"][0])
    addresses = dict(roles.example_addresses(data))
    for node in range(plan.nodes):
        addresses |= attempt.records.get(f"node-{node}", {}).get("addresses") or {}
    return launch_of(data, task, addresses, first_line_of(attempt.code, plan.entry, reader))


urlpatterns = [path("jobs/<int:job_id>/details/", details, name="job_details")]
