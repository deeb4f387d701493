"""The shared pieces of pages, as template tags: `{% load muster %}`."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from django import template
from django.forms import BaseForm, BoundField
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.utils.html import format_html

from jobs.access import JobView
from jobs.models import Job
from jobs.planning.plan import Plan
from jobs.planning.values import format_seconds
from portal.pages import node_diagram
from portal.pages.badges import badge_of

register = template.Library()

TONES_OF_MESSAGES = {"success": "ok", "info": "busy", "warning": "warn", "error": "bad"}
ICONS_OF_TONES = {"ok": "succeeded", "warn": "warning", "bad": "failed"}


@register.simple_tag
@cache
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon icon-{0}" aria-hidden="true"><use href="{1}#{0}"/></svg>',
        name,
        static("img/icons.svg"),
    )


@register.simple_tag(takes_context=True)
def seen(context: template.Context, job: Job) -> JobView:
    """The job as the reader may see it. Its `summary` and `warnings` can quote private lines."""
    return JobView(job, context["request"].user)


@register.simple_tag(takes_context=True)
def summary(context: template.Context, job: Job) -> str:
    return seen(context, job).summary


@register.simple_tag
@cache
def badge(state: str) -> str:
    label, tone, symbol = badge_of(state)
    return format_html(
        '<span class="badge {}" data-state="{}">{}{}</span>', tone, state, icon(symbol), label
    )


@register.simple_tag
def age(when: datetime | None) -> str:
    """As in "5 min ago"."""
    return _time(when, "age")


@register.simple_tag
def moment(when: datetime | None) -> str:
    """As in "Dec 3, 14:20", in the reader's zone."""
    return _time(when, "moment")


def _time(when: datetime | None, show: str) -> str:
    if not when:
        return ""
    when = when.astimezone(UTC)
    return format_html(
        '<time datetime="{}" data-show="{}">{}</time>',
        when.isoformat(timespec="seconds"),
        show,
        f"{when:%b %d, %H:%M} UTC",
    )


@register.filter
def duration(span: timedelta | float | None) -> str:
    """A timedelta or seconds, in its two largest units: "2 h 5 min"."""
    if span is None or isinstance(span, str):
        return ""
    seconds = span.total_seconds() if isinstance(span, timedelta) else span
    return format_seconds(max(int(seconds), 0))


@register.filter
def amount(value: float | None) -> str:
    """GPU-hours and the like, with no more digits than matter: "0.25", "12.5", "1,200"."""
    if value is None or isinstance(value, str):
        return ""
    places = 2 if abs(value) < 10 else 1
    return f"{value:,.{places}f}".rstrip("0").rstrip(".")


@register.simple_tag(takes_context=True)
def tab(context: template.Context, url: str, label: str, current: bool | None = None) -> str:
    if current is None:
        current = context["request"].path == url
    if current:
        return format_html('<a href="{}" aria-current="page">{}</a>', url, label)
    return format_html('<a href="{}">{}</a>', url, label)


@register.simple_tag(takes_context=True)
def section(context: template.Context, url: str, label: str, *others: str) -> str:
    """A tab that is also current on every page below it, and below the `others`."""
    is_current = bool(url) and context["request"].path.startswith((url, *others))
    return tab(context, url, label, is_current)


@register.simple_block_tag
def callout(content: str, tone: str = "neutral") -> str:
    tone = TONES_OF_MESSAGES.get(tone, tone)
    symbol = ICONS_OF_TONES.get(tone, "info")
    return render_to_string(
        "parts/callout.html", {"content": content, "tone": tone, "symbol": symbol}
    )


@register.simple_block_tag
def blankslate(content: str, symbol: str, title: str) -> str:
    return render_to_string(
        "parts/empty.html", {"content": content, "symbol": symbol, "title": title}
    )


@register.inclusion_tag("parts/field.html")
def field(bound: BoundField) -> dict[str, Any]:
    return {"field": bound}


@register.inclusion_tag("parts/form.html")
def fields(form: BaseForm) -> dict[str, Any]:
    return {"form": form}


@register.inclusion_tag("parts/meter.html")
def meter(
    used: float, limit: float | None, label: str, extra: float = 0, tone: str | None = None
) -> dict[str, Any]:
    """A bar that warns as it fills, unless given a tone. `extra` is drawn paler, after `used`."""
    used_part, extra_part = (100 * float(x or 0) / float(limit or "inf") for x in (used, extra))
    if tone is None:
        total = used_part + extra_part
        tone = "bad" if total > 100 else "warn" if total >= 90 else ""
    return {"used": min(used_part, 100), "extra": extra_part, "label": label, "tone": tone}


@register.inclusion_tag("parts/copy.html")
def copy_button(text: str, label: str = "Copy") -> dict[str, Any]:
    return {"text": text, "label": label}


@register.inclusion_tag("parts/snippet.html")
def snippet(text: str, label: str = "Copy") -> dict[str, Any]:
    return {"text": text, "label": label}


@register.inclusion_tag("parts/nodes.html")
def nodes(plan: Plan, live: Iterable[node_diagram.LiveTask] | None = None) -> dict[str, Any]:
    boxes = node_diagram.live_boxes(plan, live) if live else node_diagram.planned_boxes(plan)
    return {"boxes": boxes, "compact": len(boxes) > node_diagram.MOST_FULL_SIZE_NODES}
