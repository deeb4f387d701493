"""Job.progress: enough of a job's metrics for a list, a sweep or a comparison, with no query."""

import re
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from jobs.frameworks.combined import log_pattern
from jobs.frameworks.progress import Value
from jobs.metrics.reader import MetricsReader
from jobs.metrics.series import HIGHER_IS_BETTER, LOSS, Series, higher_is_better
from jobs.metrics.store import MetricsState
from jobs.models import Job
from jobs.models import State as JobState
from jobs.runtime import pubsub

MOST_METRICS = 24
VALIDATION = ("val", "test", "eval")
PRINTED_TAG_PREFIX = re.compile(log_pattern(lambda own: own.printed_tag_prefixes))


def reached(job: Job) -> str:
    """Such as "epoch 3 of 10", or nothing."""
    return str(job.progress.get("reached", ""))


def seconds_left(job: Job) -> float | None:
    finishes_at = job.progress.get("finishes_at")
    if not finishes_at or job.state != JobState.RUNNING:
        return None
    left: float = finishes_at - job.account.clock_offset - time.time()
    return left if left > 0 else None


def last(job: Job, name: str) -> Value:
    value: Value = _metrics(job).get(name, {}).get("last")
    return value


def best(job: Job, name: str) -> Value:
    """The highest for a name such as accuracy, and otherwise the lowest."""
    value: Value = _metrics(job).get(name, {}).get("best")
    return value


def best_job(jobs: Iterable[Job], name: str) -> Job | None:
    sign = -1 if higher_is_better(name) else 1
    scored = [(sign * value, job) for job in jobs if (value := best(job, name)) is not None]
    return min(scored, key=lambda pair: pair[0])[1] if scored else None


def metric_names(jobs: Iterable[Job]) -> list[str]:
    """The likeliest to judge the jobs by comes first."""
    counts = Counter(name for job in jobs for name in _metrics(job))
    return sorted(counts, key=lambda name: (_rank(name), -counts[name], len(name), name))


def publish(job: Job, state: MetricsState) -> None:
    if (progress := _progress(state)) != job.progress:
        Job.objects.filter(pk=job.pk).update(progress=progress)
        job.progress, state.published_at = progress, time.time()
        pubsub.publish_soon(pubsub.job_topic(job.pk), pubsub.PROGRESSED)


def _progress(state: MetricsState) -> dict[str, Any]:
    chosen = comparable(state.curves.shown)
    metrics = {
        name: {"last": series.last and series.last.value, "best": series.best}
        for name, series in sorted(chosen.items(), key=lambda pair: _rank(pair[0]))[:MOST_METRICS]
    }
    leader = leading_reader(state)
    latest = {name: values["last"] for name, values in metrics.items()}
    progress = {"metrics": metrics, "headline": _headline(latest | (leader.live if leader else {}))}
    progress |= _position(leader) if leader else {}
    return {key: value for key, value in progress.items() if value not in (None, "", {})}


def comparable(everything: Iterable[Series]) -> dict[str, Series]:
    """One series for each name: a curve before a single value, and a log before an event file."""
    chosen: dict[str, Series] = {}
    for series in everything:
        rival = chosen.get(series.label)
        if series.source != "usage" and (not rival or _precedence(series) > _precedence(rival)):
            chosen[series.label] = series
    # A framework's TensorBoard callback repeats what the framework prints.
    return {
        name: series
        for name, series in chosen.items()
        if series.source == "log" or _printed_name(series.name) not in chosen
    }


def leading_reader(state: MetricsState) -> MetricsReader | None:
    return next((reader for reader in state.readers.values() if reader.pace.reached), None)


def _printed_name(tag: str) -> str:
    return tag[prefix.end() :] if (prefix := PRINTED_TAG_PREFIX.search(tag)) else ""


def _precedence(series: Series) -> tuple[bool, bool, bool]:
    return series.count > 1, series.source == "log", series.axis == "epoch"


def _position(reader: MetricsReader) -> dict[str, Any]:
    pace = reader.pace
    names = ("epoch", "epochs", "step", "steps", "fraction", "finishes_at", "reached")
    return {name: getattr(pace, name) for name in names}


def _headline(values: dict[str, Value]) -> dict[str, Any] | None:
    names = [name for name in values if _rank(name) < 4]
    order = sorted(names, key=lambda name: (not LOSS.search(name), _is_validation(name), len(name)))
    return {"name": order[0], "value": values[order[0]]} if order else None


def _rank(name: str) -> int:
    if not (LOSS.search(name) or HIGHER_IS_BETTER.search(name)):
        return 4
    return 2 * (not name.startswith("val")) + (not LOSS.search(name))


def _is_validation(name: str) -> bool:
    return name.startswith(VALIDATION)


def _metrics(job: Job) -> dict[str, dict[str, Any]]:
    metrics: dict[str, dict[str, Any]] = job.progress.get("metrics", {})
    return metrics
