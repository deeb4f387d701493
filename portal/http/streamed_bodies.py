"""An upload's bytes go to its view as they arrive. Django would first spool them all to disk."""

import asyncio
import contextvars
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from django.http import HttpRequest

from jobs.results.contents import PIECE, Unavailable

UPLOADS = re.compile(r"/api/v1/clusters/[^/]+/uploads(/[^/]+)?")
# A sender that has gone silent holds its partial file, which its next try is waiting for.
SILENCE_SECONDS = 30
# Many clients read no answer until they have sent everything.
DRAIN_SECONDS = 5
KEY = "muster.body"

Message = dict[str, Any]


def is_upload(path: str) -> bool:
    return bool(UPLOADS.fullmatch(path))


def pieces(request: HttpRequest) -> AsyncIterator[bytes]:
    body: StreamedBody | None = getattr(request, "scope", {}).get(KEY)
    return body.pieces() if body else _already_read(request)


class StreamedBody:
    """Stands between the server and Django, to which the request seems to have no body."""

    def __init__(self, receive: Any, send: Any) -> None:
        self._receive, self._send = receive, send
        self._has_more, self._was_asked = True, False
        self._context = contextvars.copy_context()

    async def receive(self) -> Message:
        if self._was_asked:
            await asyncio.Event().wait()  # It is the view that learns of a disconnection.
        self._was_asked = True
        return {"type": "http.request"}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] >= 400:
            tus = [(b"Tus-Resumable", b"1.0.0"), (b"Tus-Version", b"1.0.0")]
            message = message | {"headers": [*message["headers"], *tus]}
            if message["status"] != 401:
                await self._drain()
        await self._send(message)

    async def pieces(self) -> AsyncIterator[bytes]:
        while self._has_more:
            message: Message = {}
            with suppress(TimeoutError):
                async with asyncio.timeout(SILENCE_SECONDS):
                    # The connection keeps the context in which it was last read, and the view's
                    # would give the next request a thread that has gone.
                    message = await asyncio.create_task(self._receive(), context=self._context)
            self._has_more = message.get("more_body", False)
            if message.get("type") != "http.request":
                raise Unavailable("The rest of the upload did not arrive.")
            yield message.get("body", b"")

    async def _drain(self) -> None:
        with suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(DRAIN_SECONDS):
                async for _ in self.pieces():
                    pass


async def _already_read(request: HttpRequest) -> AsyncIterator[bytes]:
    while piece := request.read(PIECE):
        yield piece
