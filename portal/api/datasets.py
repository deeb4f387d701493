"""A lab's names for data on its clusters."""

from django.db.models import QuerySet
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from jobs import access
from jobs.files import datasets
from jobs.files.datasets import DatasetChanges, DatasetSpec
from jobs.models import Dataset
from portal.api.errors import REFUSALS, Errors
from portal.api.paging import Pagination
from portal.http.requests import Request

router = Router(tags=["files"])

ONE_DATASET = "/labs/{slug:name}/datasets/{int:dataset_id}"


class DatasetOut(Schema):
    id: int
    name: str
    cluster: str = Field(validation_alias="cluster.name")
    path: str
    description: str
    author: str | None = Field(None, validation_alias="author.username")


@router.get("/labs/{slug:name}/datasets", response={200: list[DatasetOut], REFUSALS: Errors})
@paginate(Pagination)
def list_datasets(request: Request, name: str) -> QuerySet[Dataset]:
    found = access.lab_to_see(request.user, name).datasets
    return found.select_related("cluster", "author").order_by("name", "pk")


@router.post("/labs/{slug:name}/datasets", response={201: DatasetOut, REFUSALS: Errors})
def add_dataset(request: Request, name: str, spec: DatasetSpec) -> Status[Dataset]:
    """Any member may name one. The path is checked as the caller, if the cluster can be asked."""
    return Status(201, datasets.add(access.lab_to_see(request.user, name), spec, request.user))


@router.patch(ONE_DATASET, response={200: DatasetOut, REFUSALS: Errors})
def change_dataset(
    request: Request, name: str, dataset_id: int, changes: DatasetChanges
) -> Dataset:
    """For its author and the lab's admins."""
    dataset = datasets.dataset_to_change(request.user, name, dataset_id)
    return datasets.change(dataset, changes, request.user)


@router.delete(ONE_DATASET, response={204: None, REFUSALS: Errors})
def remove_dataset(request: Request, name: str, dataset_id: int) -> Status[None]:
    """For its author and the lab's admins. The files stay on the cluster."""
    datasets.remove(datasets.dataset_to_change(request.user, name, dataset_id), request.user)
    return Status(204, None)
