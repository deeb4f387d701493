"""For a lab's pages: `{% load labs %}`."""

from django import template
from django.utils.html import format_html_join

from jobs import access
from jobs.labs import stalled_jobs
from jobs.models import Job, User
from jobs.planning.values import format_minutes
from jobs.quotas import messages
from portal.pages.lab.chart import Chart

register = template.Library()
register.filter("extra", messages.extra)
register.filter("walltime", format_minutes)
register.filter("number", messages.number)
register.filter("days", messages.days)
register.filter("can_give_up", stalled_jobs.can_give_up)


@register.filter
def amounts(by_name: dict[str, float]) -> str:
    return ", ".join(messages.amount(name, value) for name, value in by_name.items())


@register.filter
def manages(user: User, job: Job) -> bool:
    return access.manages(user, job.lab)


@register.simple_tag
def blocks_of(chart: Chart) -> str:
    """A year has hundreds, which would take a template longer than the rest of the page."""
    since, width = "the week from " if chart.unit == "week" else "", f"{chart.bar_width:.2f}"
    rect = (
        '<rect data-series="{}" x="{}%" y="{}%" width="{}%" height="{}%"><title>{}</title></rect>'
    )
    rows = (
        (
            block.colour,
            f"{bar.x:.2f}",
            f"{block.y:.2f}",
            width,
            f"{block.height:.2f}",
            f"{block.name}, {since}{bar.day:%b} {bar.day.day}: "
            f"{messages.number(block.gpu_hours)} GPU-hours",
        )
        for bar in chart.bars
        for block in bar.blocks
    )
    return format_html_join("", rect, rows)
