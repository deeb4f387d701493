from django.http import HttpRequest

from jobs.models import User


class Request(HttpRequest):
    """For annotations: a request that has passed sign-in, by session or by token."""

    user: User
