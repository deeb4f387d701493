"""Daily GPU-hours for the lab's chart, and the forecast of when the budget runs out."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db.models import Sum

from jobs.models import Lab
from jobs.quotas.periods import Span, date_of, midnight
from jobs.quotas.quota_usage import SLACK, QuotaUsage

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


def forecast(usage: QuotaUsage) -> Forecast:
    """At the rate of the last week, with the time of jobs that are still running."""
    now, quota = usage.now, usage.quota()
    rate = _rate(usage)
    if quota.gpu_hours is None:
        return Forecast(rate, None)
    left = quota.gpu_hours - quota.hours_used - _uncharged(usage, usage.period.start)
    if left <= SLACK:
        return Forecast(rate, now)
    lasts = left >= rate * Span(now, usage.period.end).hours / 24
    return Forecast(rate, None if lasts else now + timedelta(days=left / rate))


def _rate(usage: QuotaUsage) -> float:
    start = midnight(date_of(usage.now) - timedelta(days=RATE_DAYS))
    days = usage.lab.daily_use.filter(day__gte=date_of(start))
    hours: float = days.aggregate(hours=Sum("gpu_hours", default=0))["hours"]
    # A new lab's first day says more than a week in which it did not exist.
    began = min([usage.lab.created, *map(midnight, days.dates("day", "day")[:1])])
    span = Span(max(start, began), usage.now)
    return max(hours + _uncharged(usage, start), 0) / max(span.hours / 24, 1)


def _uncharged(usage: QuotaUsage, since: datetime) -> float:
    return sum(held.hours_until(usage.now) - held.hours_until(since) for held in usage.held)
