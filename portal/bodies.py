"""Django spools a whole request to disk before any view sees it, so its size is checked here."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from django.conf import settings

from jobs.errors import Invalid
from jobs.uploads.project import MB, Limits

Message = dict[str, Any]
Application = Callable[[Message, Any, Any], Awaitable[None]]
# Room for a form's other fields and its boundaries.
SLACK = MB


def limit_bodies(application: Application) -> Application:
    async def limited(scope: Message, receive: Any, send: Any) -> None:
        limits, received = Limits(**settings.MUSTER_UPLOAD_LIMITS), 0
        length = dict(scope.get("headers", [])).get(b"content-length", b"")
        declared = int(length) if length.isdigit() else 0

        async def counted() -> Message:
            nonlocal received
            try:
                limits.check_upload(max(declared, received) - SLACK)
            except Invalid as refusal:
                await _refuse(refusal, send)
                return {"type": "http.disconnect"}
            message: Message = await receive()
            received += len(message.get("body", b"")) if message.get("more_body") else 0
            return message

        await application(scope, counted, send)

    return limited


async def _refuse(refusal: Invalid, send: Any) -> None:
    body = json.dumps({"errors": [asdict(problem) for problem in refusal.problems]}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 422, "headers": headers})
    await send({"type": "http.response.body", "body": body})
