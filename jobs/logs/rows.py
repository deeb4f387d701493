"""A copy cut into rows, from any place and in either direction, with work that ignores its size.

A row is a line, or a piece of a very long one. Where a long line is cut depends only on the bytes
just before the cut, so every reader agrees on it, and a row's offset is a lasting address.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from jobs.logs import terminal
from jobs.logs.store import Copy, Extent

# A line is cut at the end of each aligned block that holds no newline.
BLOCK = terminal.MAX_COLUMNS // 2
CHUNK = 4 * BLOCK
LONGEST_STEP = 16 * BLOCK


class RowEnd(Enum):
    LINE = "line"
    # The line goes on in the next row.
    CUT = "cut"
    # The next row draws over this one, as a progress bar does.
    REDRAWN = "redrawn"
    # The copy ends here for now.
    OPEN = "open"
    # These bytes are not in the copy.
    GAP = "gap"
    # A search found nothing in these bytes.
    PASSED = "passed"


@dataclass(frozen=True)
class Row:
    start: int
    end: int
    data: bytes
    ending: RowEnd

    @cached_property
    def spans(self) -> list[terminal.Span]:
        return terminal.spans(self.data)

    @cached_property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


def forwards(copy: Copy, start: int = 0) -> Iterator[Row]:
    """The rows from `start`, which is where a row starts, to the copy's present end."""
    for stretch in (held := copy.held):
        if start < stretch.start:
            yield Row(start, stretch.start, b"", RowEnd.GAP)
            start = stretch.start
        last = RowEnd.OPEN if stretch is held[-1] else RowEnd.LINE
        for row in _cut(copy, start, stretch.end, last):
            yield row
            start = row.end


def backwards(copy: Copy, end: int) -> Iterator[Row]:
    """The rows that start before `end`, the last one first."""
    for start, stop in steps_back(copy, end):
        yield from reversed(list(between(copy, start, stop)))


def between(copy: Copy, start: int, end: int) -> Iterator[Row]:
    for row in forwards(copy, start):
        yield row
        if row.end >= end:
            return


def steps_back(copy: Copy, end: int) -> Iterator[Extent]:
    """Runs of whole rows that lead from `end` to the copy's start. The first ones are short."""
    end, step = min(end, copy.size), BLOCK
    while end > 0:
        start = row_start(copy, max(end - step, 0))
        yield Extent(start, end)
        end, step = start, min(2 * step, LONGEST_STEP)


def steps_on(copy: Copy, start: int) -> Iterator[Extent]:
    """Runs of whole rows that lead from `start` to the copy's present end."""
    size = copy.size
    while start < size:
        end = row_start(copy, start + LONGEST_STEP) if start + LONGEST_STEP < size else size
        if end <= start:  # inside a gap
            end = next(forwards(copy, start)).end
        yield Extent(start, end)
        start = end


def row_start(copy: Copy, offset: int) -> int:
    """Where the row that holds `offset` starts. At the copy's end, where its next byte will go."""
    begun = [stretch for stretch in copy.held if stretch.start <= offset]
    stretch = begun[-1] if begun else Extent(0, 0)
    if offset >= stretch.end and stretch.end < copy.size:
        return stretch.end
    offset = min(offset, stretch.end)
    start = _known_start(copy, stretch, offset)
    for row in _cut(copy, start, stretch.end, RowEnd.OPEN):
        if row.end > offset or row.ending is RowEnd.OPEN:
            break
        start = row.end
    return start


def _known_start(copy: Copy, stretch: Extent, offset: int) -> int:
    first = max((offset // BLOCK - 2) * BLOCK, stretch.start)
    data = copy.read(first, offset)
    if b"\n" in data:
        return first + data.rindex(b"\n") + 1
    if first == stretch.start or len(data) <= BLOCK:
        return first
    return first + _cut_near(data, BLOCK)[0]


def _cut(copy: Copy, start: int, end: int, last: RowEnd) -> Iterator[Row]:
    base, data = start, b""
    while start < end:
        limit = (-(-start // BLOCK) + 1) * BLOCK
        if base + len(data) < min(limit + 1, end):
            base, data = start, copy.read(start, min(start + CHUNK, end))
            if not data:  # the cap dropped it a moment ago
                return
        if (newline := data.find(b"\n", start - base, limit - base)) >= 0:
            stop, ending = newline + 1, RowEnd.LINE
        elif limit < base + len(data):
            stop, ending = _cut_near(data, limit - base)
        else:
            stop, ending = len(data), last
        yield Row(start, base + stop, data[start - base : stop], ending)
        start = base + stop


def _cut_near(data: bytes, limit: int) -> tuple[int, RowEnd]:
    """Cut before a progress bar's last redraw, or else between two characters."""
    redraw = data.rfind(b"\r", limit - BLOCK // 2, limit - BLOCK // 8)
    if redraw >= 0:
        return redraw, RowEnd.REDRAWN
    between = (stop for stop in range(limit, limit - 4, -1) if data[stop] & 0xC0 != 0x80)
    return next(between, limit), RowEnd.CUT
