"""A sweep's results, read without the rest of its runs' rows."""

from collections.abc import Sequence
from functools import cached_property

from jobs.errors import invalid
from jobs.metrics import summary
from jobs.metrics.groups import Table, Which, metrics_named, option_named
from jobs.models import Job, Sweep, User
from jobs.submission import sweeps


class Results:
    def __init__(self, sweep: Sweep, reader: User) -> None:
        self.grid, self.reader = dict(sweep.grid), reader
        fields = ("state", "owner", "progress", "metrics_due_at")
        self.runs = sweeps.runs_of(sweep, Job.objects.only(*fields))
        self.jobs = [run.job for run in self.runs]

    @cached_property
    def metric_names(self) -> list[str]:
        """The likeliest to judge the runs by comes first."""
        return summary.metric_names(self.jobs)

    def table(self, metrics: Sequence[str], over: str = "", which: Which = "best") -> Table:
        """Of the likeliest metric, if none is named. Raises Invalid."""
        known = self.metric_names
        if known and (unknown := [name for name in metrics if name not in known]):
            message = f"No run has reported “{unknown[0][:100]}”."
            raise invalid("metric", f"{message} Choose from: {', '.join(known[:50])}.")
        chosen = metrics_named(self.reader, self.jobs, metrics or known[:1], which)
        runs = [(run.job, dict(run.values)) for run in self.runs]
        return Table(self.grid, runs, option_named(self.grid, over), chosen)
