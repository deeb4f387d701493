"""The job page's frame: its state, its nodes and its actions, around whichever tab is open."""

import re
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.views.decorators.http import require_GET, require_POST

from jobs import access, submission
from jobs.errors import Invalid
from jobs.models import Attempt, Job, State
from portal.http import open_streams
from portal.http.requests import Request
from portal.pages.ids import read_id
from portal.pages.job.chain import Chain
from portal.pages.job.remedies import remedies

TABS = {
    "job": "Log",
    "job_metrics": "Metrics",
    "job_efficiency": "Efficiency",
    "job_stacks": "Stacks",
    "job_files": "Files",
    "job_details": "Details",
    "job_history": "History",
}
MOST_EVENTS = 500
# Its diagnosis and its charge come a moment after a job's end.
AFTERMATH = timedelta(seconds=10)


def render_tab(
    request: Request, job: Job, template: str, context: dict[str, Any] | None = None
) -> HttpResponse:
    """Render a template that extends job/frame.html."""
    attempt = chosen_attempt(request, job)
    seen = access.JobView(job, request.user)
    query = "" if attempt == job.attempt else f"?attempt={attempt.number}"
    tabs = {reverse(name, args=[job.pk]): label for name, label in TABS.items()}
    frame = {
        "job": job,
        "seen": seen,
        "attempt": attempt,
        "attempt_query": query,
        "tabs": [(url + query, label, url == request.path) for url, label in tabs.items()],
        "attempts": job.attempts.defer("records", "batch_script") if job.attempt.number > 1 else [],
        "is_live": is_live(job),
        "fingerprint": lambda: fingerprint(job),
        "is_out_of_touch": any(note.key != "stopping" for note in job.conditions),
        "is_owner": seen.is_owner,
        "warnings": _warnings(seen),
        "remedies": list(remedies(request.user, job)),
        "chain": Chain(job, request.user),
        "can_control": access.controls(request.user, job),
        "can_resume": submission.can_resume(job) and job.state != State.SUCCEEDED,
        "newer": submission.newer_code(job, request.user),
        "ran_for": attempt.ran_for,
        "time_limit": timedelta(minutes=job.walltime_minutes),
    }
    return render(request, template, {**frame, **(context or {})})


def chosen_attempt(request: Request, job: Job) -> Attempt:
    number = request.GET.get("attempt")
    return access.attempt_of(job, read_id(number) if number else None)


def return_url(request: Request, job: Job) -> str:
    """The view of the job that an action was taken from, with its tab and its filter."""
    asked, own = request.POST.get("next") or request.GET.get("next", ""), job.get_absolute_url()
    is_own = re.fullmatch(rf"{own}([a-z]+/)?(\?[!-~]{{0,2000}})?", asked)
    return asked if is_own else own


def is_live(job: Job) -> bool:
    """Whether there is still news to wait for."""
    just_ended = bool(job.ended and timezone.now() - job.ended < AFTERMATH)
    return job.is_active or job.attempt.is_open or job.attempt.is_followed or just_ended


def fingerprint(job: Job) -> str:
    """Changes when the frame needs redrawing. It is keyed, since a reader may not see all of it."""
    attempt = job.attempt
    words = (job.state, job.summary, job.conditions, job.warnings, job.diagnosis, job.progress)
    facts = (job.gpu_hours, job.files_deleted, attempt.scheduler_id, attempt.logs_complete)
    shown = repr((*words, *facts, attempt.number, attempt.tasks, attempt.is_catching_up))
    return salted_hmac("job frame", shown, algorithm="sha256").hexdigest()[:16]


def _warnings(seen: access.JobView) -> list[str]:
    """A forecast is of no use once the job has ended."""
    return [text for key, text in seen.warnings.items() if seen.job.is_active or key != "walltime"]


@require_GET
def status(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    warnings = _warnings(access.JobView(job, request.user))
    if "no_stream" in request.GET and (why := open_streams.refusal_for(request.user.pk)):
        warnings.append(f"This page has stopped updating. {why}")
    return render_tab(request, job, "job/status.html", {"warnings": warnings})


@require_GET
def history(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    events = list(job.events.select_related("by").order_by("-id")[:MOST_EVENTS])
    seen = access.JobView(job, request.user)
    for event in events:
        event.message = seen.sentence(event.message)
    context = {"events": events[::-1], "is_cut": len(events) == MOST_EVENTS}
    return render_tab(request, job, "job/history.html", context)


@require_POST
def cancel(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_control(request.user, job_id)
    submission.cancel(job, by=request.user)
    return redirect(return_url(request, job))


@require_POST
def resume(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_control(request.user, job_id)
    version = None
    if number := read_id(request.POST.get("script_version")):
        script = read_id(request.POST.get("script")) or job.script_version.script_id
        version = access.version_to_see(request.user, script, number)
    try:
        submission.resume(job, request.user, version)
    except Invalid as error:
        messages.error(request, str(error))
    return redirect(job)


@require_POST
def retry(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_control(request.user, job_id)
    submission.retry(job, by=request.user)
    messages.info(request, "Muster will ask the scheduler to try again.")
    return redirect(return_url(request, job))


urlpatterns = [
    path("jobs/<int:job_id>/cancel/", cancel, name="job_cancel"),
    path("jobs/<int:job_id>/resume/", resume, name="job_resume"),
    path("jobs/<int:job_id>/retry/", retry, name="job_retry"),
    path("jobs/<int:job_id>/status/", status, name="job_status"),
    path("jobs/<int:job_id>/history/", history, name="job_history"),
]
