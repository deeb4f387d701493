"""The page comes at once and stays, so that uploads go on. Its script asks for each folder."""

import posixpath
import re
from contextlib import suppress
from typing import Any, NamedTuple

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from jobs import access
from jobs.clusters import login_node, operations, unpacking
from jobs.errors import Forbidden
from jobs.files import path_checks
from jobs.files.datasets import datasets_of
from jobs.files.disk import Disk, name_of
from jobs.files.protocol import Entry, Status, label
from jobs.models import Chore, Cluster, Condition, Dataset, User
from jobs.results.contents import Unavailable
from portal.http.requests import Request
from portal.pages.file_preview import PREVIEW_BYTES, preview
from portal.pages.files import folders
from portal.pages.files.folders import REFUSALS

RECENT_OPERATIONS = 5


class Row(NamedTuple):
    """A file or folder with its menu. `datasets` are those that it is, or holds."""

    path: str
    label: str
    found: Entry | Status
    datasets: list[Dataset]

    @property
    def can_be_read(self) -> bool:
        return self.found.kind in ("file", "folder")

    @property
    def is_archive(self) -> bool:
        return self.found.kind == "file" and unpacking.is_archive(self.label)

    @property
    def unfinished_work(self) -> str:
        """What a fetch or an unpacking keeps beside its target."""
        found = re.fullmatch(r"\.(fetching|unpacking)-[0-9a-f]{12}", self.label)
        return found[1].replace("fetching", "fetch") if found else ""

    @property
    def delete_question(self) -> str:
        what = self.label
        if self.found.link:
            what = f"the link {what}, but not what it leads to,"
        elif self.found.kind == "folder":
            what = f"{what} and all that is in it"
        elif self.found.kind == "partial":
            what = f"what has arrived of {what}"
        names = ", ".join(dataset.name for dataset in self.datasets[:5])
        return f"This deletes {what} for good." + (
            names and f" Your lab names it as data: {names}."
        )


@require_GET
def page(request: Request) -> HttpResponse:
    has_clusters = access.clusters_visible_to(request.user).exists()
    return render(request, "files/page.html", {"has_clusters": has_clusters})


@never_cache
@require_GET
def contents(request: Request) -> HttpResponse:
    user, name = request.user, request.GET.get("cluster", "")
    clusters = list(access.clusters_visible_to(user).order_by("name"))
    named = next((each for each in clusters if each.name == name), None)
    context: dict[str, Any] = {"clusters": clusters}
    if cluster := named if name else _likeliest(user, clusters):
        context |= _side(user, cluster)
        context |= _look(request, cluster, context["datasets"])
    return render(request, "files/contents.html", context)


@never_cache
@require_GET
def places(request: Request, name: str) -> HttpResponse:
    context: dict[str, Any] = {"cluster": access.cluster_to_see(request.user, name)}
    with suppress(*REFUSALS):
        context["places"] = folders.places_of(Disk.of(request.user, context["cluster"]))
    return render(request, "files/places.html", context)


def _likeliest(user: User, clusters: list[Cluster]) -> Cluster | None:
    conditions = dict(user.accounts.values_list("cluster", "condition"))
    connected = [each for each in clusters if conditions.get(each.pk) == Condition.FINE]
    return next(iter(connected or clusters), None)


def _side(user: User, cluster: Cluster) -> dict[str, Any]:
    kinds = (Chore.Kind.FETCH, Chore.Kind.UNPACK)
    chores = user.chores.filter(account__cluster=cluster, kind__in=kinds).order_by("-pk")
    labs = list(user.labs.filter(clusters=cluster))
    return {
        "cluster": cluster,
        "labs": labs,
        "managed_labs": [lab for lab in labs if access.manages(user, lab)],
        "datasets": list(datasets_of(user, cluster)),
        "operations": [
            (chore, login_node.title_of(chore), login_node.state_of(chore))
            for chore in map(operations.revive, chores[:RECENT_OPERATIONS])
        ],
    }


def _look(request: Request, cluster: Cluster, datasets: list[Dataset]) -> dict[str, Any]:
    try:
        disk = Disk.of(request.user, cluster)
    except Forbidden as error:
        return {"problem": str(error)}
    path = request.GET.get("path", "")
    shown: dict[str, Any] = {"disk": disk, "path": path, "places": folders.known_places(disk)}
    try:
        (found,) = disk.stat([folders.expanded(disk, path)])
        shown |= {"path": found.path, "crumbs": folders.crumbs_of(found.path)}
        return shown | _show(request, disk, found, datasets)
    except REFUSALS as error:
        return shown | {"problem": str(error), "is_unreachable": isinstance(error, Unavailable)}


def _show(request: Request, disk: Disk, found: Status, datasets: list[Dataset]) -> dict[str, Any]:
    if problem := path_checks.fault(found, disk.cluster):
        return {"problem": problem, "nearest": _way_back(found), "is_closed": _is_closed(found)}
    shown: dict[str, Any] = {"here": _row(found.path, name_of(found.path), found, datasets)}
    if found.kind != "folder":
        query = {"path": found.path, "version": found.version}
        file_url = reverse("api-1:cluster_files", args=[disk.cluster.name], query=query)
        start = disk.read(found.path, 0, PREVIEW_BYTES)
        return shown | {"file_url": file_url, **preview(start, found.path)}
    shown |= folders.page_of_entries(request, disk, found.path)
    shown["rows"] = [_row(path, entry.label, entry, datasets) for entry, path in shown["entries"]]
    with suppress(*REFUSALS):
        shown["space"] = space = disk.space(found.path)
        shown["used"] = max(space.total - space.free, 0)
    return shown


def _is_closed(found: Status) -> bool:
    return found.kind == "denied" or (found.kind in ("file", "folder") and not found.readable)


def _way_back(found: Status) -> str:
    if found.kind == "missing":
        return found.nearest
    return posixpath.dirname(found.nearest or found.path)


def _row(path: str, name: str, found: Entry | Status, datasets: list[Dataset]) -> Row:
    inside = [each for each in datasets if f"{each.path}/".startswith(f"{path}/")]
    return Row(path, label(name), found, inside)
