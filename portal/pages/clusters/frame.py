"""What the tabs of one cluster share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from jobs.clusters import editing
from jobs.errors import Invalid
from jobs.models import Cluster
from portal.requests import Request


def render_tab(
    request: Request, cluster: Cluster, tab: str, status: int = 200, **context: Any
) -> HttpResponse:
    context.update(cluster=cluster, account=cluster.account_of(request.user))
    context.update(offer=editing.offer_of(cluster))
    return render(request, f"clusters/{tab}.html", context, status=status)


@contextmanager
def refusal_as_message(request: Request) -> Iterator[None]:
    """For a button, which has no field to show a problem beside."""
    try:
        yield
    except Invalid as refusal:
        messages.error(request, str(refusal))
