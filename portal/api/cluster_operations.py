"""Work on a login node: fetching a URL, unpacking an archive and cloning a repository."""

from datetime import datetime
from typing import Any, Literal

from django.db.models import QuerySet
from ninja import Field, Router, Schema, Status
from ninja.pagination import paginate

from jobs import access
from jobs.clusters import login_node, operations
from jobs.models import Chore
from jobs.planning.messages import Text
from portal.api.errors import REFUSALS, Errors
from portal.api.paging import Pagination
from portal.http.requests import Request

router = Router(tags=["files"])


class FetchIn(Schema):
    url: str | list[str] = Field(description="One or more, with http, https or ftp.")
    folder: str = Field(description="It is made if it is missing.")
    name: str = Field("", description="By default, the last part of the URL.")
    overwrite: bool = False


class UnpackIn(Schema):
    path: str
    into: str = Field("", description="A new folder. By default, the path without its suffix.")


class CloneIn(Schema):
    url: str
    ref: str = Field("", description="A branch, a tag or a commit. By default, the main branch.")
    folder: str = Field("", description="Take only this folder of the repository.")
    entry: Text = Field("", max_length=1000, description="The file to run, inside that folder.")
    script: int | None = Field(None, description="A script of the caller's, to add a version to.")


class OperationOut(Schema):
    id: int
    kind: Literal["fetch", "unpack", "clone"]
    title: str
    cluster: str
    state: Literal["waiting", "running", "succeeded", "failed", "stopped"]
    message: str = Field(description="What it did, or why it failed.")
    fix: str = Field(description="What to do about a failure, or a success's warnings.")
    output: str = Field(description="After a failure, the cluster's own words.")
    log: str = Field(description="While it runs, the last line shows its progress.")
    result: dict[str, Any] = Field(description="`path`, or a clone's `script` and `version`.")
    created: datetime
    ended: datetime | None


STARTED = {202: OperationOut, REFUSALS: Errors}
SHOWN = {200: OperationOut, REFUSALS: Errors}


@router.post("/clusters/{name}/fetch", response=STARTED)
def fetch_url(request: Request, name: str, order: FetchIn) -> Status[dict[str, Any]]:
    """Download on the login node. Asked for again, a cut download goes on where it stopped."""
    cluster = access.cluster_to_see(request.user, name)
    urls = [order.url] if isinstance(order.url, str) else order.url
    chore = login_node.fetch(request.user, cluster, urls, order.folder, order.name, order.overwrite)
    return Status(202, _described(chore))


@router.post("/clusters/{name}/unpack", response=STARTED)
def unpack_archive(request: Request, name: str, order: UnpackIn) -> Status[dict[str, Any]]:
    """A zip, a tar archive, or one file compressed with gzip, bzip2 or xz."""
    cluster = access.cluster_to_see(request.user, name)
    return Status(202, _described(login_node.unpack(request.user, cluster, order.path, order.into)))


@router.post("/clusters/{name}/clone", response=STARTED, tags=["scripts"])
def clone_repository(request: Request, name: str, order: CloneIn) -> Status[dict[str, Any]]:
    """Clone on the login node, and keep the commit's files as a version of a script."""
    user = request.user
    cluster = access.cluster_to_see(user, name)
    script = None if order.script is None else access.script_to_see(user, order.script)
    chore = login_node.clone(user, cluster, order.url, order.ref, order.folder, order.entry, script)
    return Status(202, _described(chore))


@router.get(
    "/operations", response={200: list[OperationOut], REFUSALS: Errors}, url_name="operations"
)
@paginate(Pagination, describe=lambda request, chore: _described(chore))
def list_operations(request: Request) -> QuerySet[Chore]:
    """The caller's fetches, unpackings and clones, newest first."""
    return login_node.operations_of(request.user)


@router.get("/operations/{int:operation_id}", response=SHOWN)
def get_operation(request: Request, operation_id: int) -> dict[str, Any]:
    return _described(login_node.operation_to_watch(request.user, operation_id))


@router.post("/operations/{int:operation_id}/stop", response=SHOWN)
def stop_operation(request: Request, operation_id: int) -> dict[str, Any]:
    chore = login_node.operation_to_watch(request.user, operation_id)
    operations.stop(chore)
    chore.refresh_from_db()
    return _described(chore)


def _described(chore: Chore) -> dict[str, Any]:
    last = login_node.outcome_of(operations.revive(chore))
    return {
        "id": chore.pk,
        "kind": chore.kind,
        "title": login_node.title_of(chore),
        "cluster": chore.account.cluster.name,
        "state": login_node.state_of(chore),
        "message": last.detail,
        "fix": last.fix,
        "output": last.output,
        "log": chore.log,
        "result": chore.result,
        "created": chore.created,
        "ended": chore.ended,
    }
