"""Limits on a request's size. Django spools a whole request to disk before any view sees it."""

import io
from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib import auth
from django.contrib.sessions.backends.db import SessionStore
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse

from jobs.errors import Invalid, Problem
from jobs.runtime import database
from jobs.uploads.project import MB, Limits
from portal.api.auth import caller
from portal.api.errors import refusal
from portal.http import rate_limits, streamed_bodies
from portal.http.middleware import POLICY

Message = dict[str, Any]
Application = Callable[[Message, Any, Any], Awaitable[None]]
# Room for a form's other fields and its boundaries.
SLACK = MB
MOST_FROM_A_STRANGER = 256 * 1024


def limit_bodies(application: Application) -> Application:
    async def limited(scope: Message, receive: Any, send: Any) -> None:
        scope = scope | {"headers": [_plain(*header) for header in scope.get("headers", [])]}
        if streamed_bodies.is_upload(scope.get("path", "")):  # It is never spooled.
            body = streamed_bodies.StreamedBody(receive, send)
            await application(scope | {streamed_bodies.KEY: body}, body.receive, body.send)
        else:
            await application(scope, _Body(scope, receive, send).receive, send)

    return limited


def _plain(name: bytes, value: bytes) -> tuple[bytes, bytes]:
    """Django decodes with any of Python's codecs that a Content-Type names. Ours is UTF-8."""
    if name != b"content-type":
        return name, value
    kind, *parameters = value.split(b";")
    boundary = (each for each in parameters if each.lstrip().lower().startswith(b"boundary="))
    return name, b";".join([kind, *boundary])


class _Body:
    def __init__(self, scope: Message, receive: Any, send: Any) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        length = dict(scope["headers"]).get(b"content-length", b"")
        self._declared = int(length) if length.isdigit() else 0
        self._received = 0
        self._is_vouched_for = False

    async def receive(self) -> Message:
        if response := await self._objection(max(self._declared, self._received)):
            await self._answer(response)
            return {"type": "http.disconnect"}
        message: Message = await self._receive()
        self._received += len(message.get("body", b"")) if message.get("more_body") else 0
        return message

    async def _objection(self, size: int) -> HttpResponse | None:
        if size <= MOST_FROM_A_STRANGER:
            return None
        self._is_vouched_for = self._is_vouched_for or await _is_signed_in(self._scope)
        if not self._is_vouched_for:
            return refusal(401, [Problem("", "Sign in, or send a valid token, and try again.")])
        try:
            Limits(**settings.MUSTER_UPLOAD_LIMITS).check_upload(size - SLACK)
        except Invalid as error:
            return refusal(422, error.problems)
        return None

    async def _answer(self, response: HttpResponse) -> None:
        response["Content-Length"] = len(response.content)
        response["Content-Security-Policy"] = POLICY
        headers = [(name.encode(), value.encode()) for name, value in response.items()]
        start = {"type": "http.response.start", "status": response.status_code, "headers": headers}
        await self._send(start)
        await self._send({"type": "http.response.body", "body": response.content})


@sync_to_async
def _is_signed_in(scope: Message) -> bool:
    request = ASGIRequest(scope, io.BytesIO())
    request.session = SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    try:
        request.user = auth.get_user(request)
        return caller(request) is not None
    except rate_limits.TooMany:
        return False
    finally:
        database.release()
