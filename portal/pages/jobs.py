"""The list of every job that a person may see, with the search and filters in the URL."""

from collections.abc import Mapping
from typing import Any

from django.contrib import messages
from django.db.models import Case, Q, When
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path, reverse
from django.views.decorators.http import require_GET, require_POST

from jobs import access, search
from jobs.metrics.charts import MOST_OVERLAID
from jobs.models import Cluster, Job, Lab, State, User
from jobs.models.jobs import JobQuerySet
from jobs.submission import sweeps
from portal.http.requests import Request
from portal.pages.ids import read_id
from portal.pages.job_rows import Place, SweepRow, first_places, rows_at
from portal.pages.job_search import matching
from portal.pages.paging import Page

PAGE_SIZE = 50
FILTERS = ("q", "state", "owner", "lab", "cluster", "script", "tag", "sweep")
MAX_PAGE = 10**6
# A ticked sweep is sent as a job, with this before its number.
SWEEP = "sweep-"


@require_GET
def jobs(request: Request) -> HttpResponse:
    labs = access.labs_visible_to(request.user)
    people = User.objects.filter(labs__in=labs).distinct().order_by("username")
    context = {
        "states": State.choices,
        "owners": people.values_list("username", flat=True),
        "labs": labs.values_list("name", flat=True),
        "clusters": access.clusters_visible_to(request.user).values_list("name", flat=True),
    }
    return render(request, "jobs/page.html", context | _listing(request))


@require_GET
def rows(request: Request) -> HttpResponse:
    return render(request, "jobs/rows.html", _listing(request))


@require_POST
def cancel(request: Request) -> HttpResponse:
    visible = access.jobs_visible_to(request.user)
    jobs, runs = _ticked(request.POST.getlist("job"), PAGE_SIZE)
    # Of a sweep, the runs that the list's filters let through.
    runs = Q(pk__in=_filtered(visible, _asked(request)).filter(runs).values("pk"))
    active = visible.active().filter(jobs | runs).only("state", "owner", "lab", "sweep")
    chosen = list(active.order_by("pk"))
    labs = access.labs_visible_to(request.user).filter(pk__in={job.lab_id for job in chosen})
    managed = {lab.pk for lab in labs if access.manages(request.user, lab)}
    allowed = [job for job in chosen if job.owner_id == request.user.pk or job.lab_id in managed]
    sweeps.cancel_together(allowed, by=request.user)
    if allowed:
        messages.success(request, f"Cancelling {len(allowed):,} job{pluralize(allowed)}.")
    if others := sorted({job.pk for job in chosen} - {job.pk for job in allowed}):
        named = ", ".join(f"#{pk}" for pk in others[:PAGE_SIZE])
        more = f" and {len(others) - PAGE_SIZE:,} more" if others[PAGE_SIZE:] else ""
        messages.warning(request, f"Only its owner or a lab admin can cancel {named}{more}.")
    if not chosen:
        messages.info(request, "None of those jobs is still active.")
    return redirect(reverse("jobs", query=request.GET))


@require_GET
def compare(request: Request) -> HttpResponse:
    """A ticked sweep stands for its runs. Compare says so if they are too many."""
    jobs, runs = _ticked(request.GET.getlist("job"), MOST_OVERLAID + 1)
    found = access.jobs_visible_to(request.user).filter(jobs | runs)
    ids = found.order_by(Case(When(jobs, then=0), default=1), "-pk").values_list("pk", flat=True)
    return redirect(reverse("compare", query={"job": list(ids[: MOST_OVERLAID + 1])}))


def _ticked(values: list[str], most: int) -> tuple[Q, Q]:
    """The jobs, and the runs of the sweeps."""
    values = values[:most]
    sweep_ids = [read_id(text.removeprefix(SWEEP)) for text in values if text.startswith(SWEEP)]
    return Q(pk__in=[0, *map(read_id, values)]), Q(sweep__in=sweep_ids)


def _asked(request: Request) -> dict[str, str]:
    return {name: request.GET.get(name, "").strip()[:200] for name in FILTERS}


def _listing(request: Request) -> dict[str, Any]:
    asked = _asked(request)
    found = _filtered(access.jobs_visible_to(request.user), asked)
    page = _page(request, found, asked)
    return {"asked": asked, "is_filtered": any(asked.values()), "page": page}


def _filtered(jobs: JobQuerySet, asked: Mapping[str, str]) -> JobQuerySet:
    # Each name becomes an id first, so that the database can use the job's own indexes.
    named = {"owner": (User, "username"), "lab": (Lab, "name"), "cluster": (Cluster, "name")}
    for field, (model, key) in named.items():
        if asked[field]:
            ids = model._default_manager.filter(**{key: asked[field]}).values_list("pk", flat=True)
            jobs = jobs.filter(**{f"{field}__in": list(ids)})
    if asked["state"] == "active":
        jobs = jobs.filter(pk__in=Job.objects.active().values("pk"))
    elif asked["state"]:
        jobs = jobs.filter(state=asked["state"])
    if asked["script"]:
        jobs = jobs.filter(script_version__script=read_id(asked["script"]))
    if asked["sweep"]:
        jobs = jobs.filter(sweep=read_id(asked["sweep"]))
    jobs = jobs.filter(search.tagged([asked["tag"]]))
    return jobs.filter(matching(asked["q"])) if asked["q"] else jobs


def _page(request: Request, jobs: JobQuerySet, asked: Mapping[str, str]) -> Page[Job | SweepRow]:
    number = min(read_id(request.GET.get("page")), MAX_PAGE) or 1
    start, end = (number - 1) * PAGE_SIZE, number * PAGE_SIZE
    ordered = jobs.order_by("-pk")
    places: list[Place]
    if asked["sweep"]:
        places = [(pk, None) for pk in ordered.values_list("pk", flat=True)[: end + 1]]
    else:
        places = first_places(ordered, end + 1)
    slim = Job.objects.for_display().defer("spec_data", "progress", "current__batch_script")
    tells_runs_apart = asked["q"] or asked["tag"] or asked["state"]
    rows = rows_at(places[start:end], slim, jobs if tells_runs_apart else None)
    if asked["q"] or asked["tag"]:
        rows = list(map(_lone_run, rows))
    return Page(rows, number, has_next=len(places) > end)


def _lone_run(row: Job | SweepRow) -> Job | SweepRow:
    """A search that finds one run of a sweep was for that run."""
    return row.job if isinstance(row, SweepRow) and row.matching.total == 1 else row


urlpatterns = [
    path("jobs/", jobs, name="jobs"),
    path("jobs/rows", rows, name="jobs_rows"),
    path("jobs/cancel", cancel, name="jobs_cancel"),
    path("jobs/compare", compare, name="jobs_compare"),
]
