"""The list of labs. A site admin also creates labs here."""

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from jobs import access
from jobs.labs import creation
from jobs.models import Cluster
from portal.http.forms import Form, posted
from portal.http.requests import Request
from portal.pages.clusters.fields import PastedField, read_name


class ClustersForm(Form):
    clusters = forms.MultipleChoiceField(
        choices=lambda: Cluster.objects.values_list("name", "name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )


class LabForm(ClustersForm):
    name = PastedField(
        read_name, "Name", "vision", max_length=60, help_text="It cannot be changed later."
    )
    as_its_admin = forms.BooleanField(label="Join it, as its admin", required=False)
    field_order = ["name"]


def labs(request: Request) -> HttpResponse:
    user = request.user
    form = LabForm(posted(request), initial={"as_its_admin": not user.labs.exists()})
    if form.carry_out(lambda typed: creation.create(**typed, by=user)):
        messages.success(request, "The lab is ready. Invite its people.")
        return redirect("lab_members", form.cleaned_data["name"])
    visible = access.labs_visible_to(user).annotate(size=Count("memberships"))
    found = list(visible.prefetch_related("clusters").order_by("name"))
    if len(found) == 1 and not user.is_site_admin:
        return redirect(found[0])
    return render(request, "lab/index.html", {"labs": found, "form": form}, status=form.status)


urlpatterns = [path("labs/", labs, name="labs")]
