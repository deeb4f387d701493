"""For a lab's pages: `{% load labs %}`."""

from django import template

from jobs import access
from jobs.labs import stalls
from jobs.models import Job, User
from jobs.planning.values import format_minutes
from jobs.quotas import wording

register = template.Library()
register.filter("extra", wording.extra)
register.filter("walltime", format_minutes)
register.filter("number", wording.number)
register.filter("days", wording.days)
register.filter("can_give_up", stalls.can_give_up)


@register.filter
def amounts(by_name: dict[str, float]) -> str:
    return ", ".join(wording.amount(name, value) for name, value in by_name.items())


@register.filter
def manages(user: User, job: Job) -> bool:
    return access.manages(user, job.lab)
