"""Naming, changing and removing a lab's data sets."""

import posixpath
import re
import unicodedata
from typing import Any

from django import forms
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import access
from jobs.files import datasets
from jobs.files.datasets import DatasetChanges, DatasetSpec
from jobs.models import Lab
from portal.http.forms import Form, posted
from portal.http.requests import Request
from portal.pages.files.dialogs import changed, dialog
from portal.pages.files.picker import PathField
from portal.pages.new_job.fields import LineField

NO_RIGHTS = (
    "A name gives nobody the right to read the files. The cluster's permissions decide that."
)


class DatasetForm(Form):
    name = LineField("Name", "What jobs call it, such as imagenet-1k.", autocomplete="off")
    path = PathField("Path")
    description = LineField("Description", "Optional.", spellcheck="true")


class NewDatasetForm(DatasetForm):
    def __init__(self, labs: list[Lab], *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["lab"] = forms.ChoiceField(
            choices=[(lab.name, lab.name) for lab in labs],
            initial=labs[0].name if labs else "",
            widget=forms.Select if len(labs) != 1 else forms.HiddenInput,
        )


@require_http_methods(["GET", "POST"])
def add(request: Request, name: str) -> HttpResponse:
    cluster, path = access.cluster_to_see(request.user, name), request.GET.get("path", "")

    def act(typed: dict[str, Any]) -> HttpResponse:
        lab = access.lab_to_see(request.user, typed.pop("lab"))
        dataset = datasets.add(lab, DatasetSpec(cluster=cluster.name, **typed), request.user)
        return changed(f"Everyone in {lab} can now use the data set {dataset} in a job.")

    labs = list(request.user.labs.filter(clusters=cluster))
    form = NewDatasetForm(labs, posted(request), initial={"path": path, "name": _name_for(path)})
    words = {"title": "Name a data set", "verb": "Save", "remark": NO_RIGHTS}
    return dialog(request, form, act, cluster=cluster, **words)


@require_http_methods(["GET", "POST"])
def edit(request: Request, name: str, dataset_id: int) -> HttpResponse:
    dataset = datasets.dataset_to_change(request.user, name, dataset_id)

    def act(typed: dict[str, Any]) -> HttpResponse:
        datasets.change(dataset, DatasetChanges(**typed), request.user)
        return changed(f"Saved the data set {dataset}.")

    form = DatasetForm(posted(request), initial=vars(dataset).copy())
    remark = "Jobs that have been submitted keep the path that they were given."
    words = {"title": f"Edit {dataset}", "verb": "Save", "remark": remark}
    return dialog(request, form, act, cluster=dataset.cluster, **words)


@require_POST
def remove(request: Request, name: str, dataset_id: int) -> HttpResponse:
    dataset = datasets.dataset_to_change(request.user, name, dataset_id)
    datasets.remove(dataset, request.user)
    return changed(f"Removed the name {dataset}. The files are still on {dataset.cluster}.")


def _name_for(path: str) -> str:
    letters = unicodedata.normalize("NFKD", posixpath.basename(path))
    plain = "".join(each for each in letters if not unicodedata.combining(each))
    return re.sub(r"[^\w.+-]+", "-", plain[:100], flags=re.ASCII).strip(".+-")
