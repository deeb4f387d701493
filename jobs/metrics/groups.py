"""A sweep's runs, grouped over their seed: each metric's mean and deviation in each group."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from jobs.errors import invalid
from jobs.frameworks.progress import Value
from jobs.metrics import summary
from jobs.metrics.chosen_directions import Directions
from jobs.metrics.directions import Direction
from jobs.models import Job, State, User
from jobs.planning.grid import Grid, name_of

Which = Literal["best", "last"]

NO_OPTION = "none"
DEFAULT_METRICS = 3
# The likeliest first.
REPEATS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:^|[./])seed$",
        r"seed|random[-_]?state|(?:^|[-_./])rng$",
        r"(?:^|[-_./])(?:fold|trial|rep|repeat|repetition|replicate|run)(?:[-_]?(?:id|idx|index))?$",
    )
]
LEFT_OUT: dict[str, str] = {
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
    State.LOST: "lost",
}


class Metric(NamedTuple):
    name: str
    better: Direction | None
    which: Which

    def value_of(self, job: Job) -> Value:
        if self.which == "last":
            return summary.last(job, self.name)
        return summary.best(job, self.name, self.better)

    def why_left_out(self, job: Job) -> str:
        """Of a mean, or nothing if the run counts. One that reached its time limit does."""
        if job.is_active:
            return "unfinished"
        if job.state in LEFT_OUT:
            return LEFT_OUT[job.state]
        if summary.why_unranked(job, self.name):
            return "ended as NaN"
        return "did not report it" if self.value_of(job) is None else ""


@dataclass
class Cell:
    """One metric in one group."""

    values: list[float] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    timed_out: int = 0
    is_best: bool = False
    # The decimal places that suit most of its column.
    usual_places: int | None = None

    @property
    def runs(self) -> int:
        return len(self.values)

    @cached_property
    def mean(self) -> float | None:
        return statistics.mean(self.values) if self.values else None

    @cached_property
    def std(self) -> float | None:
        """Of a sample, so one run has none."""
        try:
            return statistics.stdev(self.values) if self.runs > 1 else None
        except OverflowError:
            return math.inf

    @property
    def places(self) -> int | None:
        """The decimal places that show two digits of the deviation."""
        return 1 - math.floor(math.log10(self.std)) if self.std and self.std < math.inf else None

    @property
    def caveats(self) -> str:
        left_out = ", ".join(f"{count} {why}" for why, count in self.left_out.items())
        parts = [
            left_out and f"left out: {left_out}",
            self.timed_out and f"counted: {self.timed_out} timed out",
        ]
        return "; ".join(part for part in parts if part)


@dataclass
class Group:
    # Of the other options, by their keys in the grid.
    values: dict[str, str]
    jobs: list[Job] = field(default_factory=list)
    # One for each of the table's metrics.
    cells: list[Cell] = field(default_factory=list)

    @property
    def label(self) -> str:
        label = " ".join(f"{name_of(key)}={value}" for key, value in self.values.items())
        return label or "All runs"


class Table:
    """`over` is the key of the option that is averaged over. With none, each run stands alone."""

    def __init__(
        self,
        grid: Grid,
        runs: Sequence[tuple[Job, Mapping[str, str]]],
        over: str | None,
        metrics: Sequence[Metric],
    ) -> None:
        self.over, self.metrics = over, metrics
        self.names = names_in(grid)
        self.keys = [key for key in grid if key != over]
        groups: dict[tuple[str, ...], Group] = {}
        for job, point in runs:
            values = {key: point[key] for key in self.keys}
            groups.setdefault(tuple(values.values()), Group(values)).jobs.append(job)
        self.groups = list(groups.values())
        for place, metric in enumerate(metrics):
            for group, cell in zip(self.groups, _column(self.groups, metric), strict=True):
                group.cells.append(cell)
            self._mark_best(place)

    @property
    def over_name(self) -> str:
        return self.names[self.over] if self.over else ""

    @property
    def headings(self) -> list[str]:
        return [self.names[key] for key in self.keys]

    def ranked(self, place: int = 0) -> list[Group]:
        """By one metric, the best first. A lone run is passed over where others have a mean."""
        if place >= len(self.metrics) or not (better := self.metrics[place].better):
            return []
        needed = 2 if any(group.cells[place].runs > 1 for group in self.groups) else 1
        rivals = [group for group in self.groups if group.cells[place].runs >= needed]
        sign = 1 if better == "lower" else -1
        return sorted(rivals, key=lambda group: sign * (group.cells[place].mean or 0))

    def leading(self, most: int) -> list[Group]:
        """All the groups in the grid's order if they are few enough, or else the best."""
        if len(self.groups) <= most:
            return self.groups
        return list({id(group): group for group in [*self.ranked(), *self.groups]}.values())[:most]

    def _mark_best(self, place: int) -> None:
        cells = [group.cells[place] for group in self.ranked(place)]
        for cell in cells if len(self.groups) > 1 else ():
            cell.is_best = cell.mean == cells[0].mean


def names_in(grid: Grid) -> dict[str, str]:
    """Each key's plain name. Two that would share one, such as -b and --b, keep their keys."""
    counts = Counter(map(name_of, grid))
    return {key: name_of(key) if counts[name_of(key)] == 1 else key for key in grid}


def option_named(grid: Grid, name: str) -> str | None:
    """The key of the option to average over. With no name, that which looks like a seed."""
    names = names_in(grid)
    if not name:
        varied = [key for key in grid if len(grid[key]) > 1]
        return next((key for seed in REPEATS for key in varied if seed.search(names[key])), None)
    found = next((key for key in grid if name in (names[key], key, key.removesuffix("="))), None)
    if not found and name != NO_OPTION:
        choices = ", ".join([*names.values(), NO_OPTION])
        raise invalid("over", f"The sweep has no option “{name[:100]}”. Choose one of: {choices}.")
    return found


def metrics_named(
    reader: User, jobs: Sequence[Job], names: Sequence[str], which: Which
) -> list[Metric]:
    """Where it is not known which way a metric is better, its last value stands for its best."""
    directions = Directions(reader, jobs)
    ways = {name: directions.of(name) for name in names}
    return [Metric(name, better, which if better else "last") for name, better in ways.items()]


def _column(groups: Sequence[Group], metric: Metric) -> list[Cell]:
    cells = [_cell(group.jobs, metric) for group in groups]
    if places := [cell.places for cell in cells if cell.places is not None]:
        usual = statistics.median_high(places)
        for cell in cells:
            cell.usual_places = usual
    return cells


def _cell(jobs: Sequence[Job], metric: Metric) -> Cell:
    cell = Cell()
    for job in jobs:
        if why := metric.why_left_out(job):
            cell.left_out[why] += 1
        else:
            cell.values.append(float(metric.value_of(job) or 0))
            cell.timed_out += job.state == State.TIMED_OUT
    return cell
