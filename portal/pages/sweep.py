"""A sweep's page: its runs side by side, and their means over the seed."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from jobs.errors import Invalid
from jobs.metrics import bands
from jobs.submission import sweeps
from portal.http.requests import Request
from portal.pages.job.metrics import charts_response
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
]
