"""Use over time, and where it is heading."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db.models import Sum

from jobs.models import Lab
from jobs.quotas.periods import Span, date_of, midnight
from jobs.quotas.standing import SLACK, Standing

RATE_DAYS = 7


@dataclass(frozen=True)
class Forecast:
    gpu_hours_a_day: float
    # None where there is no budget, or it lasts until it renews.
    runs_out: datetime | None


def daily_use(lab: Lab, first: date) -> dict[str, dict[date, float]]:
    """The GPU-hours charged since `first`, by username and day."""
    days = lab.daily_use.filter(day__gte=first).values_list("user__username", "day")
    use: dict[str, dict[date, float]] = defaultdict(dict)
    for name, day, hours in days.annotate(hours=Sum("gpu_hours")).order_by("day"):
        if hours > SLACK:
            use[name][day] = hours
    return dict(use)


def forecast(standing: Standing) -> Forecast:
    """At the rate of the last week, with the time of jobs that are still running."""
    now, quota = standing.now, standing.quota()
    rate = _rate(standing)
    if quota.gpu_hours is None:
        return Forecast(rate, None)
    left = quota.gpu_hours - quota.hours_used - _uncharged(standing, standing.period.start)
    if left <= SLACK:
        return Forecast(rate, now)
    lasts = left >= rate * Span(now, standing.period.end).hours / 24
    return Forecast(rate, None if lasts else now + timedelta(days=left / rate))


def _rate(standing: Standing) -> float:
    start = midnight(date_of(standing.now) - timedelta(days=RATE_DAYS))
    days = standing.lab.daily_use.filter(day__gte=date_of(start))
    hours: float = days.aggregate(hours=Sum("gpu_hours", default=0))["hours"]
    # A new lab's first day says more than a week in which it did not exist.
    began = min([standing.lab.created, *map(midnight, days.dates("day", "day")[:1])])
    span = Span(max(start, began), standing.now)
    return max(hours + _uncharged(standing, start), 0) / max(span.hours / 24, 1)


def _uncharged(standing: Standing, since: datetime) -> float:
    return sum(held.hours_until(standing.now) - held.hours_until(since) for held in standing.held)
