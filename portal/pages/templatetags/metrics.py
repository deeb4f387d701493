"""A job's progress and values, for any page: `{% load metrics %}`."""

from collections.abc import Iterable
from itertools import islice

from django import template
from django.urls import reverse
from django.utils.html import format_html

from jobs.frameworks.progress import Value
from jobs.metrics import summary
from jobs.metrics.charts import MOST_OVERLAID, look_at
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
def roughly(seconds: float) -> float:
    """An estimate of minutes has no seconds."""
    return round(seconds / 60) * 60 if seconds > 120 else seconds


@register.filter
def gigabytes(megabytes: float | None) -> str:
    return "–" if megabytes is None else f"{megabytes / 1024:,.1f} GB"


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
