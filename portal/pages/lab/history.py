"""A lab's ledger, its export, and the audit log."""

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from jobs import access, audit
from jobs.labs.members import past_and_present
from jobs.models import AuditEntry
from jobs.quotas import export
from jobs.quotas.ledger import lines_of
from portal.http.requests import Request
from portal.pages.lab.frame import render_tab
from portal.pages.paging import page_of

PAGE = 50


def ledger(request: Request, name: str) -> HttpResponse:
    lab = access.lab_to_see(request.user, name)
    member, job = (request.GET.get(key, "").strip() for key in ("member", "job"))
    lines = lines_of(lab, member, job)
    context = {
        "page": page_of(request, lines, PAGE),
        "months": export.months_of(lab),
        "people": past_and_present(lab),
    }
    return render_tab(request, lab, "ledger", member=member, job=job, **context)


def lab_audit(request: Request, name: str) -> HttpResponse:
    lab = access.lab_to_manage(request.user, name)
    return render_tab(request, lab, "audit", **_found(request, lab.audit.all()))


def site_audit(request: Request) -> HttpResponse:
    access.require_site_admin(request.user)
    return render(request, "lab/site_audit.html", _found(request, AuditEntry.objects.all()))


def _found(request: Request, entries: QuerySet[AuditEntry]) -> dict[str, object]:
    words = request.GET.get("q", "")[:200]
    found = audit.search(entries, words).prefetch_related("by", "lab")
    return {"page": page_of(request, found, PAGE), "words": words}


urlpatterns = [
    path("labs/<slug:name>/ledger", ledger, name="lab_ledger"),
    path("labs/<slug:name>/audit", lab_audit, name="lab_audit"),
    path("audit/", site_audit, name="audit"),
]
