"""The list of labs. A site admin also creates labs here, and looks after people."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from jobs import access, audit
from jobs.labs import founding, members
from jobs.models import Cluster, User
from portal.accounts.models import SignInLink
from portal.forms import Form, posted
from portal.pages.lab.frame import reporting
from portal.requests import Request


class ClustersForm(Form):
    clusters = forms.MultipleChoiceField(
        choices=lambda: Cluster.objects.values_list("name", "name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


class LabForm(ClustersForm):
    name = forms.SlugField(max_length=60, help_text="Letters, digits, hyphens and underscores.")
    field_order = ["name"]


def labs(request: Request) -> HttpResponse:
    user, form = request.user, LabForm(posted(request))
    if form.carry_out(lambda typed: founding.create(**typed, by=user)):
        messages.success(request, "The lab is ready. Invite its first admin.")
        return redirect("lab_members", form.cleaned_data["name"])
    visible = access.labs_visible_to(user).annotate(size=Count("memberships"))
    found = list(visible.prefetch_related("clusters").order_by("name"))
    if len(found) == 1 and not user.is_site_admin:
        return redirect(found[0])
    return render(request, "lab/index.html", {"labs": found, "form": form}, status=form.status)


def people(request: Request, link: str = "", link_for: User | None = None) -> HttpResponse:
    access.require_site_admin(request.user)
    users = User.objects.order_by("username").prefetch_related("labs")
    page = Paginator(users, 100).get_page(request.GET.get("page"))
    return render(request, "lab/people.html", {"page": page, "link": link, "link_for": link_for})


@require_POST
def change_person(request: Request) -> HttpResponse:
    access.require_site_admin(request.user)
    user = access.one(User.objects.filter(username=request.POST.get("user", "").replace("\0", "")))
    if "link" in request.POST:
        audit.record(request.user, "user.link", f"Made a sign-in link for {user}.")
        return people(request, SignInLink.issue(user), user)
    with reporting(request, f"The role of {user} has changed."):
        members.set_site_admin(user, request.POST.get("site_admin") == "yes", request.user)
    return redirect("people")


urlpatterns = [
    path("labs/", labs, name="labs"),
    path("people/", people, name="people"),
    path("people/change", change_person, name="change_person"),
]
