"""Path boxes: their field, the dialog that Browse opens, and the check as a person types."""

import posixpath
from typing import Any

from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.defaultfilters import filesizeformat
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from jobs import access
from jobs.files import path_checks
from jobs.files.datasets import datasets_of
from jobs.files.disk import Disk
from jobs.models import Cluster
from portal.http.requests import Request
from portal.pages.files import folders
from portal.pages.new_job.fields import LineField


class PathField(LineField):
    """A path on the form's cluster. The page must include files/picker.html."""

    def __init__(self, label: str, help_text: str = "", **attrs: str) -> None:
        super().__init__(label, help_text, 0, **{"data-path-picker": "", **attrs})


@never_cache
@require_GET
def choices(request: Request) -> HttpResponse:
    kind = request.GET.get("kind", "")
    usable = ["folder"] if kind == "folder" else ["folder", "file"]
    context: dict[str, Any] = {"kind": kind, "usable": usable}
    if not (cluster := _cluster(request)):
        return render(request, "files/choices.html", {"problem": "Choose a cluster first."})
    context |= {"cluster": cluster, "datasets": datasets_of(request.user, cluster)}
    try:
        disk = Disk.of(request.user, cluster)
        folder = _folder_to_open(request, disk)
        context |= {"crumbs": folders.crumbs_of(folder), "places": folders.places_of(disk)}
        context |= folders.page_of_entries(request, disk, folder)
    except folders.REFUSALS as error:
        context["problem"] = str(error)
    return render(request, "files/choices.html", context)


@never_cache
@require_GET
def check(request: Request) -> JsonResponse:
    """It says nothing of a path that cannot be checked."""
    cluster, path = _cluster(request), request.GET.get("path", "")
    # Each form has its own rule for the others, such as a path in the project or one with $SCRATCH.
    is_plain = path.startswith(("/", "~/")) and "$" not in path
    found = path_checks.statuses(request.user, cluster, [path]) if cluster and is_plain else {}
    if not (cluster and (status := found.get(path))):
        return JsonResponse({"message": "", "wrong": False})
    fault = path_checks.fault(status, cluster, request.GET.get("kind", ""))
    what = (
        "A folder" if status.kind == "folder" else f"A file of {filesizeformat(status.size or 0)}"
    )
    return JsonResponse({"message": fault or f"{what} on {cluster}.", "wrong": bool(fault)})


def _cluster(request: Request) -> Cluster | None:
    clusters = access.clusters_visible_to(request.user)
    return clusters.filter(name=request.GET.get("cluster", "")).first()


def _folder_to_open(request: Request, disk: Disk) -> str:
    """As near as can be to what the box holds, which may be a file, or only half typed."""
    (found,) = disk.stat([folders.expanded(disk, request.GET.get("path", ""))])
    if found.kind == "folder":
        return found.path
    return found.nearest or posixpath.dirname(found.path)
