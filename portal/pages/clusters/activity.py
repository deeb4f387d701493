"""For admins: what Muster sends to a cluster, how often, and as whom."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from jobs import access
from jobs.clusters import accounts
from jobs.clusters.scheduler_load import Traffic
from jobs.errors import Forbidden
from jobs.models import Membership
from portal.http.requests import Request
from portal.pages.clusters.frame import labs_managed, render_tab


@require_safe
def show(request: Request, name: str) -> HttpResponse:
    user = request.user
    cluster = access.cluster_to_see(user, name)
    traffic, labs = Traffic(cluster), labs_managed(user, cluster)
    if not (labs or user.is_site_admin):
        raise Forbidden(f"Only an admin can see what is sent to {cluster}.")
    theirs = {None, *Membership.objects.filter(lab__in=labs).values_list("user", flat=True)}
    rows = [row for row in traffic.accounts if user.is_site_admin or row.account.user_id in theirs]
    return render_tab(request, cluster, "activity", traffic=traffic, rows=rows)


@require_POST
def revoke(request: Request, name: str, account_id: int) -> HttpResponse:
    cluster = access.cluster_to_manage(request.user, name)
    account = access.one(cluster.accounts.filter(pk=account_id))
    accounts.replace_key(account, request.user)
    messages.success(request, f"The key of {account} is destroyed.")
    return redirect("cluster_activity", name)
