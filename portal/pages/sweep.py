"""A sweep's page: its runs side by side, and their means over the seed."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from jobs.errors import Invalid
from jobs.metrics import bands
from jobs.models import Sweep
from jobs.submission import sweeps, tagging
from portal.http.requests import Request
from portal.pages.job.metrics import charts_response
from portal.pages.job.tags import changes_in, tags_form
from portal.pages.sweep_report import Report


@require_GET
def sweep(request: Request, sweep_id: int) -> HttpResponse:
    return _render(request, sweep_id, "sweep/page.html")


@require_GET
def runs(request: Request, sweep_id: int) -> HttpResponse:
    return _render(request, sweep_id, "sweep/runs.html")


@require_GET
def charts(request: Request, sweep_id: int) -> HttpResponse:
    report = Report(request, sweeps.sweep_to_see(request.user, sweep_id))
    return charts_response(bands.charts_of(report.table, report.groups), report.results.jobs)


@require_POST
def cancel(request: Request, sweep_id: int) -> HttpResponse:
    found = sweeps.sweep_to_control(request.user, sweep_id)
    sweeps.cancel(found, by=request.user)
    return redirect(found)


@require_POST
def rerun(request: Request, sweep_id: int) -> HttpResponse:
    found = sweeps.sweep_to_control(request.user, sweep_id)
    try:
        if count := sweeps.rerun(found, by=request.user):
            messages.success(request, f"Rerunning {count:,} run{pluralize(count)}.")
        else:
            messages.info(request, "No run is left that failed.")
    except Invalid as error:
        messages.error(request, f"Nothing was rerun. {error}")
    return redirect(found)


@require_http_methods(["GET", "POST"])
def tags(request: Request, sweep_id: int) -> HttpResponse:
    found = sweeps.sweep_to_control(request.user, sweep_id)

    def save(typed: dict[str, Any]) -> Sweep:
        changes = changes_in(typed)
        tagging.change_sweep(found, changes.tags or [], changes.note or "", request.user)
        return found

    form = tags_form(request, tagging.labels_of([found.pk])[found.pk])
    if form.carry_out(save):
        return redirect(found)
    return render(request, "sweep/tags.html", {"sweep": found, "form": form}, status=form.status)


def _render(request: Request, sweep_id: int, template: str) -> HttpResponse:
    report = Report(request, found := sweeps.sweep_to_see(request.user, sweep_id))
    context = {"sweep": found, "report": report, "table": report.table, "best": report.best_run}
    return render(request, template, context | {"page": report.page})


urlpatterns = [
    path("jobs/sweeps/<int:sweep_id>/", sweep, name="sweep"),
    path("jobs/sweeps/<int:sweep_id>/runs", runs, name="sweep_runs"),
    path("jobs/sweeps/<int:sweep_id>/charts", charts, name="sweep_charts"),
    path("jobs/sweeps/<int:sweep_id>/cancel", cancel, name="sweep_cancel"),
    path("jobs/sweeps/<int:sweep_id>/rerun", rerun, name="sweep_rerun"),
    path("jobs/sweeps/<int:sweep_id>/tags/", tags, name="sweep_tags"),
]
