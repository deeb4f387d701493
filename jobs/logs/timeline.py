"""When each piece of a log was written, from the records that its supervisor keeps beside it."""

import struct
from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import NamedTuple

from jobs.logs.store import Copy

RECORD = struct.Struct("<Qd")
RECORDS_IN_PAGE = 256
YEAR_3000 = 32_503_680_000


class Record(NamedTuple):
    offset: int
    time: float


class Timeline:
    """A script can write these records, so nonsense gives wrong times and never an error."""

    def __init__(self, copy: Copy) -> None:
        self._copy = copy
        self._pages: dict[int, bytes] = {}
        self._last_found = 0

    def time_at(self, offset: int) -> float | None:
        if not len(self):
            return None
        time = self[self._covering(offset)].time
        return time if 0 < time < YEAR_3000 else None

    def offset_at(self, time: float) -> int | None:
        """The first byte written at `time` or later, if there is one."""
        index = bisect_left(self, time, key=lambda record: record.time)
        return self[index].offset if index < len(self) else None

    def __len__(self) -> int:
        return sum(map(len, self._held))

    def __getitem__(self, index: int) -> Record:
        for numbers in self._held:
            if index < len(numbers):
                page, place = divmod(index, RECORDS_IN_PAGE)
                data = self._page(numbers[page * RECORDS_IN_PAGE :][:RECORDS_IN_PAGE])
                return Record._make(RECORD.unpack_from(data, place * RECORD.size))
            index -= len(numbers)
        raise IndexError(index)

    def _covering(self, offset: int) -> int:
        # Rows are read in order, so the answer is nearly always beside the last one.
        low, high = max(self._last_found - 2, 0), min(self._last_found + 3, len(self))
        if self[low].offset > offset:
            low = 0
        if high < len(self) and self[high].offset <= offset:
            high = len(self)
        after = bisect_right(self, offset, low, high, key=lambda record: record.offset)
        self._last_found = max(after - 1, 0)
        return self._last_found

    @cached_property
    def _held(self) -> list[range]:
        return [
            range(-(-start // RECORD.size), end // RECORD.size) for start, end in self._copy.held
        ]

    def _page(self, numbers: range) -> bytes:
        if numbers.start not in self._pages:
            data = self._copy.read(numbers.start * RECORD.size, numbers.stop * RECORD.size)
            # The cap may have dropped the page since `_held` was read.
            self._pages[numbers.start] = data.ljust(len(numbers) * RECORD.size, b"\0")
        return self._pages[numbers.start]
