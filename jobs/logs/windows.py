"""A screenful of one log, or of several merged in time order, from any place in them.

A place is an offset in each log, so paging neither drops nor repeats a row even where the nodes'
clocks disagree. The work for a window is bounded, and does not depend on the logs' size.
"""

import heapq
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter

from jobs.logs import rows, search
from jobs.logs.cursors import Place
from jobs.logs.rows import Row, RowEnd
from jobs.logs.store import AttemptLogs
from jobs.logs.timeline import Timeline

MOST_ROWS = 200
MOST_SHOWN_BYTES = 64 * 1024
MOST_REDRAWN_BYTES = 512 * 1024
MOST_SEARCH_SECONDS = 0.25

by_time = attrgetter("order")


@dataclass(frozen=True)
class LogLine:
    log: int
    row: Row
    time: float | None
    order: float


@dataclass(frozen=True)
class Window:
    lines: list[LogLine]
    start: Place
    # An unfinished row lies beyond this, so that the next window brings it again as it grows.
    end: Place
    # No more could be read in this direction, when it was read.
    exhausted: bool


class Reader:
    """The named logs of an attempt. With a query, only the rows that show it."""

    def __init__(self, logs: AttemptLogs, names: Sequence[str], query: str = "") -> None:
        self.names = names
        self.query = query
        self._logs = logs
        self._copies = [logs.log(name) for name in names]

    @property
    def sizes(self) -> Place:
        return tuple(copy.size for copy in self._copies)

    def first(self) -> Window:
        return self.after((0,) * len(self.names))

    def last(self) -> Window:
        place = tuple(rows.row_start(copy, copy.size) for copy in self._copies)
        earlier, later = self.before(place), self.after(place)
        lines = list(heapq.merge(earlier.lines, later.lines, key=by_time))
        return Window(lines, earlier.start, later.end, later.exhausted)

    def around(self, log: int, offset: int) -> Window:
        """The row that holds `offset`, amid what the other logs said at the time."""
        start = rows.row_start(self._copies[log], offset)
        moment = self._timeline(log).time_at(start) or self._copies[log].modified
        place = [self._offset_at(other, moment) for other in range(len(self.names))]
        place[log] = start
        earlier = self.before(tuple(place))
        # Others may have written a window's worth in that same moment, so this row goes first.
        own = self._lines(log, rows.between(self._copies[log], start, start + 1))
        line = self._take(own, tuple(place), forwards=True)
        later = self.after(line.end)
        rest = [each for each in later.lines if (each.log, each.row.start) != (log, start)]
        return Window(earlier.lines + line.lines + rest, earlier.start, later.end, later.exhausted)

    def after(self, place: Place) -> Window:
        sources = [self._lines(log, self._after(log, at)) for log, at in enumerate(place)]
        return self._take(heapq.merge(*sources, key=by_time), place, forwards=True)

    def before(self, place: Place) -> Window:
        sources = [self._lines(log, self._before(log, at)) for log, at in enumerate(place)]
        merged = heapq.merge(*reversed(sources), key=by_time, reverse=True)
        return self._take(merged, place, forwards=False)

    def _after(self, log: int, start: int) -> Iterator[Row]:
        copy = self._copies[log]
        return (
            search.forwards(copy, start, self.query) if self.query else rows.forwards(copy, start)
        )

    def _before(self, log: int, end: int) -> Iterator[Row]:
        copy = self._copies[log]
        return search.backwards(copy, end, self.query) if self.query else rows.backwards(copy, end)

    def _lines(self, log: int, found: Iterable[Row]) -> Iterator[LogLine]:
        timeline = self._timeline(log)
        arrival = None
        for row in found:
            written = timeline.time_at(row.start)
            # Nobody times the scheduler's output, which mostly says how a job ended.
            if written is None and arrival is None:
                arrival = self._copies[log].modified
            yield LogLine(log, row, written, written or arrival or 0)

    def _take(self, lines: Iterable[LogLine], place: Place, forwards: bool) -> Window:
        budget, reached, taken, exhausted = _Budget(), list(place), [], True
        for line in lines:
            if budget.spent:
                exhausted = False
                break
            budget.spend(line.row)
            if line.row.ending not in (RowEnd.REDRAWN, RowEnd.PASSED):
                taken.append(line)
            if not forwards:
                reached[line.log] = line.row.start
            elif line.row.ending is not RowEnd.OPEN:
                reached[line.log] = line.row.end
        if forwards:
            return Window(taken, place, tuple(reached), exhausted)
        return Window(taken[::-1], tuple(reached), place, exhausted)

    def _offset_at(self, log: int, moment: float) -> int:
        copy, timeline = self._copies[log], self._timeline(log)
        offset = timeline.offset_at(moment)
        if offset is None:
            offset = copy.size if len(timeline) or copy.modified < moment else 0
        return rows.row_start(copy, offset)

    def _timeline(self, log: int) -> Timeline:
        return Timeline(self._logs.times(self.names[log]))


class _Budget:
    def __init__(self) -> None:
        self.spent = False
        self._rows = self._shown = self._redrawn = 0
        self._deadline = time.monotonic() + MOST_SEARCH_SECONDS

    def spend(self, row: Row) -> None:
        if row.ending is RowEnd.REDRAWN:
            self._redrawn += len(row.data)
        # Every window repeats the unfinished rows, so they must not use it up.
        elif row.ending not in (RowEnd.OPEN, RowEnd.PASSED):
            self._rows += 1
            self._shown += len(row.data)
        self.spent = (
            self._rows >= MOST_ROWS
            or self._shown >= MOST_SHOWN_BYTES
            or self._redrawn >= MOST_REDRAWN_BYTES
            or (row.ending is RowEnd.PASSED and time.monotonic() > self._deadline)
        )
