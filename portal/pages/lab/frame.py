from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from jobs import access
from jobs.errors import Invalid
from jobs.models import Lab
from portal.requests import Request


def render_tab(request: Request, lab: Lab, template: str, **context: Any) -> HttpResponse:
    context.update(lab=lab, manages=access.manages(request.user, lab))
    refused = any(getattr(value, "errors", None) for value in context.values())
    return render(request, f"lab/{template}.html", context, status=422 if refused else 200)


@contextmanager
def reporting(request: Request, success: str) -> Iterator[None]:
    """For a button with no form of its own: the next page says how it went."""
    try:
        yield
    except Invalid as refusal:
        messages.error(request, str(refusal))
    else:
        messages.success(request, success)
