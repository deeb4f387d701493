"""The list of scripts, and one script with its files, editor and versions."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from jobs import access
from jobs.errors import Invalid
from jobs.models import Lab, Script, ScriptVersion
from jobs.planning.modes import Mode
from jobs.scripts import library, store
from portal.http.forms import Form, posted
from portal.http.requests import Request
from portal.pages.file_tree import tree_of
from portal.pages.ids import read_id

PAGE_SIZE = 30


class EditorForm(Form):
    text = forms.CharField(
        strip=False,
        required=False,
        widget=forms.Textarea({"class": "mono", "rows": 24, "wrap": "off", "spellcheck": "false"}),
    )


class SettingsForm(Form):
    name = forms.CharField(max_length=120)
    shared_with = forms.ModelChoiceField(
        Lab.objects.none(),
        required=False,
        empty_label="Nobody",
        help_text="Its members can read, run and copy every version.",
    )

    def __init__(self, request: Request, script: Script, data: Any = None) -> None:
        super().__init__(data, initial={"name": script.name, "shared_with": script.shared_with_id})
        self.fields["shared_with"].queryset = request.user.labs.all()  # type: ignore[attr-defined]


def scripts(request: Request) -> HttpResponse:
    visible, user = access.scripts_visible_to(request.user), request.user
    shelves = {
        "mine": visible.filter(owner=user),
        "lab": visible.filter(shared_with__isnull=False),
        "examples": visible.filter(owner=None),
    }
    shelf = request.GET.get("show", "")
    shelf = shelf if shelf in shelves else "mine"
    search = request.GET.get("q", "").strip()[:200]
    versions = library.latest_versions(shelves[shelf].filter(name__icontains=search))
    page = Paginator(versions, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "shelf": shelf,
        "counts": {name: found.count() for name, found in shelves.items()},
        "search": search,
        "page": page,
        "rows": [(version, _mode_of(version), _run_url(request, version)) for version in page],
    }
    return render(request, "scripts/list.html", context)


def script(request: Request, script_id: int) -> HttpResponse:
    version = _version(request, script_id)
    file = request.GET.get("file") or version.entry
    form, saved = EditorForm(posted(request)), []

    def save(typed: dict[str, Any]) -> None:
        saved.append(library.edit(version, file, typed["text"], by=request.user))

    if not form.carry_out(save):
        return _show(request, version, file, form)
    if "run" in request.POST:
        return redirect(_run_url(request, saved[0]))
    return _after_saving(request, version, saved[0], file)


@require_POST
def choose_entry(request: Request, script_id: int) -> HttpResponse:
    version = _version(request, script_id)
    try:
        chosen = library.choose_entry(version, request.POST.get("entry", ""), by=request.user)
    except Invalid as refusal:
        messages.error(request, str(refusal))
        return redirect(version.script)
    return _after_saving(request, version, chosen, chosen.entry)


@require_POST
def change(request: Request, script_id: int) -> HttpResponse:
    found = access.script_to_see(request.user, script_id)
    form = SettingsForm(request, found, request.POST)
    if form.carry_out(lambda typed: library.describe(found, **typed, by=request.user)):
        messages.success(request, "Saved.")
        return redirect(found)
    latest = found.latest
    return _show(request, latest, latest.entry, EditorForm(), form)


@require_POST
def delete(request: Request, script_id: int) -> HttpResponse:
    found = access.script_to_see(request.user, script_id)
    library.delete(found, by=request.user)
    messages.success(request, f"{found} was deleted. Jobs keep the code that they ran.")
    return redirect("scripts")


def _version(request: Request, script_id: int) -> ScriptVersion:
    found = access.script_to_see(request.user, script_id)
    number = request.GET.get("version")
    return access.one(found.versions.filter(number=read_id(number))) if number else found.latest


def _show(
    request: Request,
    version: ScriptVersion,
    file: str,
    editor: EditorForm,
    settings: SettingsForm | None = None,
) -> HttpResponse:
    settings = settings or SettingsForm(request, version.script)
    job_id = _came_from(request).get("from", 0)
    is_notebook = f"{file}.py" in version.files
    if not editor.is_bound and not is_notebook:
        editor.initial["text"] = store.text_of(version, file) if file in version.files else ""
    versions = version.script.versions.defer("files", "facts").order_by("-number")
    if is_mine := version.script.owner_id == request.user.pk:
        versions = versions.annotate(job_count=Count("jobs"))
    context = {
        "script": version.script,
        "version": version,
        "latest": version.script.latest,
        "versions": versions[:100],
        "is_mine": is_mine,
        "facts": library.facts_of(version),
        "mode": _mode_of(version),
        "run_url": _run_url(request, version),
        "came_from": access.jobs_visible_to(request.user).filter(pk=job_id).first(),
        "tree": tree_of(version.files, file),
        "file": file,
        "size": version.files.get(file),
        "is_notebook": is_notebook,
        "editor": editor if editor.is_bound or editor.initial.get("text") is not None else None,
        "settings": settings,
    }
    return render(
        request, "scripts/script.html", context, status=max(editor.status, settings.status)
    )


def _after_saving(
    request: Request, before: ScriptVersion, saved: ScriptVersion, file: str
) -> HttpResponse:
    if saved.script_id != before.script_id:
        messages.success(request, "Saved as a copy of your own.")
    elif saved == before:
        messages.info(request, "Nothing has changed, so there is no new version.")
    else:
        messages.success(request, f"Saved as version {saved.number}.")
    query = {"file": file, **_came_from(request)}
    return redirect(reverse("script", args=[saved.script_id], query=query))


def _mode_of(version: ScriptVersion) -> Mode | None:
    return None if version.cluster_path else Mode(library.suggested_for(version)["mode"])


def _run_url(request: Request, version: ScriptVersion) -> str:
    query = {"script": version.script_id, "script_version": version.number}
    return reverse("job_new", query=query | _came_from(request))


def _came_from(request: Request) -> dict[str, int]:
    """The job whose code is being mended. Run then keeps its settings."""
    return {"from": job} if (job := read_id(request.GET.get("from"))) else {}


urlpatterns = [
    path("scripts/", scripts, name="scripts"),
    path("scripts/<int:script_id>/", script, name="script"),
    path("scripts/<int:script_id>/entry", choose_entry, name="script_entry"),
    path("scripts/<int:script_id>/settings", change, name="script_settings"),
    path("scripts/<int:script_id>/delete", delete, name="script_delete"),
]
