"""A measure's result, and the statistics that go into it."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")

HEADING = "| Measure | Muster | Baseline | Result | Target | Met |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    measure: str
    muster: object
    baseline: object
    result: object
    target: str
    met: bool

    def __str__(self) -> str:
        return f"| {' | '.join(map(str, [*self[:-1], 'yes' if self.met else '**no**']))} |"


class Spread:
    """Several readings, shown as their median with the lowest and the highest."""

    def __init__(self, readings: Iterable[float], unit: str = "", digits: int = 2) -> None:
        self.readings = list(readings)
        self.median = statistics.median(self.readings)
        self._unit, self._digits = unit, digits

    def __str__(self) -> str:
        figures = (self.median, min(self.readings), max(self.readings))
        median, low, high = (f"{figure:,.{self._digits}f}" for figure in figures)
        return f"{median}{self._unit} ({low} to {high})"

    def over(self, baseline: "Spread") -> "Spread":
        """The ratio within each pair."""
        return Spread((a / b for a, b in zip(self.readings, baseline.readings, strict=True)), "×")

    def less(self, baseline: "Spread") -> "Spread":
        differences = (a - b for a, b in zip(self.readings, baseline.readings, strict=True))
        return Spread(differences, self._unit, self._digits)


def interleaved(
    first: Callable[[], T], second: Callable[[], T], pairs: int
) -> tuple[list[T], list[T]]:
    """Each goes first in every other pair, so that a drift favours neither."""
    firsts: list[T] = []
    seconds: list[T] = []
    turns = [(first, firsts), (second, seconds)]
    for _ in range(pairs):
        for run, results in turns:
            results.append(run())
        turns.reverse()
    return firsts, seconds


def p95(readings: Sequence[float]) -> float:
    return statistics.quantiles(readings, n=20, method="inclusive")[-1]
