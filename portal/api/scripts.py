from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponseBase
from ninja import Field, File, Form, Router, Schema, Status, UploadedFile
from ninja.pagination import paginate
from pydantic import Json

from jobs import access
from jobs.models import ScriptVersion
from jobs.planning import modules
from jobs.planning.messages import Text
from jobs.planning.modes import Mode
from jobs.results import portal_copies
from jobs.scripts import editing, library
from jobs.scripts.entry_points import match_entry
from jobs.scripts.git_record import CloneRecord, GitRecord
from jobs.static_analysis.facts import Finding, Option
from jobs.uploads.intake import Upload
from jobs.uploads.private_files import listed
from jobs.uploads.project import Limits
from portal.api.errors import REFUSALS, Errors
from portal.api.paging import Pagination
from portal.api.sweeps import TrialOut, preview_trial
from portal.http.downloads import BYTES, download
from portal.http.requests import Request
from portal.suggestions import with_suggestions

router = Router(tags=["scripts"])
Files = File[list[UploadedFile] | None]


class SourceIn(Schema):
    entry: str = Field("", description="The file to run. Muster suggests one if it is left out.")
    name: str = ""
    text: str = Field("", description="Python source, instead of a file.")
    cluster_path: str = Field("", description="A script or folder that is already on the cluster.")
    origin: str = Field(
        "",
        pattern=r"^[A-Za-z0-9_-]{0,64}$",
        description="A key of the caller's. Uploads with the same key are versions of one script.",
    )
    leave_out_private: bool = Field(
        False, description="Drop the files that .gitignore names, and those named like credentials."
    )
    git: Json[GitRecord] | None = Field(None, description="The commit that the files come from.")

    def with_files(self, files: list[UploadedFile] | None) -> library.Source:
        uploads = [Upload(file.name or "", file.open()) for file in files or []]
        return library.Source(
            uploads,
            self.text,
            self.cluster_path,
            self.entry,
            self.name,
            self.leave_out_private,
            git=self.git.model_dump() if self.git else {},
        )


class VersionIn(SourceIn):
    keep_other_files: bool = Field(
        False, description="Add the upload to the latest version, instead of replacing all of it."
    )


class TrialIn(SourceIn):
    job: Json[dict[str, Any]] = Field(description="As for POST /jobs, without `script`.")


class ScriptOut(Schema):
    """A script, as of one of its versions."""

    id: int
    name: str
    description: str
    owner: str | None
    shared_with: str | None
    example: bool
    version: int
    created: datetime
    entry: str
    cluster_path: str
    suggested_mode: str
    suggested: dict[str, Any] = Field(description="The job's fields that suit this script.")
    findings: list[Finding]
    options: list[Option]
    notes: list[str]
    git: CloneRecord | None = Field(None, description="The commit that it came from, if known.")


class ScriptWithFiles(ScriptOut):
    files: dict[str, int] = Field(description="Each file's size, by its path.")
    private_files: list[str] = Field([], description="Only the owner and their jobs get these.")


class Changes(Schema):
    name: str = ""
    shared_with: str | None = Field(None, pattern=r"^[\w-]*$", description="A lab, or null.")


@router.post("/scripts", response={201: ScriptWithFiles, REFUSALS: Errors}, url_name="scripts")
def upload_script(
    request: Request, source: Form[SourceIn], file: Files = None
) -> Status[dict[str, Any]]:
    """Send a .py file, a notebook, a zip or tar archive, or several files."""
    version = library.add_script(request.user, source.with_files(file), source.origin)
    return Status(201, _uploaded(request, version))


@router.get("/scripts", response={200: list[ScriptOut], REFUSALS: Errors})
@paginate(Pagination, describe=lambda request, version: _described(request, version))
def list_scripts(request: Request) -> QuerySet[ScriptVersion]:
    """The examples, then the caller's own and their labs', newest first."""
    return library.shown_to(request.user)


@router.post("/scripts/preview", response={200: TrialOut, REFUSALS: Errors})
def preview_upload(request: Request, trial: Form[TrialIn], file: Files = None) -> TrialOut:
    """Preview a job on code that is sent here and not kept. With no mode, one is suggested."""
    entry: str | None = trial.entry
    if module := str(trial.job.get("module") or ""):
        # Code that is not kept is checked only from its entry, so that must be the module's file.
        with library.on_trial(request.user, trial.with_files(file)) as version:
            entry = _file_meant(version, module=module)
    source = replace(trial.with_files(file), entry=entry or trial.entry)
    with library.on_trial(request.user, source) as version:
        suggested = {} if entry is None else library.suggested_for(version)
        spec = with_suggestions(trial.job, suggested) | {"script": version.script_id}
        return preview_trial(request.user, spec)


