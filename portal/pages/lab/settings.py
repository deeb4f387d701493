"""A lab's rules and clusters, and pausing it."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from jobs import access
from jobs.clusters import lab_access
from jobs.labs import pauses
from jobs.models import Lab, Period
from jobs.quotas.limits import set_rules
from portal.http.forms import Form
from portal.http.requests import Request
from portal.pages.lab.fields import PauseForm
from portal.pages.lab.frame import render_tab
from portal.pages.lab.index import ClustersForm


class RulesForm(Form):
    period = forms.ChoiceField(
        label="A budget lasts a calendar",
        choices=Period,
        help_text="Amounts stay as they are, so check the limits after changing this.",
    )
    count_outside_jobs = forms.BooleanField(
        label="Count members' jobs from outside the portal toward GPUs at once",
        required=False,
        help_text="The portal cannot stop such jobs. Counting them only makes its own jobs wait.",
    )


class LabPauseForm(PauseForm):
    cluster = forms.CharField(label="What to pause", required=False, widget=forms.Select)


def settings(request: Request, name: str) -> HttpResponse:
    return _settings(request, access.lab_to_manage(request.user, name))


def _settings(request: Request, lab: Lab, **given: Form) -> HttpResponse:
    blank = {
        "rules_form": RulesForm(initial=forms.model_to_dict(lab, RulesForm.base_fields)),
        "pause_form": LabPauseForm(),
        "clusters_form": ClustersForm(initial={"clusters": [c.name for c in lab.clusters.all()]}),
    }
    shown = blank | given
    parts = [(each.name, f"Its jobs for {each}") for each in lab.clusters.all()]
    shown["pause_form"].fields["cluster"].widget.choices = [("", "The whole lab"), *parts]
    in_force = [("", lab.notice)] if lab.paused else []
    in_force += lab.cluster_pauses.order_by("pk").values_list("cluster__name", "notice")
    return render_tab(request, lab, "settings", pauses=in_force, **shown)


@require_POST
def rules(request: Request, name: str) -> HttpResponse:
    lab, form = access.lab_to_manage(request.user, name), RulesForm(request.POST)
    if form.carry_out(lambda typed: set_rules(lab, **typed, by=request.user)):
        return _saved(request, name)
    return _settings(request, lab, rules_form=form)


@require_POST
def clusters(request: Request, name: str) -> HttpResponse:
    lab, form = access.lab_to_manage(request.user, name), ClustersForm(request.POST)
    if form.carry_out(lambda typed: lab_access.set_clusters(lab, typed["clusters"], request.user)):
        return _saved(request, name)
    return _settings(request, lab, clusters_form=form)


@require_POST
def pause_lab(request: Request, name: str) -> HttpResponse:
    lab, form = access.lab_to_manage(request.user, name), LabPauseForm(request.POST)
    if form.carry_out(lambda typed: pauses.set_labs_pause(lab, **typed, by=request.user)):
        return redirect("lab_settings", name)
    return _settings(request, lab, pause_form=form)


def _saved(request: Request, name: str) -> HttpResponse:
    messages.success(request, "The settings are saved.")
    return redirect("lab_settings", name)


urlpatterns = [
    path("labs/<slug:name>/settings", settings, name="lab_settings"),
    path("labs/<slug:name>/settings/rules", rules, name="lab_rules"),
    path("labs/<slug:name>/settings/clusters", clusters, name="lab_clusters"),
    path("labs/<slug:name>/settings/pause", pause_lab, name="lab_pause"),
]
