from collections.abc import Mapping
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_http_methods, require_POST

from jobs import submission
from jobs.errors import Invalid, invalid
from jobs.hashing import digest_of
from jobs.models import Job, Preset, Sweep
from jobs.submission import presets, sweeps
from portal.http.forms import Form
from portal.http.requests import Request
from portal.pages.clusters import kept_forms
from portal.pages.ids import read_id
from portal.pages.new_job import start
from portal.pages.new_job.announcements import Announcement, announcements
from portal.pages.new_job.choices import PLACE, Choices
from portal.pages.new_job.form import BOXES, JobForm
from portal.pages.new_job.input_sources import InputSources
from portal.pages.new_job.precedence import Origins, settle
from portal.pages.new_job.preview import Preview
from portal.pages.new_job.ranking import Rank, Value
from portal.pages.next_step import next_step

IMPORT_BUTTONS = {"import", "use_command", "secret"}


class PresetForm(Form):
    preset_name = forms.CharField(label="Name of the preset", max_length=200)


@require_http_methods(["GET", "POST"])
def new_job(request: Request) -> HttpResponse:
    if request.method == "GET":
        if kept := kept_forms.recall(request):
            return _opened(request, start.Start(_settled(request, kept)[0]))
        return _opened(request, start.from_query(request.user, request.GET))
    if (posted := _with_chosen_command(request.POST.dict())).keys() & IMPORT_BUTTONS:
        return _import(request, posted)
    if "preset" in request.POST:
        return _opened(request, start.from_preset(request.user, request.POST.dict()))
    anyway = {"submit_anyway": "true"} if "anyway" in request.POST else {}
    boxes, changes = _settled(request, request.POST.dict() | anyway)
    key = _key(boxes)
    if earlier := submission.repeated(request.user, key) or sweeps.repeated(request.user, key):
        return redirect(earlier)
    preview = _judged(request, boxes)
    try:
        _require_shown_version(preview)
        if preview.sweep:
            return _submitted(request, sweeps.create(preview.sweep, key), changes)
        if preview.draft:
            return _submitted(request, submission.create(preview.draft, key), changes)
    except Invalid as refusal:
        preview.form.add_new_problems(refusal.problems)
    return _page(request, preview, status=422, refused=True, changes=changes)


@require_POST
def preview(request: Request) -> HttpResponse:
    boxes, changes = _settled(request, request.POST.dict())
    # A new lab or cluster leaves the lists below it out of date, until this answer arrives.
    place = Choices(request.user, boxes).place
    moved = {name: text for name, text in place.items() if text != boxes[name]}
    changes += announcements(
        {n: Value(t, Rank.DEFAULT, "For this place") for n, t in moved.items()}
    )
    context = _context(_quietly(_judged(request, boxes | place))) | {"changes": changes}
    return render(request, "new_job/changes.html", context)


@require_POST
def save_preset(request: Request) -> HttpResponse:
    form = PresetForm(request.POST)
    judged = _judged(request, _settled(request, request.POST.dict())[0] | {"grid": ""})
    draft = judged.draft

    def save(typed: dict[str, Any]) -> Preset:
        if not draft:
            raise invalid("preset_name", "The form is not ready to submit yet. Finish it first.")
        _require_shown_version(judged, "preset_name")
        return presets.save(draft, typed["preset_name"])

    saved = form.carry_out(save)
    context = {
        "preset_form": form,
        "saved": saved,
        "presets": presets.presets_visible_to(request.user),
    }
    return render(request, "new_job/preset_saved.html", context, status=form.status)


@require_POST
def delete_preset(request: Request, preset_id: int) -> HttpResponse:
    presets.delete(presets.preset_to_see(request.user, preset_id), by=request.user)
    context = {"presets": presets.presets_visible_to(request.user)}
    return render(request, "new_job/presets.html", context)


def _settled(request: Request, posted: dict[str, str]) -> tuple[dict[str, str], list[Announcement]]:
    """The boxes as the rule of precedence leaves them, and a sentence for each change."""
    origins = Origins.of(posted)
    if not origins.automatic:
        return dict.fromkeys(PLACE, "") | posted, []
    settled = settle(request.user, origins.typed_in(posted), origins)
    return posted | settled.boxes, announcements(settled.changed_from(posted))


def _require_shown_version(preview: Preview, field: str = "script") -> None:
    """Another window, or the client, may have saved one since the form last named its version."""
    version = preview.choices.version
    script, _, number = preview.form.data.get("shown_version", "").partition(" ")
    if not version or script != str(version.script_id) or preview.form.data.get("script_version"):
        return
    if number != str(version.number):
        message = f"Version {version.number} has been saved since the form showed version {number}."
        raise invalid(field, f"{message} Check what will run, and try again.")


def _submitted(request: Request, created: Job | Sweep, changes: list[Announcement]) -> HttpResponse:
    """There are changes if Submit was pressed before the preview had answered."""
    if changes:
        said = " ".join(map(str, changes)).replace("`", "")
        messages.warning(request, f"The form changed this as it was submitted. {said}")
    return redirect(created)


def _judged(request: Request, typed: Mapping[str, str]) -> Preview:
    return Preview(JobForm(typed), Choices(request.user, typed))


def _quietly(preview: Preview) -> Preview:
    """Having no script yet is not a mistake until the form is submitted."""
    if not (preview.form.data.get("script") or preview.data.get("command")):
        preview.form.errors.pop("script", None)
        preview.form.errors.pop("cluster", None)
    return preview


def _key(typed: dict[str, str]) -> str:
    """The same for a second click, but not for a form that was gone back to and changed."""
    values = [typed.get(name) for name in (*BOXES, "visit")]
    return f"form:{digest_of(repr(values))}" if typed.get("visit") else ""


def _with_chosen_command(posted: dict[str, str]) -> dict[str, str]:
    """A page from before an upgrade sends the number of a batch file's command as `command`."""
    if posted.get("batch_file") and read_id(posted.get("command")):
        posted["use_command"] = posted.pop("command")
    return posted


def _import(request: Request, typed: dict[str, str]) -> HttpResponse:
    text = typed.get("batch_file", "")
    try:
        return _opened(request, start.from_batch_file(request.user, typed, text), batch_file=text)
    except Invalid as refusal:
        preview = _quietly(_judged(request, typed))
        return _page(request, preview, status=422, batch_file=text, batch_problem=str(refusal))


def _opened(request: Request, opening: start.Start, **shown: Any) -> HttpResponse:
    preview = _quietly(_judged(request, opening.typed))
    overruled = [(name, JobForm.base_fields[name].label) for name in opening.overruled]
    return _page(
        request, preview, start=opening, changes=opening.changes, overruled=overruled, **shown
    )


def _page(request: Request, preview: Preview, status: int = 200, **shown: Any) -> HttpResponse:
    context = {
        "presets": presets.presets_visible_to(request.user),
        "preset_form": PresetForm(use_required_attribute=False),
        "step": next_step(request.user),
    }
    return render(request, "new_job/page.html", _context(preview) | context | shown, status=status)


def _context(preview: Preview) -> dict[str, Any]:
    preview.form.offer(preview.choices.options)
    sources = InputSources(preview.choices)
    return {
        "preview": preview,
        "form": preview.form,
        "choices": preview.choices,
        "sources": sources,
    }


urlpatterns = [
    path("jobs/new", new_job, name="job_new"),
    path("jobs/new/preview", preview, name="job_preview"),
    path("presets", save_preset, name="preset_new"),
    path("presets/<int:preset_id>/delete", delete_preset, name="preset_delete"),
]
