"""Clearing old run folders. Whose folders would go is shown before any does."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from jobs import access
from jobs.labs import deletion_requests, members
from jobs.models import Job, Lab
from jobs.quotas.messages import counted
from portal.http.forms import Form
from portal.http.requests import Request
from portal.pages.lab.frame import render_tab

USUAL_DAYS = 90


class AgeForm(Form):
    days = forms.IntegerField(label="Days since the job ended", min_value=0, max_value=36500)
    member = forms.ChoiceField(label="Whose jobs", required=False)
    # When the list was drawn up, so that a job which has ended since then keeps its folder.
    as_of = forms.DateTimeField(required=False)

    def offer(self, lab: Lab) -> None:
        names = members.past_and_present(lab).values_list("username", "username")
        self.fields["member"].choices = [("", "Everyone's"), *names]  # type: ignore[attr-defined]

    def jobs(self, lab: Lab) -> QuerySet[Job]:
        if not self.is_valid():
            return Job.objects.none()
        typed = self.cleaned_data
        self.drawn_up = min(typed["as_of"] or timezone.now(), timezone.now())
        return deletion_requests.ended_before(
            lab, self.drawn_up - timedelta(typed["days"]), typed["member"]
        )


def show(request: Request, name: str) -> HttpResponse:
    lab = access.lab_to_manage(request.user, name)
    form = AgeForm({"days": USUAL_DAYS} | request.GET.dict())
    form.offer(lab)
    places = form.jobs(lab).values_list("owner__username", "cluster__name")
    rows = sorted(places.annotate(Count("pk")))
    context = {
        "rows": rows,
        "total": sum(count for *_, count in rows),
        "pending": deletion_requests.pending(lab).count(),
        "obstacles": deletion_requests.obstacles(lab),
    }
    return render_tab(request, lab, "folders", form=form, **context)


@require_POST
def clear(request: Request, name: str) -> HttpResponse:
    lab, form = access.lab_to_manage(request.user, name), AgeForm(request.POST)
    form.offer(lab)
    if count := deletion_requests.clear(lab, form.jobs(lab), request.user):
        messages.success(request, f"Muster is deleting {counted(count, 'run folder')}.")
    else:
        messages.info(request, "No run folder matches, so none was deleted.")
    return redirect("lab_folders", name)


@require_POST
def withdraw(request: Request, name: str) -> HttpResponse:
    deletion_requests.withdraw(access.lab_to_manage(request.user, name), request.user)
    return redirect("lab_folders", name)


urlpatterns = [
    path("labs/<slug:name>/settings/folders", show, name="lab_folders"),
    path("labs/<slug:name>/settings/folders/clear", clear, name="lab_clear_folders"),
    path("labs/<slug:name>/settings/folders/keep", withdraw, name="lab_keep_folders"),
]
