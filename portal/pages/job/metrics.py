"""The job page's metrics tab."""

from collections.abc import Sequence

from django.http import HttpResponse, JsonResponse
from django.urls import path
from django.views.decorators.http import require_GET

from jobs import access
from jobs.diagnosis.heartbeats import samples_in
from jobs.metrics.charts import Chart, charts_of, display_order
from jobs.metrics.series import Series
from jobs.metrics.store import Store
from jobs.models import Job
from jobs.runtime import pubsub
from portal.http.requests import Request
from portal.pages.job.frame import render_tab


@require_GET
def tab(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    curves = Store(job.pk).state().curves
    samples = {sample.task: sample for sample in samples_in(job.attempt.heartbeats)}
    running = [task for task in job.attempt.tasks if task.state == "running"]
    context = {
        "series": _listed(curves.shown),
        "is_full": curves.is_full,
        "usage": [(task, samples[task.name]) for task in running if task.name in samples],
    }
    return render_tab(request, job, "job/metrics.html", context)


def _listed(everything: list[Series]) -> list[Series]:
    """Once each, though workers that train in step all print the same."""
    distinct: dict[object, Series] = {}
    for series in sorted(everything, key=display_order):
        if series.source != "usage":
            last = series.last and series.last.value
            distinct.setdefault((series.label, series.count, series.best, last), series)
    return list(distinct.values())


@require_GET
def charts(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    if job.is_active:
        pubsub.watch(job)
    return charts_response(charts_of(job), [job])


def charts_response(charts: Sequence[Chart], jobs: Sequence[Job]) -> JsonResponse:
    live = any(job.is_active or job.metrics_due_at for job in jobs)
    return JsonResponse({"charts": charts, "live": live}, json_dumps_params={"default": vars})


urlpatterns = [
    path("jobs/<int:job_id>/metrics/", tab, name="job_metrics"),
    path("jobs/<int:job_id>/metrics/charts/", charts, name="job_charts"),
]
