"""What a sweep's page shows, as its URL asks. A choice that names nothing is passed over."""

from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

from jobs import access
from jobs.frameworks.progress import Value
from jobs.metrics import bands, summary
from jobs.metrics.charts import MOST_OVERLAID
from jobs.metrics.groups import DEFAULT_METRICS, NO_OPTION, Group, Metric, Which, names_in
from jobs.models import Job, State, Sweep
from jobs.models.sweep_counts import counts_of
from jobs.submission import sweeps, tagging
from jobs.submission.sweep_tables import Results
from portal.http.requests import Request
from portal.pages.ids import read_id
from portal.pages.paging import Page

PAGE_SIZE = 100


class Choice(NamedTuple):
    label: str
    query: str
    is_on: bool


class RunRow(NamedTuple):
    job: Job
    values: list[tuple[str, str]]
    # Each metric's value, and whether it is the best of all runs.
    figures: list[tuple[Value, bool]]
    # Among the curves, if it is drawn.
    place: int | None
    # Those that it does not share with the sweep.
    tag_names: list[str]


class Report:
    most_overlaid = MOST_OVERLAID

    def __init__(self, request: Request, sweep: Sweep) -> None:
        self.request, self.sweep = request, sweep
        self.results = Results(sweep, request.user)
        self.options = list(names_in(self.results.grid).values())
        over = request.GET.get("over", "")
        self.which: Which = "last" if request.GET.get("value") == "last" else "best"
        self.table = self.results.table(
            self._metric_names(), over if over in (*self.options, NO_OPTION) else "", self.which
        )
        self.counts = counts_of([sweep.pk])[sweep.pk]

    @property
    def metric(self) -> Metric | None:
        """The one that judges the runs."""
        return next(iter(self.table.metrics), None)

    @cached_property
    def groups(self) -> list[Group]:
        return self.table.leading(MOST_OVERLAID)

    @cached_property
    def drawn(self) -> list[Group]:
        return bands.drawn_groups(self.table)

    @property
    def draws_a_part(self) -> int:
        """How many of a group's runs are drawn, if not all."""
        return bands.MAX_RUNS_DRAWN if len(self.groups[0].jobs) > bands.MAX_RUNS_DRAWN else 0

    @property
    def group_rows(self) -> list[tuple[Group, bool]]:
        """Each with whether its curves are drawn."""
        drawn = set(map(id, self.drawn))
        return [(group, id(group) in drawn) for group in self.groups]

    @cached_property
    def best_group(self) -> Group | None:
        groups = self.table.groups
        if len(groups) == 1:
            return groups[0] if self.metric and groups[0].cells[0].runs else None
        return next(iter(self.table.ranked()), None)

    @property
    def is_a_close_call(self) -> bool:
        first, second, *_ = [*(group.cells[0] for group in self.table.ranked()), None, None]
        if not (first and second):
            return False
        return abs((first.mean or 0) - (second.mean or 0)) <= max(first.std or 0, second.std or 0)

    @cached_property
    def best_run(self) -> sweeps.Run | None:
        return next(iter(self._best_runs[0]), None) if self.metric else None

    @property
    def best_value(self) -> Value:
        return self.metric.value_of(self.best_run.job) if self.metric and self.best_run else None

    @cached_property
    def page(self) -> Page[RunRow]:
        runs = self.results.runs
        last = (len(runs) - 1) // PAGE_SIZE + 1
        number = min(read_id(self.request.GET.get("page")), last) or 1
        start = (number - 1) * PAGE_SIZE
        shown = runs[start : start + PAGE_SIZE]
        loaded = Job.objects.for_display().prefetch_related("tags")
        jobs = loaded.in_bulk([run.job.pk for run in shown])
        best = [{run.job.pk for run in each} for each in self._best_runs]
        rows = (
            RunRow(
                jobs[run.job.pk],
                run.values,
                [
                    (metric.value_of(run.job), run.job.pk in winners)
                    for metric, winners in zip(self.table.metrics, best, strict=True)
                ],
                None if self.table.over else place,
                [name for name in jobs[run.job.pk].tag_names if name not in self.labels.tag_names],
            )
            for place, run in enumerate(shown, start)
        )
        return Page(rows, number, has_next=number < last)

    @cached_property
    def labels(self) -> tagging.Labels:
        return tagging.labels_of([self.sweep.pk])[self.sweep.pk]

    @property
    def most_hours(self) -> float:
        job = self.page[0].job
        return job.gpus * job.walltime_minutes / 60 * self.counts.total

    @property
    def parents(self) -> list[Job]:
        visible = access.jobs_visible_to(self.request.user).only("name", "state")
        return list(visible.filter(dependents=self.results.jobs[0]).order_by("pk"))

    @property
    def next_run(self) -> Job | None:
        """While no run is under way, the one whose reason for waiting is the sweep's."""
        if self.counts.state != State.WAITING:
            return None
        return self.sweep.jobs.for_display().filter(state=State.WAITING).order_by("pk").first()

    @property
    def can_control(self) -> bool:
        return sweeps.controls(self.request.user, self.sweep)

    @cached_property
    def failed(self) -> int:
        return sweeps.failed_runs(self.sweep).count()

    @property
    def poll_seconds(self) -> int:
        return 2 if self.counts.total <= PAGE_SIZE else 10

    @property
    def over_choices(self) -> list[Choice]:
        varied = zip(self.options, self.results.grid.values(), strict=True)
        names = [name for name, values in varied if len(values) > 1]
        return [
            *(Choice(n, self._query(over=[n]), n == self.table.over_name) for n in names),
            Choice("Nothing", self._query(over=[NO_OPTION]), not self.table.over),
        ]

    @property
    def value_choices(self) -> list[Choice]:
        return [
            Choice(which.capitalize(), self._query(value=[which]), which == self.which)
            for which in ("best", "last")
        ]

    @property
    def metric_choices(self) -> list[Choice]:
        """Each adds its metric to the tables, or takes it away."""
        shown = self._shown
        return [
            Choice(name, self._query(metric=_toggled(shown, name), by=[]), name in shown)
            for name in self.results.metric_names[: 2 * summary.MOST_METRICS]
        ]

    @property
    def table_query(self) -> str:
        over = self.table.over_name or NO_OPTION
        return urlencode({"metric": self._shown, "over": over, "value": self.which}, doseq=True)

    @property
    def _shown(self) -> list[str]:
        return [metric.name for metric in self.table.metrics]

    @cached_property
    def _best_runs(self) -> list[list[sweeps.Run]]:
        """For each metric. Where runs are averaged, the luckiest seed gets no star."""
        return [[] if self.table.over else self._winners(each) for each in self.table.metrics]

    def _winners(self, metric: Metric) -> list[sweeps.Run]:
        ranked = (r for r in self.results.runs if not summary.why_unranked(r.job, metric.name))
        scored = [(value, r) for r in ranked if (value := metric.value_of(r.job)) is not None]
        if not (scored and metric.better):
            return []
        top = (max if metric.better == "higher" else min)(value for value, _ in scored)
        return [run for value, run in scored if value == top]

    def _metric_names(self) -> list[str]:
        known, query = self.results.metric_names, self.request.GET
        asked = [name for name in query.getlist("metric") if name in known]
        first = [name for name in query.getlist("by") if name in known][-1:]
        return list(dict.fromkeys([*first, *(asked or known[:DEFAULT_METRICS])]))

    def _query(self, **changes: list[str]) -> str:
        return urlencode(dict(self.request.GET.lists()) | changes, doseq=True)


def _toggled(names: list[str], name: str) -> list[str]:
    """The last one stays."""
    return ([each for each in names if each != name] or names) if name in names else [*names, name]
