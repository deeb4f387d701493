"""Editing a job's tags and its note."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_http_methods

from jobs import access
from jobs.models import Job
from jobs.planning.tags import parse_tags
from jobs.submission import tagging
from portal.http.forms import Form, posted
from portal.http.requests import Request
from portal.pages.job.frame import render_tab


class TagsForm(Form):
    tags = forms.CharField(required=False, help_text="With commas between them.")
    note = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}), help_text="Your lab can read both."
    )


def tags_form(request: Request, now: Job | tagging.Labels) -> TagsForm:
    return TagsForm(posted(request), initial={"tags": ", ".join(now.tag_names), "note": now.note})


def changes_in(typed: dict[str, Any]) -> tagging.JobChanges:
    return tagging.JobChanges(tags=parse_tags(typed["tags"]), note=typed["note"])


@require_http_methods(["GET", "POST"])
def edit(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_control(request.user, job_id)

    def save(typed: dict[str, Any]) -> Job:
        return tagging.change(job, changes_in(typed), request.user)

    form = tags_form(request, job)
    if form.carry_out(save):
        return redirect(job)
    response = render_tab(request, job, "job/tags.html", {"form": form})
    response.status_code = form.status
    return response


urlpatterns = [path("jobs/<int:job_id>/tags/", edit, name="job_tags")]
