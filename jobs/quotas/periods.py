"""The calendar. Days and periods begin at midnight in the portal's time zone."""

from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.utils import timezone

from jobs.models import Period

MONTHS_IN: dict[str, int] = {Period.MONTH: 1, Period.QUARTER: 3, Period.YEAR: 12}


class Span(NamedTuple):
    """From `start` up to, but not including, `end`."""

    start: datetime
    end: datetime

    @property
    def hours(self) -> float:
        return (self.end - self.start).total_seconds() / 3600


def date_of(moment: datetime) -> date:
    return moment.astimezone(timezone.get_default_timezone()).date()


def midnight(day: date) -> datetime:
    # In UTC, since Python subtracts two times of one zone as if clocks never changed.
    return datetime.combine(day, time(), timezone.get_default_timezone()).astimezone(UTC)


def day_around(moment: datetime) -> Span:
    day = date_of(moment)
    return Span(midnight(day), midnight(day + timedelta(days=1)))


def period_around(moment: datetime, period: str) -> Span:
    day = date_of(moment)
    if period == Period.WEEK:
        monday = day - timedelta(days=day.weekday())
        return Span(midnight(monday), midnight(monday + timedelta(days=7)))
    months = MONTHS_IN[period]
    first = (day.year * 12 + day.month - 1) // months * months
    return Span(_start_of_month(first), _start_of_month(first + months))


def split(span: Span, *calendars: Callable[[datetime], Span]) -> Iterator[Span]:
    """Cut `span` wherever one of the calendars begins a new day or period."""
    start = span.start
    while start < span.end:
        end = min(span.end, *(around(start).end for around in calendars))
        yield Span(start, end)
        start = end


def _start_of_month(months: int) -> datetime:
    return midnight(date(months // 12, months % 12 + 1, 1))
