"""People's scripts. A version never changes, so a job keeps the code that it ran."""

import functools
import io
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Case, Exists, OuterRef, QuerySet, When

from jobs.errors import Forbidden, invalid
from jobs.examples import EXAMPLES
from jobs.models import EnvironmentVersion, Lab, Script, ScriptVersion, User
from jobs.planning.spec import JobSpec
from jobs.preflight.advice import Advice, advise
from jobs.preflight.check import check
from jobs.scripts import store
from jobs.scripts.entry_points import find_entry, place_on_cluster, suggest_entry
from jobs.static_analysis.facts import Facts
from jobs.uploads import archives
from jobs.uploads.intake import Upload, read_project, save_text, sources_of
from jobs.uploads.names import shown
from jobs.uploads.project import Limits, Project


@dataclass(frozen=True)
class Source:
    """Code as it was brought: files, pasted text, or a path on the cluster."""

    uploads: Sequence[Upload] = ()
    text: str = ""
    cluster_path: str = ""
    entry: str = ""
    name: str = ""


def limits() -> Limits:
    return Limits(**settings.MUSTER_UPLOAD_LIMITS)


def add_script(owner: User, source: Source, origin: str = "") -> ScriptVersion:
    """Code from the same `origin` as an earlier script of the owner's is its next version."""
    earlier = owner.scripts.filter(origin=origin, deleted=False).first() if origin else None
    return _save(earlier or Script(owner=owner, origin=origin), source, owner)


def add_version(script: Script, source: Source, by: User) -> ScriptVersion:
    _require_owner(script, by)
    return _save(script, source, by, usual_entry=script.latest.entry)


def install_examples() -> None:
    """Safe to repeat. An example that has changed gets a new version."""
    for example in EXAMPLES:
        script = Script.objects.filter(example=example.slug).first() or Script(example=example.slug)
        script.name, script.description = example.title, example.description
        script.suggested = dict(example.settings)
        files = [Upload(p.name, io.BytesIO(p.read_bytes())) for p in example.folder.glob("*.py")]
        _save(script, Source(files, entry=example.entry), by=None)
        script.save()


@contextmanager
def on_trial(owner: User, source: Source) -> Iterator[ScriptVersion]:
    """A script that exists only inside the block, to preview a job and leave nothing stored."""
    with _read(source) as (name, version, _), transaction.atomic():
        yield _append(Script(owner=owner, name=name), version, owner)
        transaction.set_rollback(True)


def edit(version: ScriptVersion, path: str, text: str, by: User) -> ScriptVersion:
    """Save a changed or new file. Anyone but the owner gets a copy of their own."""
    if not version.digest:
        raise invalid("text", "This code is on the cluster, and can only be edited there.")
    with store.project_of(version) as project:
        project.limits = limits()
        save_text(project, path, text)
        project.settle()
        edited = _version_of(project, version.entry)
        with store.storing(project) as edited.digest:
            return _append(_own(version.script, by), edited, by)


def choose_entry(version: ScriptVersion, entry: str, by: User) -> ScriptVersion:
    """A new latest version with the same files. This also brings an old version back."""
    entry = find_entry(entry, version.files) if version.digest else version.entry
    chosen = ScriptVersion(
        entry=entry,
        facts=asdict(facts_of(version, entry)),
        digest=version.digest,
        files=version.files,
        cluster_path=version.cluster_path,
    )
    return _append(_own(version.script, by), chosen, by)


def describe(script: Script, name: str, shared_with: Lab | None, by: User) -> None:
    _require_owner(script, by)
    if shared_with and not by.labs.filter(pk=shared_with.pk).exists():
        raise invalid("shared_with", "A script can be shared only with a lab of your own.")
    script.name, script.shared_with = _tidy_name(name) or script.name, shared_with
    script.save(update_fields=["name", "shared_with"])


def delete(script: Script, by: User) -> None:
    """Hide the script, and remove each version that no job ran."""
    _require_owner(script, by)
    with transaction.atomic():
        Script.objects.filter(pk=script.pk).update(deleted=True)
        unused = script.versions.filter(jobs=None)
        digests = set(unused.values_list("digest", flat=True))
        unused.delete()
    store.drop_unused(digests - {""})


