"""An environment, built on the cluster from a list of packages while its log is shown."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import starmap
from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from jobs import access
from jobs.clusters import build_offers, environments, module_catalogue, operations
from jobs.clusters.build_orders import Order, Source, list_in
from jobs.credentials import VALUE, is_credential
from jobs.errors import Invalid, invalid
from jobs.models import Chore, Cluster, Environment
from jobs.planning.plan import Runtime
from jobs.results.contents import Unavailable
from portal.http.forms import posted
from portal.http.requests import Request
from portal.pages.clusters.connection import account_to_use
from portal.pages.clusters.environment_forms import BuildForm, CondaBuildForm
from portal.pages.clusters.environments import render_form
from portal.pages.clusters.frame import render_tab
from portal.pages.clusters.operations import Watched
from portal.pages.ids import read_id

USUAL_FOLDER = "~/muster-environments"
LISTING_SECONDS = 8


@dataclass
class Prefill:
    initial: dict[str, Any]
    for_conda: bool = False
    # The environment that gets a new version, if it is not a new one.
    environment: Environment | None = None
    source: Source | None = None
    job_form: str = ""
    notes: tuple[str, ...] = ()


def new(request: Request, name: str) -> HttpResponse:
    """With ?on=ID, it adds packages on top of that environment. ?way=conda takes conda's YAML."""
    cluster = access.cluster_to_see(request.user, name)
    prefill = Prefill({"folder": USUAL_FOLDER})
    if "on" in request.GET:
        base = access.environment_to_see(request.user, name, read_id(request.GET["on"]))
        prefill.initial |= base.latest.runtime.model_dump()
        prefill.initial |= {"name": f"{base.name}-plus", "packages": "", "inherit": True}
    elif request.GET.get("way") == "conda":
        prefill.for_conda = True
        add_conda(request, cluster, prefill)
    return order(request, cluster, prefill)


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
    initial = last.base.model_dump() | last.model_dump() | {"packages": list_in(chore.request)}
    job_form = "" if chore.version else last.job_form
    prefill = Prefill(initial, bool(last.conda), environment, last.source, job_form)
    return order(request, cluster, prefill)


def show(request: Request, name: str, chore_id: int) -> HttpResponse:
    cluster = access.cluster_to_see(request.user, name)
    builds = request.user.chores.filter(kind=Chore.Kind.BUILD, account__cluster=cluster)
    chore = access.one(builds.filter(pk=chore_id))
    watched, asked = Watched(chore), Order.model_validate(chore.request)
    built = chore.version.environment if chore.version else None
    job_url = job_form_url(cluster, asked.source, asked.job_form, built)
    return render_tab(request, cluster, "build", watched=watched, job_url=job_url)


def add_conda(request: Request, cluster: Cluster, prefill: Prefill) -> None:
    """Fill in the lines that give conda, if the cluster's modules can be listed in time."""
    account = cluster.account_of(request.user)
    if request.method != "GET" or not account:
        return
    with suppress(Invalid, Unavailable):
        known = module_catalogue.catalogue(account, request.user, LISTING_SECONDS)
        setup = known.listing.conda_setup
        prefill.initial["setup"] = setup or ""
        if setup is None:
            prefill.notes += (f"Muster found no conda on {cluster}. The set-up must give one.",)


def order(request: Request, cluster: Cluster, prefill: Prefill) -> HttpResponse:
    """The form, and the build once it is posted."""
    may_publish = environments.may_publish(request.user, cluster)
    form = (CondaBuildForm if prefill.for_conda else BuildForm)(
        posted(request), prefill.initial, is_new=not prefill.environment, may_publish=may_publish
    )
    started = []
    if form.carry_out(lambda _: started.append(_start(request, cluster, prefill, form))):
        return redirect("build", cluster.name, started[0].pk)
    return render_form(
        request,
        cluster,
        form,
        way="conda-build" if prefill.for_conda else "build",
        is_build=True,
        environment=prefill.environment,
        prefill=prefill,
        job_url=job_form_url(cluster, prefill.source, prefill.job_form),
        conda_url=_conda_url(request, cluster, prefill),
    )


def job_form_url(
    cluster: Cluster, source: Source | None, token: str, built: Environment | None = None
) -> str:
    """It names the script too, in case the session has lost the form."""
    if not (source and token):
        return ""
    query = {"kept": token, "script": str(source.script), "cluster": cluster.name}
    return reverse("job_new", query=query | ({"environment": built.name} if built else {}))


def _conda_url(request: Request, cluster: Cluster, prefill: Prefill) -> str:
    """The same list of a project's, with a Python from conda."""
    source = prefill.source
    if not source or prefill.for_conda or build_offers.lacks_conda(request.user, cluster):
        return ""
    query = {"script": str(source.script), "version": str(source.version), "file": source.path}
    query |= {"kept": prefill.job_form, "way": "conda"}
    return reverse("project_build", args=[cluster.name], query=query)


def _holds_a_key(form: BuildForm) -> bool:
    conda = form.contents().get("conda")
    variables = conda.variables.items() if conda else ()
    return bool(VALUE.search(form.data["packages"])) or any(starmap(is_credential, variables))


def _start(request: Request, cluster: Cluster, prefill: Prefill, form: BuildForm) -> Chore:
    typed, environment = form.cleaned_data, prefill.environment
    place = environment or environments.place_for(
        cluster, typed["name"], typed.get("published", False), request.user
    )
    if (prefill.source or prefill.for_conda) and not place.owner and _holds_a_key(form):
        raise invalid("packages", "Everyone could read the password or token in this list.")
    asked = Order(
        name=place.name,
        published=place.owner is None,
        environment=environment.pk if environment else None,
        folder=typed["folder"],
        base=Runtime(**form.recipe()),
        source=prefill.source,
        job_form=prefill.job_form,
        **form.contents(),
    )
    account = account_to_use(request, cluster)
    return operations.start(Chore.Kind.BUILD, account, request.user, **asked.model_dump())
