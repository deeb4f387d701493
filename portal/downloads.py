"""Bytes that a job wrote, served with ranges and so that they can never run as a page."""

import re
from collections.abc import AsyncIterator
from pathlib import PurePosixPath

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.http import content_disposition_header

from jobs.results.contents import Contents
from portal.streams import Stream

RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")
# SVG can hold scripts, but they run neither in an <img> nor under this policy.
INERT = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
IMAGES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}
BYTES = {"description": "The bytes", "content": {"*/*": {}}}


def wanted_range(request: HttpRequest) -> slice | None:
    """As HTTP asks, a Range that is malformed or has several parts is ignored."""
    found = RANGE.fullmatch(request.headers.get("Range", "").strip())
    if not found or "If-Range" in request.headers:
        return None
    first, last = found.groups()
    if not first:
        return (slice(-int(last), None) if int(last) else slice(0, 0)) if last else None
    if not last:
        return slice(int(first), None)
    return slice(int(first), int(last) + 1) if int(first) <= int(last) else None


def image_type(name: str) -> str | None:
    return IMAGES.get(PurePosixPath(name).suffix.lower())


def download(
    contents: Contents, name: str, ranged: bool = False, content_type: str | None = None
) -> HttpResponseBase:
    if ranged and not contents.length:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{contents.size}"})
    response = attachment(contents.body, name, contents.length, content_type)
    if ranged:
        response.status_code = 206
        last = contents.start + contents.length - 1
        response["Content-Range"] = f"bytes {contents.start}-{last}/{contents.size}"
    return response


def attachment(
    body: AsyncIterator[bytes], name: str, length: int, content_type: str | None = None
) -> Stream:
    response = Stream(body, content_type or "application/octet-stream")
    response["Content-Length"] = length
    printable = "".join(letter if letter.isprintable() else "_" for letter in name)
    response["Content-Disposition"] = content_disposition_header(True, printable) or "attachment"
    response["Content-Security-Policy"] = INERT
    return response
