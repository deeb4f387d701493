"""One curve. It keeps every early point, and later only the extremes of ever longer stretches."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jobs.frameworks.progress import Value

Source = Literal["log", "tensorboard", "usage"]
# What a point's step counts. A report is one printed line, where the script numbers nothing.
Axis = Literal["epoch", "step", "report", "minute"]

EXACT_POINTS = 1000
SPLITS = ("train", "validation", "val", "test", "eval")
HIGHER_IS_BETTER = re.compile(
    r"acc|auc|f1|f_?beta|precision|recall|score|reward|return|iou|dice|bleu|rouge|psnr|ssim"
    r"|sensitivity|specificity|true_|similarity|sec$|(?:^|[_/])(?:m?ap|r2|top_?\d)",
    re.IGNORECASE,
)
LOSS = re.compile(r"loss(?![_ ]scale)|cost|entropy|error", re.IGNORECASE)


class Point(NamedTuple):
    step: float
    value: Value
    time: float | None = None


@dataclass
class Series:
    number: int
    source: Source
    # A task's name, or the folder of an event file.
    origin: str
    name: str
    axis: Axis
    count: int = 0
    # Held back, since a redrawn bar can revise an epoch's values.
    last: Point | None = None
    lowest: Value = None
    highest: Value = None
    # The extremes of the stretch that is still open.
    stretch: list[Point] = field(default_factory=list)
    # Added to the script's own numbering, which may start again, and that numbering's stride.
    shift: float = 0
    stride: float = 1
    attempt: int = 0

    @property
    def label(self) -> str:
        """Its name in comparisons between jobs."""
        split = self.origin.rpartition("/")[2]
        return f"{split}/{self.name}" if split in SPLITS else self.name

    @property
    def role(self) -> str:
        return "" if self.source == "tensorboard" else self.origin.partition("-")[0]

    @property
    def best(self) -> Value:
        known = [self.lowest, self.highest, self.last.value if self.last else None]
        values = [value for value in known if value is not None]
        return (max if higher_is_better(self.name) else min)(values, default=None)

    @property
    def is_worth_showing(self) -> bool:
        """A whole number that is printed once, such as `classes: 10`, is not a metric."""
        value = self.last.value if self.last else None
        once = self.count == 1 and self.source == "log"
        named = LOSS.search(self.name) or HIGHER_IS_BETTER.search(self.name)
        return bool(named) or not (once and value is not None and value.is_integer())

    def is_at(self, step: float | None) -> bool:
        return bool(self.last and step is not None and self.last.step == step + self.shift)

    def place(self, step: float | None, attempt: int) -> float:
        """Where a printed step goes. A loop that starts again carries on; a new attempt rewinds."""
        same_attempt, self.attempt = self.attempt == attempt, attempt
        if not self.last:
            return 1 if step is None else step
        if step is None or self.axis == "report":
            return self.last.step + 1
        if not same_attempt:
            self.shift = 0
        elif (advance := step + self.shift - self.last.step) > 0:
            self.stride = advance
        else:
            self.shift += self.stride - advance
        return step + self.shift

    def add(self, point: Point) -> list[Point]:
        """Return the points that are now settled. One at the last one's step replaces it."""
        previous, self.last = self.last, point
        if previous and previous.step == point.step:
            return []
        self.count += 1
        return self._settle(previous) if previous else []

    def points(self, settled: Sequence[Point]) -> list[Point]:
        """The whole curve. What a resumed run goes over again is dropped, as in TensorBoard."""
        kept: list[Point] = []
        for point in [*settled, *self.stretch, *filter(None, [self.last])]:
            while kept and kept[-1].step >= point.step:
                kept.pop()
            kept.append(point)
        return kept

    def _settle(self, point: Point) -> list[Point]:
        if (value := point.value) is not None:
            self.lowest = value if self.lowest is None else min(self.lowest, value)
            self.highest = value if self.highest is None else max(self.highest, value)
        if self.count <= EXACT_POINTS + 1:
            return [point]
        self.stretch = _extremes([*self.stretch, point])
        if self.count % (2 << (self.count // EXACT_POINTS).bit_length()):
            return []
        settled, self.stretch = self.stretch, []
        return settled


def higher_is_better(name: str) -> bool:
    return bool(HIGHER_IS_BETTER.search(name)) and not LOSS.search(name)


def thinned(points: list[Point], most: int) -> list[Point]:
    """At most `most` points, with both ends and the extremes of each stretch between."""
    if len(points) <= most:
        return points
    first, *inner, last = points
    width = (last.step - first.step) / (most // 2 - 2)
    stretches: dict[int, list[Point]] = {}
    for point in inner:
        stretches.setdefault(int((point.step - first.step) / width), []).append(point)
    return [first, *(point for part in stretches.values() for point in _extremes(part)), last]


def _extremes(points: list[Point]) -> list[Point]:
    heights = [math.inf if point.value is None else point.value for point in points]
    places = {heights.index(min(heights)), heights.index(max(heights))}
    return [points[place] for place in sorted(places)]
