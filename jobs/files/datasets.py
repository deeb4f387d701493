"""A lab's data sets: names for paths on a cluster. A name grants no right to read the path."""

import posixpath
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from pydantic import BaseModel, ConfigDict, Field

from jobs import access, audit, quotas
from jobs.errors import Forbidden, Invalid, invalid
from jobs.files.path_checks import path_problems
from jobs.models import Cluster, Dataset, Lab, User
from jobs.planning.messages import Pattern, Text

MAX_DATASETS = 500
MAX_PATH_LENGTH = 1000
NAME_ADVICE = "Use up to 100 letters, digits and the signs . _ - +, starting with no sign but _."

Name = Annotated[str, Pattern(r"\w[\w.+-]{0,99}", NAME_ADVICE)]
Path = Annotated[Text, Field(max_length=MAX_PATH_LENGTH)]
Description = Annotated[Text, Field(max_length=500)]


class DatasetSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: Name = Field(description="What a job's `inputs` call it.")
    cluster: Annotated[Text, Field(max_length=100)]
    path: Path = Field(description="A file or folder. ~ is replaced by the caller's home folder.")
    description: Description = ""


class DatasetChanges(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: Name | None = None
    path: Path | None = None
    description: Description | None = None


def datasets_of(user: User, cluster: Cluster) -> QuerySet[Dataset]:
    """Those of the person's labs."""
    return cluster.datasets.filter(lab__in=user.labs.all()).select_related("lab", "author")


def dataset_to_change(user: User, lab_name: str, dataset_id: int) -> Dataset:
    dataset = access.one(access.lab_to_see(user, lab_name).datasets.filter(pk=dataset_id))
    if dataset.author_id != user.pk and not access.manages(user, dataset.lab):
        raise Forbidden("Only the data set's author and the lab's admins can do that.")
    return dataset


def add(lab: Lab, spec: DatasetSpec, by: User) -> Dataset:
    if not (cluster := lab.clusters.filter(name=spec.cluster).first()):
        raise invalid("cluster", f"{lab} uses no cluster named “{spec.cluster}”.")
    if lab.datasets.count() >= MAX_DATASETS:
        raise invalid("", f"A lab can name {MAX_DATASETS} data sets. Remove one first.")
    dataset = Dataset(lab=lab, cluster=cluster, name=spec.name, description=spec.description)
    dataset.author, dataset.path = by, _checked_path(by, cluster, spec.path)
    _save(dataset, by, "dataset.add", f"Named {dataset.path} on {cluster} the data set {dataset}.")
    return dataset


def change(dataset: Dataset, changes: DatasetChanges, by: User) -> Dataset:
    """Jobs that have been submitted keep the path that they were given."""
    given = changes.model_dump(exclude_none=True)
    if given.get("path", dataset.path) != dataset.path:
        given["path"] = _checked_path(by, dataset.cluster, given["path"])
    if changed := {key: value for key, value in given.items() if getattr(dataset, key) != value}:
        what = ", ".join(f"{key} to “{value}”" for key, value in changed.items())
        text = f"Changed the data set {dataset} on {dataset.cluster}: {what}."
        vars(dataset).update(changed)
        _save(dataset, by, "dataset.edit", text)
    return dataset


@transaction.atomic
def remove(dataset: Dataset, by: User) -> None:
    """Only the name goes. The files stay."""
    text = f"Removed the data set {dataset}, which was {dataset.path} on {dataset.cluster}."
    audit.record(by, "dataset.remove", text, lab=dataset.lab)
    dataset.delete()


@transaction.atomic
def _save(dataset: Dataset, by: User, action: str, text: str) -> None:
    others = quotas.lock(dataset.lab_id).datasets.exclude(pk=dataset.pk)
    if other := others.filter(cluster=dataset.cluster, name=dataset.name).first():
        raise invalid(
            "name", f"{dataset.lab} already calls {other.path} that. Choose another name."
        )
    dataset.save()
    audit.record(by, action, text, lab=dataset.lab)


def _checked_path(user: User, cluster: Cluster, path: str) -> str:
    """In full, since ~ is another folder for each member."""
    if path.startswith("~/") and (account := cluster.account_of(user)):
        path = account.expand(path)
    if not path.startswith("/"):
        raise invalid("path", "Give the full path, starting with /.")
    path = posixpath.normpath(f"/{path.lstrip('/')}")
    if len(path) > MAX_PATH_LENGTH:
        raise invalid("path", f"Use at most {MAX_PATH_LENGTH} characters.")
    if problems := path_problems(user, cluster, {"path": path}):
        raise Invalid(*problems)
    return path
