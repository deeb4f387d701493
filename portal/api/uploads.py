"""Resumable uploads by tus 1.0, with its creation, creation-with-upload and termination parts."""

import base64
import re
from contextlib import suppress

from django.http import HttpResponse
from django.urls import reverse
from ninja import Router
from ninja.errors import HttpError

from jobs.errors import invalid
from jobs.files import uploads
from jobs.files.uploads import Upload
from jobs.results.contents import Contents
from portal.api.errors import REFUSALS, Errors
from portal.api.files import disk_of
from portal.http import streamed_bodies
from portal.http.requests import Request

router = Router(tags=["files"])

VERSION = "1.0.0"
BYTES_TYPE = "application/offset+octet-stream"
NUMBER = re.compile("[0-9]{1,17}")
ERRORS = {REFUSALS | {409, 411, 412, 415, 423, 503, 507}: Errors}
ALL, ONE = "/clusters/{name}/uploads", "/clusters/{name}/uploads/{ticket}"


@router.api_operation(["OPTIONS"], ALL, response={204: None, **ERRORS}, include_in_schema=False)
def describe_uploads(request: Request, name: str) -> HttpResponse:
    disk_of(request, name)
    extensions = "creation,creation-with-upload,termination"
    return _answer(204, {"Tus-Version": VERSION, "Tus-Extension": extensions})


@router.post(ALL, response={201: None, **ERRORS}, url_name="uploads")
def begin_upload(request: Request, name: str) -> HttpResponse:
    """Begin a [tus](https://tus.io/protocols/resumable-upload) upload, perhaps with its bytes.

    It takes `Upload-Length`, and `Upload-Metadata` with `path` and, if wanted, `overwrite`,
    `executable`, `modified` (in milliseconds) and `fingerprint`. With one of the last two, the
    same file sent again goes on from the `Upload-Offset` in the answer.
    """
    disk = disk_of(request, name)
    upload, offset = uploads.begin(disk, _described(request), _body(request))
    address = reverse("api-1:upload", args=[name, upload.ticket(disk)])
    return _answer(201, {"Location": address, "Upload-Offset": offset})


@router.api_operation(["HEAD"], ONE, response={200: None, **ERRORS}, url_name="upload")
def upload_offset(request: Request, name: str, ticket: str) -> HttpResponse:
    """`Upload-Offset` says how many bytes the cluster has. With all of them, the file is there."""
    disk = disk_of(request, name)
    upload = Upload.from_ticket(disk, ticket)
    offset = uploads.offset_of(disk, upload)
    return _answer(200, {"Upload-Offset": offset, "Upload-Length": upload.size})


@router.patch(ONE, response={204: None, **ERRORS})
def append_to_upload(request: Request, name: str, ticket: str) -> HttpResponse:
    """Add the body at `Upload-Offset`. The last byte gives the file its name."""
    disk = disk_of(request, name)
    upload, offset = Upload.from_ticket(disk, ticket), _number(request, "Upload-Offset")
    return _answer(204, {"Upload-Offset": uploads.append(disk, upload, offset, _body(request))})


@router.delete(ONE, response={204: None, **ERRORS})
def abandon_upload(request: Request, name: str, ticket: str) -> HttpResponse:
    """Remove the partial file. A finished file stays."""
    disk = disk_of(request, name)
    uploads.abandon(disk, Upload.from_ticket(disk, ticket))
    return _answer(204, {})


def _described(request: Request) -> Upload:
    size, said = _number(request, "Upload-Length"), _metadata(request)
    if not re.fullmatch("(-?[0-9]{1,13})?", modified := said.get("modified", "")):
        raise invalid("modified", "Give the file's time in whole milliseconds since 1970.")
    return Upload.of(
        said.get("path", ""),
        size,
        int(modified) if modified else None,
        said.get("fingerprint", ""),
        **{name: said.get(name) in ("true", "1") for name in ("overwrite", "executable")},
    )


def _metadata(request: Request) -> dict[str, str]:
    pairs = [
        pair.strip().partition(" ")
        for pair in request.headers.get("Upload-Metadata", "").split(",")
    ]
    with suppress(ValueError):
        return {key: base64.b64decode(value, validate=True).decode() for key, _, value in pairs}
    raise invalid("Upload-Metadata", "Each value must be UTF-8 text in Base64.")


def _number(request: Request, header: str) -> int:
    if not NUMBER.fullmatch(text := request.headers.get(header, "")):
        raise invalid(header, "This header must be a number of bytes.")
    return int(text)


def _body(request: Request) -> Contents:
    if request.headers.get("Tus-Resumable", VERSION) != VERSION:
        raise HttpError(412, f"Muster speaks tus {VERSION}.")
    if "Transfer-Encoding" in request.headers:
        raise HttpError(411, "Send the bytes with a Content-Length.")
    length = _number(request, "Content-Length") if request.headers.get("Content-Length") else 0
    if length and request.content_type != BYTES_TYPE:
        raise HttpError(415, f"Send the bytes as {BYTES_TYPE}.")
    return Contents(streamed_bodies.pieces(request), 0, length, length)


def _answer(status: int, headers: dict[str, object]) -> HttpResponse:
    always = {"Tus-Resumable": VERSION, "Cache-Control": "no-store"}
    return HttpResponse(status=status, headers=always | headers)
