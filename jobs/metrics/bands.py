"""Each group's mean curve, with a band of one sample deviation on either side."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jobs.frameworks.progress import Value, finite
from jobs.metrics import summary
from jobs.metrics.charts import MOST_OVERLAID, Chart, ChartLine, look_at
from jobs.metrics.groups import Group, Table
from jobs.metrics.series import Axis, Point
from jobs.metrics.store import Store
from jobs.models import Job

MAX_STEPS = 200
# Each run's curves are read from its own files.
MAX_RUNS_DRAWN = 200

Curve = tuple[list[float], list[Value]]


@dataclass
class Band(ChartLine):
    # At each step. A lone run has no deviation.
    deviations: list[Value] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)


def drawn_groups(table: Table) -> list[Group]:
    return table.leading(max(MAX_RUNS_DRAWN // len(table.groups[0].jobs), 1))[:MOST_OVERLAID]


def charts_of(table: Table, shown: Sequence[Group]) -> list[Chart]:
    """A group has the colour of its place among those `shown`."""
    places = {id(group): place for place, group in enumerate(shown)}
    order = [metric.name for metric in table.metrics]
    charts: dict[tuple[str, Axis], Chart] = {}
    for group in (group for group in drawn_groups(table) if id(group) in places):
        curves: dict[tuple[str, Axis], list[Curve]] = defaultdict(list)
        for job in group.jobs[:MAX_RUNS_DRAWN]:
            for name, axis, points in _curves_of(job, order):
                curves[name, axis].append(([p.step for p in points], [p.value for p in points]))
        for (name, axis), runs in curves.items():
            band = _band(Band(_label(group), [], [], *look_at(places[id(group)])), runs)
            charts.setdefault((name, axis), Chart("", name, axis)).lines.append(band)
    drawn = [chart for chart in charts.values() if any(len(one.steps) > 1 for one in chart.lines)]
    return sorted(drawn, key=lambda chart: order.index(chart.title))


def _label(group: Group) -> str:
    """A legend has no room for several options' names, which the table above it has."""
    return ", ".join(group.values.values()) if len(group.values) > 1 else group.label


def _curves_of(job: Job, names: Sequence[str]) -> Iterator[tuple[str, Axis, list[Point]]]:
    if not (names := [name for name in names if not summary.why_unranked(job, name)]):
        return
    curves = Store(job.pk).curves()
    points = {series.number: points for series, points in curves}
    for name, series in summary.comparable(series for series, _ in curves).items():
        if name in names and points[series.number]:
            yield name, series.axis, points[series.number]


def _band(band: Band, curves: list[Curve]) -> Band:
    steps = sorted({step for own, _ in curves for step in own})
    band.steps = [*steps[: -1 : math.ceil(len(steps) / MAX_STEPS)], steps[-1]]
    for step in band.steps:
        values = [value for curve in curves if (value := _value_at(curve, step)) is not None]
        count = len(values)
        mean = _mean(values) if values else None
        band.values.append(mean and finite(mean))
        band.deviations.append(_deviation(values, mean or 0) if count > 1 else None)
        band.runs.append(count)
    return band


def _mean(values: list[float]) -> float:
    """Held within their range, or rounding would give equal values a deviation."""
    return min(max(sum(value / len(values) for value in values), min(values)), max(values))


def _deviation(values: list[float], mean: float) -> Value:
    return finite(math.hypot(*(value - mean for value in values)) / math.sqrt(len(values) - 1))


def _value_at(curve: Curve, step: float) -> Value:
    """Between two of its points, on the line that joins them. A run is never carried further."""
    steps, values = curve
    if not steps[0] <= step <= steps[-1]:
        return None
    after = bisect_left(steps, step)
    if steps[after] == step:
        return values[after]
    left, right = values[after - 1], values[after]
    if left is None or right is None:
        return None
    share = (step - steps[after - 1]) / (steps[after] - steps[after - 1])
    return left * (1 - share) + right * share