@router.get("/scripts/limits", response={200: Limits, REFUSALS: Errors})
def get_limits(request: Request) -> Limits:
    """The most that an upload may be, unpack to and hold."""
    return library.limits()


@router.get("/scripts/{int:script_id}", response={200: ScriptWithFiles, REFUSALS: Errors})
def get_script(
    request: Request, script_id: int, entry: Text = "", module: Text = ""
) -> dict[str, Any]:
    """With an `entry` or a `module`, the suggestions are for running that."""
    version = access.version_to_see(request.user, script_id)
    described = _with_files(request, version)
    if entry or module:
        file = _file_meant(version, entry, module)
        suggested = library.suggested_for(version, file) if file else {"mode": Mode.SINGLE}
        described |= {"suggested_mode": suggested["mode"], "suggested": suggested}
    return described


@router.patch("/scripts/{int:script_id}", response={200: ScriptWithFiles, REFUSALS: Errors})
def change_script(request: Request, script_id: int, changes: Changes) -> dict[str, Any]:
    script = access.script_to_see(request.user, script_id)
    lab = script.shared_with
    if "shared_with" in changes.model_fields_set:
        lab = access.lab_to_see(request.user, changes.shared_with) if changes.shared_with else None
    library.describe(script, changes.name, lab, by=request.user)
    return _with_files(request, script.latest)


@router.delete("/scripts/{int:script_id}", response={204: None, REFUSALS: Errors})
def delete_script(request: Request, script_id: int) -> Status[None]:
    """Jobs keep the versions that they ran."""
    library.delete(access.script_to_see(request.user, script_id), by=request.user)
    return Status(204, None)


@router.get("/scripts/{int:script_id}/versions", response={200: list[ScriptOut], REFUSALS: Errors})
@paginate(Pagination, describe=lambda request, version: _described(request, version))
def list_versions(request: Request, script_id: int) -> QuerySet[ScriptVersion]:
    script = access.script_to_see(request.user, script_id)
    return access.versions_visible_to(request.user, script.pk).order_by("-number")


@router.post("/scripts/{int:script_id}/versions", response={201: ScriptWithFiles, REFUSALS: Errors})
def upload_version(
    request: Request, script_id: int, source: Form[VersionIn], file: Files = None
) -> Status[dict[str, Any]]:
    script = access.script_to_see(request.user, script_id)
    add = editing.add_files if source.keep_other_files else library.add_version
    version = add(script, source.with_files(file), by=request.user)
    return Status(201, _uploaded(request, version))


@router.get(
    "/scripts/{int:script_id}/versions/{int:number}/archive",
    response={200: None, REFUSALS: Errors},
    openapi_extra={"responses": {200: BYTES}},
    url_name="script_archive",
)
def download_version(request: Request, script_id: int, number: int) -> HttpResponseBase:
    """The version's files, as a tar.gz. Only the script's owner gets its private files."""
    version = access.version_to_see(request.user, script_id, number)
    without = access.files_withheld_from(request.user, version)
    name = f"{version.script.name.replace('/', '-')}-v{number}.tar.gz"
    return download(portal_copies.code(version, without), name, "application/gzip")


def _file_meant(version: ScriptVersion, entry: str = "", module: str = "") -> str | None:
    """None where the project does not have it."""
    if module:
        return modules.file_of(module, version.files)
    return match_entry(entry, version.files)


def _uploaded(request: Request, version: ScriptVersion) -> dict[str, Any]:
    described = _with_files(request, version)
    if private := version.private_files:
        note = (
            f"Private to you: {listed(private)}. Your jobs get this, and your lab cannot read it."
        )
        described["notes"] = [*described["notes"], note]
    return described


def _with_files(request: Request, version: ScriptVersion) -> dict[str, Any]:
    files = {"files": version.files, "private_files": sorted(version.private_files)}
    return _described(request, version) | files


def _described(request: Request, version: ScriptVersion) -> dict[str, Any]:
    script, facts = version.script, library.facts_of(version, user=request.user)
    suggested = library.suggested_for(version)
    return {
        "id": script.pk,
        "name": script.name,
        "description": script.description,
        "owner": script.owner and script.owner.username,
        "shared_with": script.shared_with and script.shared_with.name,
        "example": script.owner is None,
        "version": version.number,
        "created": version.created,
        "entry": version.entry,
        "cluster_path": version.cluster_path,
        "suggested_mode": suggested["mode"],
        "suggested": suggested,
        "findings": facts.findings,
        "options": facts.options,
        "notes": facts.notes,
        "git": version.git or None,
    }
