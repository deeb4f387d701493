"""The Files page's forms open in its dialog, so that the page and its uploads stay."""

import json
from collections.abc import Callable
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from jobs.errors import Forbidden, NotFound
from jobs.results.contents import Unavailable
from portal.http.forms import Form
from portal.http.requests import Request


def dialog(
    request: Request, form: Form, act: Callable[[dict[str, Any]], HttpResponse], **context: object
) -> HttpResponse:
    """What `act` answers to a valid form, or else the form with its `title` and `verb`."""
    answers: list[HttpResponse] = []
    try:
        form.carry_out(lambda typed: answers.append(act(typed)))
    except (Forbidden, NotFound, Unavailable) as error:
        form.add_error(None, str(error))
    if answers:
        return answers[0]
    return render(request, "files/dialog.html", {"form": form, **context}, status=form.status)


def changed(message: str, tone: str = "ok", go_to: str = "") -> HttpResponse:
    """Has the page close its dialog, say this, and look again, perhaps at another address."""
    event = {"files-changed": {"message": message, "tone": tone, "url": go_to, "target": "body"}}
    return HttpResponse(status=204, headers={"HX-Trigger": json.dumps(event)})
