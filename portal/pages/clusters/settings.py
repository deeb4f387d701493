"""Adding a cluster, and changing it. Only site admins do."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from jobs import access
from jobs.clusters import accounts, chores, editing
from jobs.labs import founding, members
from jobs.models import Chore, Lab
from portal.forms import posted
from portal.pages.clusters.cluster_forms import NewClusterForm, SettingsForm
from portal.pages.clusters.connection import account_to_use
from portal.pages.clusters.frame import refusal_as_message, render_tab
from portal.requests import Request


def new(request: Request) -> HttpResponse:
    access.require_site_admin(user := request.user)
    form = NewClusterForm(posted(request), initial={"labs": user.labs.all() or Lab.objects.all()})

    @transaction.atomic
    def add(typed: dict[str, Any]) -> None:
        labs = list(typed["labs"])
        if typed["first_lab"]:
            labs.append(founding.create(typed["first_lab"], [], user))
            membership = members.add(labs[-1], user.username, user)
            members.change(membership, members.MemberChanges(is_admin=True), user)
        login, jump_login = typed["login"], form.jump_login_name
        account = editing.add(form.settings, labs, user, login, jump_login, typed["shared"])
        chores.start(Chore.Kind.GREET, account, user)

    if form.carry_out(add):
        return redirect("cluster_connection", form.settings["name"])
    return render(request, "clusters/new.html", {"form": form}, status=form.status)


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
    in_use = cluster.accounts.filter(retired=False).select_related("user").order_by("login")
    return render_tab(request, cluster, "settings", form.status, form=form, accounts=in_use)


def options(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    form = SettingsForm(cluster, None, request.GET.get("scheduler_key", ""))
    return render(request, "clusters/options.html", {"form": form})


@require_POST
def greet(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    with refusal_as_message(request):
        chores.start(Chore.Kind.GREET, account_to_use(request, cluster), request.user)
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
def revoke(request: Request, name: str, account_id: int) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    account = access.one(cluster.accounts.filter(pk=account_id))
    accounts.replace_key(account, request.user)
    messages.success(request, f"The key of {account} is destroyed.")
    return redirect("cluster_settings", name)


@require_POST
def delete(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    with refusal_as_message(request):
        editing.delete(cluster, request.user)
        messages.success(request, f"{name} is deleted.")
        return redirect("clusters")
    return redirect("cluster_settings", name)
