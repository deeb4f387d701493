"""Changing a cluster. Only site admins do."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from jobs import access
from jobs.clusters import editing, operations
from jobs.labs import pauses
from jobs.models import Chore
from portal.http.forms import posted, refusal_as_message
from portal.http.requests import Request
from portal.pages.clusters.connection import account_to_use
from portal.pages.clusters.frame import render_tab
from portal.pages.clusters.settings_form import SettingsForm
from portal.pages.lab.fields import PauseForm


def edit(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    scheduler_key = request.POST.get("scheduler_key", cluster.scheduler_key)
    form = SettingsForm(cluster, posted(request), scheduler_key)
    if form.carry_out(
        lambda typed: editing.change(
            cluster, form.settings, typed["labs"], typed.get("shared_login", ""), request.user
        )
    ):
        messages.success(request, "The settings are saved.")
        return redirect("cluster_settings", name)
    cluster.refresh_from_db()
    return render_tab(request, cluster, "settings", form.status, form=form)


def options(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    form = SettingsForm(cluster, None, request.GET.get("scheduler_key", ""))
    return render(request, "clusters/options.html", {"form": form})


@require_POST
def greet(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    with refusal_as_message(request):
        operations.start(Chore.Kind.GREET, account_to_use(request, cluster), request.user)
    return redirect("cluster_connection", name)


@require_POST
def host_key(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    with refusal_as_message(request):
        if "reject" in request.POST:
            editing.reject_host_key(cluster, request.user)
        else:
            key, keep_others = request.POST.get("key", ""), "keep_others" in request.POST
            editing.approve_host_key(cluster, key, keep_others, request.user)
    return redirect("cluster_connection", name)


@require_POST
def pause(request: Request, name: str) -> HttpResponse:
    cluster, form = access.cluster_to_manage(request.user, name), PauseForm(request.POST)
    if not form.carry_out(lambda typed: pauses.set_pause(cluster, **typed, by=request.user)):
        messages.error(request, " ".join(map(str, form["notice"].errors)))
    return redirect("cluster_settings", name)


@require_POST
def delete(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    with refusal_as_message(request):
        editing.delete(cluster, request.user)
        messages.success(request, f"{name} is deleted.")
        return redirect("clusters")
    return redirect("cluster_settings", name)
