"""Signing in by a one-time link."""

import time

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_GET

from jobs.models import Cluster
from portal.accounts.models import SignInLink
from portal.http import rate_limits

# A link also stands in for a forgotten password, for this long after it is used.
ARRIVAL_SECONDS = 30 * 60


@login_not_required
@require_GET
def sign_in(request: HttpRequest, secret: str) -> HttpResponse:
    if user := rate_limits.try_secret(request, secret, SignInLink.use):
        login(request, user, backend=settings.AUTHENTICATION_BACKENDS[0])
        request.session["arrived"] = time.time()
        if user.is_site_admin and not Cluster.objects.exists():
            return redirect("cluster_new")
    elif not request.user.is_authenticated:
        messages.error(request, "That link has been used or has expired. Ask for a new one.")
    return redirect("/")


def has_just_arrived(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get("arrived", 0) < ARRIVAL_SECONDS)


def forget_arrival(request: HttpRequest) -> None:
    request.session.pop("arrived", None)


urlpatterns = [path("link/<secret>", sign_in, name="sign_in_link")]
