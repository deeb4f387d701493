"""What a member does to a file or folder. Each takes its `path` from the address."""

import posixpath
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from jobs import access
from jobs.errors import Forbidden, Problem
from jobs.files import path_checks
from jobs.files.datasets import datasets_of
from jobs.files.disk import Disk, name_of
from jobs.models import Cluster
from portal.http import downloads
from portal.http.forms import Form, posted
from portal.http.requests import Request
from portal.pages.files.dialogs import changed, dialog
from portal.pages.files.folders import REFUSALS, files_url
from portal.pages.new_job.fields import LineField


class NameForm(Form):
    name = LineField("Name", autocomplete="off")

    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if name in ("", ".", ".."):
            raise forms.ValidationError("Give it a name.")
        if "/" in name:
            raise forms.ValidationError("A name cannot hold a slash.")
        return name

    def add_problems(self, problems: Any) -> None:
        super().add_problems(Problem("name", problem.message) for problem in problems)


@require_http_methods(["GET", "POST"])
def make_folder(request: Request, name: str) -> HttpResponse:
    cluster, folder = _target(request, name)

    def act(typed: dict[str, Any]) -> HttpResponse:
        made = Disk.of(request.user, cluster).make_folder(posixpath.join(folder, typed["name"]))
        return changed(f"Made the folder {name_of(made)}.")

    return dialog(request, NameForm(posted(request)), act, title="New folder", verb="Make folder")


@require_http_methods(["GET", "POST"])
def rename(request: Request, name: str) -> HttpResponse:
    cluster, path = _target(request, name)
    folder, old = posixpath.split(path)

    def act(typed: dict[str, Any]) -> HttpResponse:
        if typed["name"] == old:
            return changed("")
        new = Disk.of(request.user, cluster).rename(path, posixpath.join(folder, typed["name"]))
        go_to = files_url(cluster, new) if "shown" in request.GET else ""
        return changed(f"Renamed {name_of(path)} to {name_of(new)}.", go_to=go_to)

    form = NameForm(posted(request), initial={"name": old})
    named = [d for d in datasets_of(request.user, cluster) if f"{d.path}/".startswith(f"{path}/")]
    remark = named and f"The data set {named[0]} will still name the old path, until you edit it."
    return dialog(request, form, act, title=f"Rename {name_of(path)}", verb="Rename", remark=remark)


@require_POST
def delete(request: Request, name: str) -> HttpResponse:
    cluster, path = _target(request, name)
    if not path.startswith("/"):
        return changed("Say what to delete, by its full path.", "bad")
    try:
        Disk.of(request.user, cluster).delete(path)
    except REFUSALS as error:
        return changed(str(error), "bad")
    go_to = files_url(cluster, posixpath.dirname(path)) if "shown" in request.GET else ""
    return changed(f"Deleted {name_of(path)}.", go_to=go_to)


@require_GET
def download(request: Request, name: str) -> HttpResponseBase:
    """A refusal leads back to the page, where the API's would be shown as JSON."""
    cluster, path = _target(request, name)
    try:
        return _download(Disk.of(request.user, cluster), path)
    except REFUSALS as error:
        messages.error(request, str(error))
        return redirect(files_url(cluster, posixpath.dirname(path)))


def _download(disk: Disk, path: str) -> HttpResponseBase:
    (found,) = disk.stat([path])
    if problem := path_checks.fault(found, disk.cluster):
        raise Forbidden(problem)
    if found.kind == "folder":
        return downloads.download(disk.archive(path), f"{name_of(path)}.tar", "application/x-tar")
    return redirect(reverse("api-1:cluster_files", args=[disk.cluster.name], query={"path": path}))


def _target(request: Request, name: str) -> tuple[Cluster, str]:
    return access.cluster_to_see(request.user, name), request.GET.get("path", "")
