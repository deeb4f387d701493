"""The job page's files. The page comes at once, and htmx then asks for what needs the cluster."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path as route
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from jobs import access
from jobs.errors import Forbidden, Invalid, NotFound
from jobs.models import Job
from jobs.remote.files import NOTE_NAME
from jobs.results import folder
from jobs.results.contents import Contents, Unavailable
from portal.http import downloads
from portal.http.requests import Request
from portal.pages.file_preview import PREVIEW_BYTES, preview
from portal.pages.ids import read_id
from portal.pages.job.frame import chosen_attempt, render_tab

ITEMS_A_PAGE = 200
REFUSALS = (Forbidden, Invalid, NotFound, Unavailable)
PURPOSES = {
    "output": "MUSTER_OUTPUT_DIR",
    "code": "the project, and whatever it saved by a relative path",
    "attempts": "logs and records",
    "launcher": "Muster's own scripts",
}


@require_GET
def files(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    return render_tab(request, job, "job/files.html", _location(request))


@require_GET
def contents(request: Request, job_id: int) -> HttpResponse:
    job = access.job_to_see(request.user, job_id)
    location = _location(request)
    try:
        shown = _look(request, job, location["path"], location["number"])
    except REFUSALS as error:
        shown = {"problem": str(error), "can_retry": isinstance(error, Unavailable)}
    can_delete = job.owner_id == request.user.pk and folder.can_delete(job)
    context = {"job": job, "can_delete": can_delete, **location, **shown}
    return render(request, "job/contents.html", context)


@require_POST
def delete(request: Request, job_id: int) -> HttpResponse:
    job = access.job_as_owner(request.user, job_id)
    path = request.GET.get("path", "").strip("/")
    try:
        folder.delete(job, request.user, path)
    except REFUSALS as error:
        messages.error(request, str(error))
    else:
        messages.success(request, f"Deleted {path or 'the run folder'} on {job.cluster}.")
        path = path.rpartition("/")[0]
    return HttpResponse(headers={"HX-Redirect": _files_url(job, path)})


@require_GET
def download(request: Request, job_id: int) -> HttpResponseBase:
    job, path = access.job_to_see(request.user, job_id), request.GET.get("path", "")

    def answer() -> HttpResponseBase:
        found = folder.get(job, request.user, path, downloads.wanted_range(request), limit=1)
        if isinstance(found, Contents):
            return downloads.file_download(request, found, path)
        return downloads.archive_download(request, job, path)

    return _or_explain(request, answer, _files_url(job, path.rpartition("/")[0]))


@require_GET
def download_log(request: Request, job_id: int, name: str) -> HttpResponseBase:
    job = access.job_to_see(request.user, job_id)
    attempt, kept = chosen_attempt(request, job), "kept" in request.GET
    return _or_explain(
        request,
        lambda: downloads.log_download(request, attempt, name, kept),
        job.get_absolute_url(),
    )


def _or_explain(
    request: Request, answer: Callable[[], HttpResponseBase], back: str
) -> HttpResponseBase:
    try:
        return answer()
    except REFUSALS as error:
        messages.error(request, str(error))
        return redirect(back)


def _files_url(job: Job, path: str) -> str:
    return reverse("job_files", args=[job.pk], query={"path": path} if path else None)


def _location(request: Request) -> dict[str, Any]:
    steps = [step for step in request.GET.get("path", "").split("/") if step]
    crumbs = [(step, "/".join(steps[: depth + 1])) for depth, step in enumerate(steps[:100])]
    page = read_id(request.GET.get("page")) or 1
    return {"path": "/".join(steps), "crumbs": crumbs, "number": page}


def _look(request: Request, job: Job, path: str, number: int) -> dict[str, Any]:
    offset = (number - 1) * ITEMS_A_PAGE
    found = folder.get(job, request.user, path, slice(0, PREVIEW_BYTES), offset, ITEMS_A_PAGE)
    if not isinstance(found, Contents):
        return _rows(job, found, path, number)
    file_url = reverse("job_download", args=[job.pk], query={"path": path})
    return {"file_url": file_url, **preview(found, path)}


def _rows(job: Job, listing: folder.FolderListing, path: str, number: int) -> dict[str, Any]:
    remarks = _remarks(job, path, [item.name for item in listing.items])
    places = {name: place for place, name in enumerate(remarks)}
    items = sorted(
        listing.items, key=lambda i: (places.get(i.name, len(places)), i.kind != "folder")
    )
    rows = [(item, str(PurePosixPath(path, item.name)), remarks.get(item.name)) for item in items]
    page = Paginator(range(listing.total), ITEMS_A_PAGE).get_page(number)
    links = {"has_links": any(item.kind == "link" for item in items), "note_name": NOTE_NAME}
    return {"is_folder": True, "rows": rows, "page": page, **links}


def _remarks(job: Job, path: str, names: list[str]) -> dict[str, str]:
    """About the entries that come first: in the project, those that were not uploaded."""
    top, _, inside = f"{path}/".partition("/")
    files = job.script_version.files
    if top != "code" or not files:
        return {} if path else PURPOSES
    uploaded = {name[len(inside) :].partition("/")[0] for name in files if name.startswith(inside)}
    known = {*uploaded, job.spec.data_name if job.spec.data_path else "", "__pycache__"}
    return {name: "written by the job" for name in names if uploaded and name not in known}


urlpatterns = [
    route("jobs/<int:job_id>/files/", files, name="job_files"),
    route("jobs/<int:job_id>/files/contents/", contents, name="job_contents"),
    route("jobs/<int:job_id>/files/download/", download, name="job_download"),
    route("jobs/<int:job_id>/files/delete/", delete, name="job_delete_files"),
    route("jobs/<int:job_id>/logs/<slug:name>/", download_log, name="job_download_log"),
]
