"""What the tabs of one cluster share."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from jobs.clusters import editing
from jobs.models import Cluster, Lab, User
from portal.http.requests import Request


def render_tab(
    request: Request, cluster: Cluster, tab: str, status: int = 200, **context: Any
) -> HttpResponse:
    context.update(cluster=cluster, account=cluster.account_of(request.user))
    context.update(
        offer=editing.offer_of(cluster), managed_labs=labs_managed(request.user, cluster)
    )
    return render(request, f"clusters/{tab}.html", context, status=status)


def labs_managed(user: User, cluster: Cluster) -> QuerySet[Lab]:
    return cluster.labs.filter(memberships__user=user, memberships__is_admin=True)
