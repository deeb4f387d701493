"""All of one job's series, bounded in number."""

from dataclasses import dataclass, field

from jobs.metrics.series import LOSS, Axis, Point, Series, Source

MOST_SERIES: dict[Source, int] = {"log": 120, "tensorboard": 120, "usage": 148}
LONGEST_NAME = 120


@dataclass
class Curves:
    series: dict[str, Series] = field(default_factory=dict)
    settled: list[tuple[int, Point]] = field(default_factory=list)
    counts: dict[Source, int] = field(default_factory=dict)
    # Some series were left out.
    is_full: bool = False

    @property
    def shown(self) -> list[Series]:
        return [series for series in self.series.values() if series.is_worth_showing]

    def find(
        self, source: Source, origin: str, name: str, axis: Axis, from_bar: bool = False
    ) -> Series | None:
        """Make it if it is new and there is room. A callback may print a name that a bar uses."""
        origin, name = _printable(origin), _printable(name)
        key = f"{source} {axis} {from_bar:d} {origin}\n{name}"
        if key not in self.series and (not self._is_crowded(source, name) or self._evict(source)):
            self.counts[source] = self.counts.get(source, 0) + 1
            number = max((series.number for series in self.series.values()), default=-1) + 1
            self.series[key] = Series(number, source, origin, name, axis)
        return self.series.get(key)

    def add(self, series: Series, point: Point) -> None:
        self.settled += [(series.number, settled) for settled in series.add(point)]

    def take_settled(self) -> list[tuple[int, Point]]:
        settled, self.settled = self.settled, []
        return settled

    def _is_crowded(self, source: Source, name: str) -> bool:
        # The last few places are kept for losses.
        return self.counts.get(source, 0) >= MOST_SERIES[source] - (0 if LOSS.search(name) else 20)

    def _evict(self, source: Source) -> bool:
        """A script that prints all its settings must not crowd out the metrics that follow."""
        for key, series in self.series.items():
            if series.source == source == "log" and series.count == 1:
                del self.series[key]
                self.counts[source] -= 1
                return True
        self.is_full = True
        return False


def _printable(name: str) -> str:
    name = name[-LONGEST_NAME:]
    return name if name.isprintable() else "".join(filter(str.isprintable, name))
