"""Pieces about scripts, for any page: `{% load scripts %}`."""

from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import escape
from django.utils.safestring import mark_safe

from jobs.clusters import environment_checks, login_node
from jobs.models import Script, ScriptVersion
from jobs.scripts import git_urls, library
from jobs.uploads import names
from jobs.uploads.private_files import listed

register = template.Library()


@register.inclusion_tag("scripts/drop.html", takes_context=True)
def dropzone(context: template.Context, script: Script | None = None) -> dict[str, Any]:
    """Uploads a new script, or a new version of this one. It can sit inside another form."""
    action = reverse("api-1:scripts")
    return {
        "api": action.removesuffix("scripts"),
        "script": script,
        "clusters": login_node.own_clusters(context["request"].user),
        "action": f"{action}/{script.pk}/versions" if script else action,
        "adds_to": script and script.latest.digest,
        "limits": library.limits(),
        "skipped": "/".join(sorted(names.LITTER | names.TOOL_FOLDERS)),
    }


register.filter(listed)
register.filter("versions", environment_checks.describe)


@register.filter
def changes_until(old: ScriptVersion, new: ScriptVersion) -> str:
    """The address of the page that compares them."""
    query = {"since": old.number, "version": new.number}
    return reverse("script_changes", args=[old.script_id], query=query)


@register.filter
def commit_page(git: dict[str, Any]) -> str:
    return git_urls.page_of(git["url"], git["commit"]) if git else ""


@register.filter
def with_code(message: str) -> str:
    """Show what a finding puts between backticks as code."""
    pieces = escape(message).split("`")
    if len(pieces) % 2 == 0:
        return escape(message)
    return mark_safe("".join(f"<code>{p}</code>" if n % 2 else p for n, p in enumerate(pieces)))
