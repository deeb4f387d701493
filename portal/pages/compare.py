"""Several jobs' curves laid over each other, beside what differs between them."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_POST

from jobs import access
from jobs.errors import Invalid, NotFound
from jobs.metrics import charts, chosen_directions, software, summary
from jobs.metrics.differences import differences
from jobs.models import Job, User
from jobs.models.jobs import JobQuerySet
from portal.http.requests import Request
from portal.pages.ids import read_id
from portal.pages.job.metrics import charts_response
from portal.pages.job_search import matching

MOST_METRICS = 4
CANDIDATES = 30
# With more, the metrics and the settings each get a table.
MAX_COLUMNS = 4


def chosen_jobs(request: Request) -> list[Job]:
    ids = list(dict.fromkeys(map(read_id, request.GET.getlist("job"))))[: charts.MOST_OVERLAID]
    visible = access.jobs_visible_to(request.user).select_related("script_version__script")
    found = visible.defer("script_version__files", "script_version__facts").in_bulk(ids)
    if len(found) < len(ids):
        raise NotFound("There is no such job.")
    return [found[number] for number in ids]


@require_GET
def compare(request: Request) -> HttpResponse:
    jobs = chosen_jobs(request)
    names, directions = summary.metric_names(jobs), chosen_directions.Directions(request.user, jobs)
    shown = names if "all" in request.GET else names[:MOST_METRICS]
    context = {
        "jobs": jobs,
        "is_cut": len(set(request.GET.getlist("job"))) > charts.MOST_OVERLAID,
        "is_live": any(job.is_active for job in jobs),
        "differences": (found := differences(jobs, request.user, "values" in request.GET)),
        "is_wide": bool(found and shown) and len(found) + len(shown) > MAX_COLUMNS,
        "has_values": any(difference.label.startswith("$") for difference in found),
        "rows": [
            (job, [difference.values[place] for difference in found], _without(job, jobs))
            for place, job in enumerate(jobs)
        ],
        "rankings": [directions.ranking(name) for name in shown],
        "metric_count": len(names) if len(names) > MOST_METRICS else 0,
        "unranked": [
            (job, why) for job in jobs if names and (why := summary.why_unranked(job, *shown))
        ],
        "candidates": _candidates(request, jobs),
    }
    # htmx asks again only for the table, or for the jobs to add.
    if len(jobs) > 1 and "HX-Request" not in request.headers:
        context["code"] = software.compare_code(
            jobs, request.user, read_id(request.GET.get("code"))
        )
        context["packages"] = software.compare_packages(jobs)
    return render(request, "metrics/compare.html", context)


def _candidates(request: Request, chosen: list[Job]) -> JobQuerySet:
    """The latest of the lab's jobs that match the search, of any age and anyone's."""
    others = access.jobs_visible_to(request.user).filter(started__isnull=False)
    if words := request.GET.get("q", "").strip()[:200]:
        owners = User.objects.filter(username__caseless_exact=words).values_list("pk", flat=True)
        others = others.filter(matching(words) | Q(owner__in=list(owners)))
    others = others.exclude(pk__in=[job.pk for job in chosen]).select_related("owner")
    return others.only("name", "owner__username").order_by("-id")[:CANDIDATES]


def _without(job: Job, jobs: list[Job]) -> str:
    return reverse("compare", query={"job": [other.pk for other in jobs if other != job]})


@require_GET
def overlay(request: Request) -> HttpResponse:
    jobs = chosen_jobs(request)
    drawn, left_out = charts.overlay_and_rest(jobs)
    return charts_response(drawn, jobs, left_out)


@require_POST
def choose_direction(request: Request) -> HttpResponse:
    name, better = request.GET.get("name", ""), request.POST.get("better", "")
    try:
        chosen_directions.choose(request.user, name, better)
    except Invalid as error:
        messages.error(request, str(error))
    back = request.POST.get("next", "")
    is_here = back.startswith("/") and url_has_allowed_host_and_scheme(back, allowed_hosts=None)
    return redirect(back if is_here else "compare")


urlpatterns = [
    path("compare/", compare, name="compare"),
    path("compare/charts/", overlay, name="overlay"),
    path("compare/direction/", choose_direction, name="metric_direction"),
]
