"""Members' requests for higher limits, the admins' answers, and boosts."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from jobs import access
from jobs.models import Lab
from jobs.quotas import boosts
from portal.http.forms import Form, posted, refusal_as_message
from portal.http.requests import Request
from portal.pages.lab.fields import Hours, Remark, Walltime, Whole, filled_in
from portal.pages.lab.frame import render_tab


class RequestForm(Form):
    max_gpus = Whole("More GPUs at once")
    gpu_hours = Hours("More GPU-hours")
    max_walltime_minutes = Walltime("More walltime")
    days = forms.FloatField(label="For how many days", initial=7, min_value=0)
    reason = Remark("Reason")


class BoostForm(RequestForm):
    member = forms.CharField(label="For", required=False, widget=forms.Select)

    def offer(self, lab: Lab) -> None:
        names = lab.members.order_by("username").values_list("username", "username")
        self.fields["member"].widget.choices = [("", "The whole lab"), *names]


class AnswerForm(Form):
    answer = forms.ChoiceField(choices=[("approve", "approved"), ("decline", "declined")])
    note = Remark("Note")


def ask(request: Request, name: str) -> HttpResponse:
    lab, form = access.lab_to_see(request.user, name), RequestForm(posted(request))
    if form.carry_out(
        lambda typed: boosts.ask(lab, boosts.RequestSpec(**filled_in(typed)), request.user)
    ):
        messages.success(request, "The lab's admins have your request. You will get a notice.")
        return redirect(lab)
    return render_tab(request, lab, "ask", form=form)


@require_POST
def answer(request: Request, name: str, request_id: int) -> HttpResponse:
    lab, form = access.lab_to_manage(request.user, name), AnswerForm(request.POST)
    asked = access.one(lab.requests.filter(pk=request_id))
    if form.is_valid():
        approve = form.cleaned_data["answer"] == "approve"
        with refusal_as_message(request):
            boosts.answer(asked, approve, request.user, form.cleaned_data["note"])
            messages.success(request, f"You {asked.state} the request of {asked.user}.")
    else:
        messages.error(request, "Approve or decline, with a note of at most 500 characters.")
    return redirect(lab)


def grant(request: Request, name: str) -> HttpResponse:
    lab = access.lab_to_manage(request.user, name)
    form = BoostForm(posted(request), initial={"member": request.GET.get("member")})
    form.offer(lab)
    if form.carry_out(
        lambda typed: boosts.grant(lab, boosts.BoostSpec(**filled_in(typed)), request.user)
    ):
        messages.success(request, "The boost is on, and will expire by itself.")
        return redirect("lab_limits", name)
    return render_tab(request, lab, "ask", form=form, granting=True)


@require_POST
def end(request: Request, name: str, boost_id: int) -> HttpResponse:
    lab = access.lab_to_manage(request.user, name)
    boosts.end(access.one(lab.boosts.filter(pk=boost_id)), request.user)
    return redirect("lab_limits", name)


urlpatterns = [
    path("labs/<slug:name>/ask", ask, name="lab_ask"),
    path("labs/<slug:name>/requests/<int:request_id>", answer, name="lab_answer"),
    path("labs/<slug:name>/limits/boost", grant, name="lab_boost"),
    path("labs/<slug:name>/limits/boosts/<int:boost_id>/end", end, name="lab_end_boost"),
]