def latest_versions(scripts: QuerySet[Script]) -> QuerySet[ScriptVersion]:
    """The examples, then the most recently changed."""
    newer = ScriptVersion.objects.filter(script=OuterRef("script"), number__gt=OuterRef("number"))
    place = Case(When(script__owner=None, then="script_id"))
    return (
        ScriptVersion.objects.filter(~Exists(newer), script__in=scripts)
        .select_related("script__owner", "script__shared_with")
        .defer("files")
        .order_by(place.asc(nulls_last=True), "-pk")
    )


def suggested_for(version: ScriptVersion, entry: str | None = None) -> dict[str, Any]:
    """JobSpec fields that suit this code. An example, or a copy of one, also brings its size."""
    found, preset = facts_of(version, entry).suggested, version.script.suggested
    is_example = version.script.owner_id is None
    return {**found, **preset} if is_example or preset.get("mode") == found["mode"] else found


def facts_of(version: ScriptVersion, entry: str | None = None) -> Facts:
    if entry and entry != version.entry and entry in version.files and version.digest:
        return _check_archive(version.archive, entry)
    return Facts.load(version.facts)


def warnings_for(
    version: ScriptVersion, spec: JobSpec, environment: EnvironmentVersion | None
) -> list[Advice]:
    """What may go wrong when this job runs this code there."""
    found, legacy = (environment.found, environment.legacy_keras) if environment else ({}, False)
    return advise(facts_of(version, spec.entry), spec, found, legacy)


@functools.lru_cache(maxsize=32)
def _check_archive(archive: Path, entry: str) -> Facts:
    return check(entry, store.sources_in(archive))


def _require_owner(script: Script, by: User) -> None:
    if script.owner_id != by.pk:
        raise Forbidden("Only the script's owner can do that.")


def _own(script: Script, by: User) -> Script:
    if script.owner_id == by.pk:
        return script
    return Script(owner=by, name=f"{script.name[:190]} (copy)", suggested=script.suggested)


def _save(script: Script, source: Source, by: User | None, usual_entry: str = "") -> ScriptVersion:
    with _read(source, usual_entry) as (name, version, project):
        script.name = script.name or name
        if project is None:
            return _append(script, version, by)
        with store.storing(project) as version.digest:
            return _append(script, version, by)


@contextmanager
def _read(
    source: Source, usual_entry: str = ""
) -> Iterator[tuple[str, ScriptVersion, Project | None]]:
    if sum(map(bool, (source.uploads, source.text.strip(), source.cluster_path))) != 1:
        raise invalid("file", "Send one of these: a file, pasted text, or a path on the cluster.")
    name = _tidy_name(source.name)
    if source.cluster_path:
        root, entry = place_on_cluster(source.cluster_path, source.entry)
        name = name or _tidy_name(f"{posixpath.basename(root)}/{entry}")
        yield name, ScriptVersion(cluster_path=root, entry=entry), None
        return
    uploads = source.uploads or [Upload.pasted(source.text)]
    with read_project(uploads, limits()) as project:
        entry = source.entry or (usual_entry if usual_entry in project.files else "")
        version = _version_of(project, entry)
        yield name or _name_for(uploads, project, version.entry), version, project


def _version_of(project: Project, entry: str) -> ScriptVersion:
    sources = sources_of(project)
    if entry:
        entry = find_entry(entry, project.files, project.wrapper)
    else:
        entry = suggest_entry({p: sources.get(p, "") for p in project.files if p.endswith(".py")})
    return ScriptVersion(
        entry=entry,
        files={path: project.files[path].size for path in sorted(project.files)},
        facts=asdict(replace(check(entry, sources), notes=project.notes)),
    )


def _name_for(uploads: Sequence[Upload], project: Project, entry: str) -> str:
    if project.wrapper or (len(uploads) == 1 and archives.SUFFIX.search(uploads[0].name)):
        return _tidy_name(project.wrapper or archives.SUFFIX.sub("", uploads[0].name)) or "project"
    return _tidy_name(entry.replace(".ipynb.py", ".ipynb"))


def _tidy_name(name: str) -> str:
    return shown(" ".join(name.split()))


@transaction.atomic
def _append(script: Script, version: ScriptVersion, by: User | None) -> ScriptVersion:
    """Save `version` as the script's next, unless it is the same as the latest."""
    if script.pk is None:
        script.save()
    # Two saves at once must not take the same number.
    Script.objects.select_for_update().get(pk=script.pk)
    last = script.versions.order_by("number").last()
    same = ("digest", "entry", "cluster_path")
    if last and all(getattr(last, field) == getattr(version, field) for field in same):
        return last
    version.script, version.author, version.number = script, by, last.number + 1 if last else 1
    version.save()
    return version
