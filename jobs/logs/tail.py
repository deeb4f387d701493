"""An attempt's logs as text, piece by piece. Its place is all its state, so it can be resumed."""

import codecs
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobs.logs.cursors import Place
from jobs.logs.rows import row_start
from jobs.logs.store import AttemptLogs, Copy

PIECE = 64 * 1024
MOST_AT_ONCE = 4 * PIECE


class Piece(NamedTuple):
    log: str
    start: int
    end: int
    # None where the copy lacks these bytes.
    text: str | None


class Tail:
    def __init__(self, logs: AttemptLogs, names: Sequence[str], place: Place | None = None) -> None:
        self._names = names
        self._copies = [logs.log(name) for name in names]
        self._offsets = list(place or [0] * len(names))
        self._turn = 0

    @property
    def place(self) -> Place:
        return tuple(self._offsets)

    def skip_to_end(self) -> None:
        self._offsets = [row_start(copy, copy.size) for copy in self._copies]

    def read(self, complete: bool) -> Iterator[Piece]:
        """Some of what is new, from each log in turn. `place` follows each piece as it comes."""
        taken = 0
        for _ in self._names:
            log, self._turn = self._turn, (self._turn + 1) % len(self._names)
            start = self._offsets[log]
            end, text = _next_piece(self._copies[log], start, complete)
            if end > start:
                self._offsets[log] = end
                yield Piece(self._names[log], start, end, text)
                if (taken := taken + end - start) >= MOST_AT_ONCE:
                    return


def _next_piece(copy: Copy, start: int, complete: bool) -> tuple[int, str | None]:
    if (size := copy.size) <= start:
        return start, ""
    data = copy.read(start, min(start + PIECE, size))
    if not data:
        return next((gap.end for gap in copy.gaps if gap.start <= start < gap.end), start), None
    # Half a character waits for its other half, unless that can never come.
    stop = start + len(data)
    final = complete if stop == size else len(data) < PIECE
    text, used = codecs.utf_8_decode(data, "replace", final)
    return start + used, text
