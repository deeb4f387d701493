"""A virtualenv, built on the cluster from a list of packages while its log is shown."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect

from jobs import access
from jobs.clusters import environments, operations
from jobs.clusters.environment_checks import Order
from jobs.models import Chore, Cluster, Environment
from jobs.planning.plan import Runtime
from portal.http.forms import posted
from portal.http.requests import Request
from portal.pages.clusters.connection import account_to_use
from portal.pages.clusters.environment_forms import BuildForm
from portal.pages.clusters.environments import render_form
from portal.pages.clusters.frame import render_tab
from portal.pages.clusters.operations import Watched
from portal.pages.ids import read_id


def new(request: Request, name: str) -> HttpResponse:
    """With ?on=ID, it adds packages on top of that environment."""
    cluster = access.cluster_to_see(request.user, name)
    initial: dict[str, Any] = {"folder": "~/muster-environments"}
    if "on" in request.GET:
        base = access.environment_to_see(request.user, name, read_id(request.GET["on"]))
        initial |= base.latest.runtime.model_dump()
        initial |= {"name": f"{base.name}-plus", "packages": "", "inherit": True}
    return _order(request, cluster, initial)


def again(request: Request, name: str, chore_id: int) -> HttpResponse:
    """Start from an earlier build's list: one that failed, or one that needs another package."""
    user = request.user
    cluster = access.cluster_to_see(user, name)
    builds = Chore.objects.filter(kind=Chore.Kind.BUILD, account__cluster=cluster, pk=chore_id)
    usable = access.environments_usable_by(user, cluster)
    chore = access.one(builds.filter(user=user) | builds.filter(version__environment__in=usable))
    last = Order.model_validate(chore.request)
    built = chore.version.environment_id if chore.version else last.environment
    environment = usable.filter(pk=built).first() if built else None
    if environment:
        environments.require_may_change(user, environment)
    initial = last.base.model_dump() | last.model_dump() | {"packages": "\n".join(last.packages)}
    return _order(request, cluster, initial, environment)


def show(request: Request, name: str, chore_id: int) -> HttpResponse:
    cluster = access.cluster_to_see(request.user, name)
    builds = request.user.chores.filter(kind=Chore.Kind.BUILD, account__cluster=cluster)
    watched = Watched(access.one(builds.filter(pk=chore_id)))
    return render_tab(request, cluster, "build", watched=watched)


def _order(
    request: Request,
    cluster: Cluster,
    initial: dict[str, Any],
    environment: Environment | None = None,
) -> HttpResponse:
    user = request.user
    may_publish = environments.may_publish(user, cluster)
    form = BuildForm(posted(request), initial, is_new=not environment, may_publish=may_publish)
    form.fields["setup"].widget.attrs.update(placeholder="module load python", rows=2)
    started = []

    def start(typed: dict[str, Any]) -> None:
        place = environment or environments.place_for(
            cluster, typed["name"], typed.get("published", False), user
        )
        order = Order(
            name=place.name,
            published=place.owner is None,
            environment=environment.pk if environment else None,
            folder=typed["folder"],
            packages=typed["packages"],
            base=Runtime(**form.recipe()),
            inherit=typed["inherit"],
        )
        account = account_to_use(request, cluster)
        started.append(operations.start(Chore.Kind.BUILD, account, user, **order.model_dump()))

    if form.carry_out(start):
        return redirect("build", cluster.name, started[0].pk)
    return render_form(request, cluster, form, way="build", environment=environment)
