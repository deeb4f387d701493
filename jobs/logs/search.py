"""The rows of a copy that show some text, whatever its case. The rest are passed over in runs."""

from collections.abc import Iterator

from jobs.logs import rows, terminal
from jobs.logs.rows import Row, RowEnd
from jobs.logs.store import Copy, Extent

LONGEST_QUERY = 200
# Enough to finish a match that a long line's cut has split.
OVERLAP = 4 * LONGEST_QUERY


def forwards(copy: Copy, start: int, query: str) -> Iterator[Row]:
    for step in rows.steps_on(copy, start):
        yield from _search(copy, step, query.casefold())


def backwards(copy: Copy, end: int, query: str) -> Iterator[Row]:
    for step in rows.steps_back(copy, end):
        yield from reversed(list(_search(copy, step, query.casefold())))


def _search(copy: Copy, step: Extent, query: str) -> Iterator[Row]:
    data = copy.read(step.start, step.end + OVERLAP)
    # A gap, and the last row, which may yet come to match, must be looked at.
    if len(data) > step.length and not _may_show(data, query):
        yield Row(step.start, step.end, b"", RowEnd.PASSED)
        return
    passed = end = step.start
    for row in rows.between(copy, *step):
        if row.ending is RowEnd.GAP or _shows(copy, row, query):
            if passed < row.start:
                yield Row(passed, row.start, b"", RowEnd.PASSED)
            yield row
            passed = row.end
        if row.ending is not RowEnd.OPEN:
            end = row.end
    if passed < end:
        yield Row(passed, end, b"", RowEnd.PASSED)


def _may_show(data: bytes, query: str) -> bool:
    return query in terminal.ESCAPE.sub("", data.decode(errors="replace")).casefold()


def _shows(copy: Copy, row: Row, query: str) -> bool:
    if row.ending is RowEnd.CUT:
        following = terminal.plain(copy.read(row.end, row.end + OVERLAP).partition(b"\n")[0])
        return query in (row.text + following[: len(query) - 1]).casefold()
    return _may_show(row.data, query) and query in row.text.casefold()
