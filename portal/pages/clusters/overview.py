"""The list of clusters, and the map of one cluster's nodes."""

from django.http import HttpResponse
from django.shortcuts import render

from jobs import access
from jobs.clusters.availability import Survey, surveys_for
from portal.http.requests import Request
from portal.pages.clusters import nodemap
from portal.pages.clusters.frame import render_tab


def index(request: Request) -> HttpResponse:
    rows = [(survey, nodemap.summary(survey.inventory)) for survey in surveys_for(request.user)]
    return render(request, "clusters/index.html", {"rows": rows})


def show(request: Request, name: str) -> HttpResponse:
    cluster = access.cluster_to_see(request.user, name)
    survey = Survey(cluster, cluster.account_of(request.user))
    return render_tab(
        request,
        cluster,
        "overview",
        survey=survey,
        groups=nodemap.groups(survey.inventory),
        queues=nodemap.queue_rows(survey.inventory),
    )
