"""A job's progress and values, for any page: `{% load metrics %}`."""

import ctypes
from collections.abc import Iterable
from itertools import islice

from django import template
from django.urls import reverse
from django.utils.html import format_html

from jobs.frameworks.progress import Value
from jobs.metrics import summary
from jobs.metrics.charts import MOST_OVERLAID, look_at
from jobs.metrics.chosen_directions import Ranking
from jobs.metrics.group_export import rounded
from jobs.metrics.groups import Cell
from jobs.models import Job

register = template.Library()
register.filter("seconds_left", summary.seconds_left)
register.filter("last_value", summary.last)
register.filter("best_value", summary.best)


@register.filter
def figure(value: Value, missing: str = "NaN") -> str:
    """A metric's value, to four significant digits."""
    if not isinstance(value, int | float):
        return missing
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


@register.filter
def exact(value: Value, missing: str = "NaN") -> str:
    """With every digit that was reported. A float32 of 0.3 is 0.3, and not 0.30000001192092896."""
    if not isinstance(value, int | float):
        return missing
    if not float(value).is_integer() and _as_float32(value) == value:
        shorter = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        value = next(each for each in shorter if _as_float32(each) == value)
    elif not float(value).is_integer():
        # Any further digit is the noise of arithmetic, as in 0.06000000000000001.
        value = float(f"{value:.15g}")
    return repr(value).removesuffix(".0")


def _as_float32(value: float) -> float:
    return ctypes.c_float(value).value


@register.filter
def roughly(seconds: float) -> float:
    """An estimate of minutes has no seconds."""
    return round(seconds / 60) * 60 if seconds > 120 else seconds


@register.filter
def gigabytes(megabytes: float | None) -> str:
    return "–" if megabytes is None else f"{megabytes / 1024:,.1f} GB"


@register.filter
def why_unranked(job: Job, judged_by: str) -> str:
    return summary.why_unranked(job, judged_by)


@register.filter
def value_of(ranking: Ranking, job: Job) -> Value:
    return ranking.value_of(job)


@register.filter
def is_best(ranking: Ranking, job: Job) -> bool:
    return ranking.is_best(job)


@register.filter
def mean_and_deviation(cell: Cell) -> str:
    return " ± ".join(rounded(cell)) or "–"


@register.simple_tag
def overlay_url(jobs: Iterable[Job]) -> str:
    ids = [job.pk for job in islice(jobs, MOST_OVERLAID)]
    return reverse("overlay", query={"job": ids})


@register.simple_tag
def swatch(place: int) -> str:
    """The colour and dash of the job at this place, from 0, in an overlay."""
    if place >= MOST_OVERLAID:
        return ""
    return format_html(
        '<span class="swatch" data-colour="{}" data-dash="{}"></span>', *look_at(place)
    )
