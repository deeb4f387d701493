"""The caller's own files on a cluster."""

from typing import Annotated, Any

import ninja
from django.http import HttpResponse, HttpResponseBase
from ninja import Field, Query, Router, Schema

from jobs import access
from jobs.files.disk import Disk, name_of
from jobs.files.protocol import MAX_ITEMS, Listing, Place, Space, Status
from portal.api.errors import REFUSALS, Errors
from portal.api.results import DOWNLOAD
from portal.http import downloads
from portal.http.requests import Request

router = Router(tags=["files"])

ERRORS = {REFUSALS | {409, 503, 507}: Errors}
ON_DISK = "Absolute, or else in your home folder."
DiskPath = Annotated[str, Query(description=ON_DISK)]


class DiskQuery(Schema):
    path: str = Field("", description=ON_DISK)
    archive: bool = Field(False, description="Send a folder as a tar file.")
    search: str = Field("", max_length=255, description="List only the names that hold this.")
    offset: int = Field(0, ge=0, le=10**9)
    limit: int = Field(MAX_ITEMS, ge=1, le=MAX_ITEMS)


class PathOnDisk(Schema):
    path: str = Field(min_length=1, description=ON_DISK)


class Renaming(PathOnDisk):
    to: str = Field(min_length=1, description="The whole new path.")


def disk_of(request: Request, name: str) -> Disk:
    return Disk.of(request.user, access.cluster_to_see(request.user, name))


@router.get(
    "/clusters/{name}/files",
    response={200: Listing, **ERRORS},
    openapi_extra=DOWNLOAD["openapi_extra"],
    url_name="cluster_files",
)
def browse(request: Request, name: str, query: Query[DiskQuery]) -> Any:
    """A folder's listing or archive, or a file's bytes. It takes Range and If-Range."""
    disk = disk_of(request, name)
    if query.archive:
        filename = f"{name_of(query.path)}.tar"
        return downloads.download(disk.archive(query.path), filename, "application/x-tar")
    (found,) = disk.stat([query.path])
    if found.kind in ("folder", "missing", "denied"):
        return disk.listing(query.path, query.offset, query.limit, query.search)
    return _file(request, disk, found)


def _file(request: Request, disk: Disk, found: Status) -> HttpResponseBase:
    etag, filename = f'"{found.version}"', name_of(found.path)
    wanted = downloads.wanted_range(request, etag)
    span = wanted or slice(None)
    # A file that is still growing can be fetched, but never pieced together from two versions.
    version = found.version if wanted and "If-Range" in request.headers else ""
    contents = disk.read(found.path, span.start, span.stop, version)
    response = downloads.download(contents, filename, downloads.image_type(filename), bool(wanted))
    response["ETag"], response["Accept-Ranges"] = etag, "bytes"
    return response


@router.delete("/clusters/{name}/files", response={204: None, **ERRORS})
def delete_path(request: Request, name: str, path: DiskPath) -> HttpResponse:
    """Delete a file, a link, or a folder with all that it holds."""
    disk_of(request, name).delete(path)
    return HttpResponse(status=204)


@router.get("/clusters/{name}/files/places", response={200: list[Place], **ERRORS})
def places(request: Request, name: str) -> list[Place]:
    """Your home, scratch and project folders."""
    return disk_of(request, name).places()


@router.get("/clusters/{name}/files/stat", response={200: Status, **ERRORS})
def stat(request: Request, name: str, path: DiskPath = "") -> Status:
    """What is at a path, if anything is."""
    return disk_of(request, name).stat([path])[0]


@router.get("/clusters/{name}/files/space", response={200: Space, **ERRORS})
def space(request: Request, name: str, path: DiskPath = "") -> Space:
    """The bytes on the file system that holds a path. A personal quota is not seen."""
    return disk_of(request, name).space(path)


@router.get("/clusters/{name}/files/tree", **DOWNLOAD)
def tree(request: Request, name: str, path: DiskPath = "") -> HttpResponseBase:
    """A line of JSON for everything under a folder, named by its path from there."""
    contents = disk_of(request, name).tree(path)
    return downloads.download(contents, f"{name_of(path)}.jsonl", "application/jsonl")


@router.post("/clusters/{name}/files/folders", response={201: PathOnDisk, **ERRORS})
def make_folder(request: Request, name: str, folder: PathOnDisk) -> Any:
    """Make a folder, and any that are missing above it."""
    return ninja.Status(201, {"path": disk_of(request, name).make_folder(folder.path)})


@router.post("/clusters/{name}/files/rename", response={200: PathOnDisk, **ERRORS})
def rename(request: Request, name: str, renaming: Renaming) -> Any:
    """Rename or move, within one file system. Nothing is ever replaced."""
    return {"path": disk_of(request, name).rename(renaming.path, renaming.to)}
