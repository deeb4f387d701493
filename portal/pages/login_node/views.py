"""Fetch a URL, Unpack, fetching a Git ref again, and the page that watches each of them."""

from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_GET, require_POST

from jobs import access
from jobs.clusters import login_node, unpacking
from jobs.models import Chore, Cluster
from portal.http.forms import Form, posted, refusal_as_message
from portal.http.requests import Request
from portal.pages.clusters.operations import Watched
from portal.pages.login_node.forms import FetchForm, UnpackForm
from portal.pages.scripts import version_asked_for


@never_cache
@sensitive_post_parameters("url")
def fetch_url(request: Request) -> HttpResponse:
    cluster = _cluster(request)
    initial = {"folder": "~", **request.GET.dict(), "url": "\n".join(request.GET.getlist("url"))}
    initial.pop("overwrite", None)

    def start(typed: dict[str, Any]) -> Chore:
        return login_node.fetch(request.user, cluster, typed.pop("url").splitlines(), **typed)

    return _ask(request, "fetch", cluster, FetchForm(posted(request), initial=initial), start)


def unpack(request: Request) -> HttpResponse:
    cluster = _cluster(request)
    form = UnpackForm(posted(request), initial=request.GET.dict())
    return _ask(
        request,
        "unpack",
        cluster,
        form,
        lambda typed: login_node.unpack(request.user, cluster, **typed),
    )


@require_POST
def clone_again(request: Request, script_id: int) -> HttpResponse:
    version = version_asked_for(request, script_id)
    with refusal_as_message(request):
        return redirect("login_node_operation", login_node.clone_again(version, request.user).pk)
    return redirect(version)


@never_cache
@require_GET
def operation(request: Request, operation_id: int) -> HttpResponse:
    watched = Watched(login_node.operation_to_watch(request.user, operation_id))
    chore = watched.chore
    job = access.jobs_visible_to(request.user).filter(pk=chore.request.get("job")).first()
    context = {
        "watched": watched,
        "chore": chore,
        "cluster": chore.account.cluster,
        "title": login_node.title_of(chore),
        "again_url": _again_url(chore),
        "job": job,
        "is_archive": not job and unpacking.is_archive(chore.result.get("path", "")),
    }
    return render(request, "login_node/operation.html", context)


def _cluster(request: Request) -> Cluster:
    """With none named, the first on which they have an account of their own."""
    if name := request.GET.get("cluster") or request.POST.get("cluster"):
        cluster = access.cluster_to_see(request.user, name)
    else:
        own = login_node.own_clusters(request.user)
        cluster = own[0] if own else access.one(access.clusters_visible_to(request.user))
    login_node.own_account(request.user, cluster)
    return cluster


def _ask(
    request: Request,
    page: str,
    cluster: Cluster,
    form: Form,
    start: Callable[[dict[str, Any]], Chore],
) -> HttpResponse:
    started = []
    if form.carry_out(lambda typed: started.append(start(dict(typed)))):
        return redirect("login_node_operation", started[0].pk)
    context = {"cluster": cluster, "form": form}
    return render(request, f"login_node/{page}.html", context, status=form.status)


def _again_url(chore: Chore) -> str:
    order = chore.request
    query: dict[str, Any] = {"cluster": chore.account.cluster.name}
    if chore.kind == Chore.Kind.CLONE:
        return reverse("script", args=[order["script"]]) if order["script"] else reverse("scripts")
    if chore.kind == Chore.Kind.UNPACK:
        return reverse("unpack", query=query | order)
    query |= {"folder": order["folder"], "url": list(order["urls"].values())}
    query |= {"name": min(order["urls"])} if len(order["urls"]) == 1 else {}
    return reverse("fetch_url", query=query | ({"job": order["job"]} if order["job"] else {}))
