"""How the form is filled in: from a job, a sweep, a preset, a script or a pasted batch file."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jobs import access
from jobs.batch_import import read_batch_file
from jobs.batch_import.imported import Imported
from jobs.clusters import environments
from jobs.errors import invalid
from jobs.hashing import digest_of
from jobs.models import Cluster, Environment, Job, ScriptVersion, Sweep, User
from jobs.planning.modes import Mode
from jobs.submission import presets, sweeps
from portal.pages.ids import read_id
from portal.pages.new_job.choices import Choices, suited_to
from portal.pages.new_job.form import DEFAULTS, as_typed


@dataclass
class Start:
    typed: dict[str, str]
    # What the person should know about how it was filled in.
    notes: list[str] = field(default_factory=list)
    job: Job | None = None
    imported: Imported | None = None


def from_query(user: User, query: Mapping[str, Any]) -> Start:
    if "from" in query:
        start = _from_job(user, access.job_to_see(user, read_id(query["from"])), query)
    elif "sweep" in query:
        start = _from_sweep(user, sweeps.sweep_to_see(user, read_id(query["sweep"])))
    elif "preset" in query:
        preset = presets.preset_to_see(user, read_id(query["preset"]))
        start = Start(as_typed(preset.spec_data))
    else:
        start = Start(_script(user, query))
    return _settled(user, start)


def from_batch_file(user: User, typed: dict[str, str], text: str) -> Start:
    """Raises Invalid."""
    choices = Choices(user, typed)
    if not (cluster := choices.cluster):
        raise invalid("batch_file", "Your lab has no cluster yet.")
    imported = read_batch_file(text, cluster.scheduler.options)
    typed = typed | _named_script(choices, imported) | as_typed(imported.fields)
    start = Start(typed, list(imported.notes), imported=imported)
    if typed.get("mode") == Mode.SINGLE and imported.fields.get("nodes", 1) > 1:
        typed["mode"] = Mode.MULTI_WORKER
    if imported.setup or imported.image or "/" in imported.python:
        typed["environment"] = _environment(user, cluster, imported)
        start.notes.append(f"Its set-up lines are now your environment “{typed['environment']}”.")
    return start


def _script(user: User, query: Mapping[str, Any]) -> dict[str, str]:
    if "script" not in query:
        return {}
    version, fields = _script_named(user, query)
    return _typed_script(version) | as_typed(fields)


def _script_named(user: User, query: Mapping[str, Any]) -> tuple[ScriptVersion, dict[str, Any]]:
    """With the fields that choose it. The latest version is not pinned."""
    script = access.script_to_see(user, read_id(query["script"]))
    latest = script.latest
    if (number := read_id(query.get("script_version"))) in (0, latest.number):
        return latest, {"script": script.pk}
    older = access.one(script.versions.filter(number=number))
    return older, {"script": script.pk, "script_version": number}


def _typed_script(version: ScriptVersion) -> dict[str, str]:
    return as_typed({"script": version.script_id, **suited_to(version)})


def _from_job(user: User, job: Job, query: Mapping[str, Any]) -> Start:
    data, notes = presets.reusable(job.spec, job.script_version.script), []
    if job.owner_id == user.pk:
        data |= {"env": job.spec.env, "charge_account": job.spec.charge_account}
    elif names := ", ".join(job.spec.env):
        notes.append(f"It also set {names}, whose values only {job.owner} can see.")
    if "script" in query:
        data |= _script_named(user, query)[1]
    if "fix" in query and job.diagnosis and job.diagnosis.get("changes"):
        data |= job.diagnosis["changes"]
        notes.append(f"The suggested fix is filled in. {job.diagnosis['fix']}")
    return Start(as_typed(data), notes, job=job)


def _from_sweep(user: User, sweep: Sweep) -> Start:
    start = _from_job(user, sweeps.runs_of(sweep)[0].job, {})
    start.typed |= as_typed(
        {"name": sweep.name, "grid": dict(sweep.grid), "at_once": sweep.at_once}
    )
    return start


def _settled(user: User, start: Start) -> Start:
    """Fill in what is missing, and replace what this person cannot use."""
    wanted = start.typed
    choices = Choices(user, _last_place(user) | wanted)
    for name, choice in choices.place.items():
        if wanted.get(name, "") not in ("", choice):
            start.notes.append(f"You cannot use the {name} “{wanted[name]}”, so check that choice.")
    script = wanted.get("script", "") if choices.version else ""
    if wanted.get("script") and not script:
        start.notes.append("Its script is deleted, or is not shared with you. Choose another.")
    visit = secrets.token_urlsafe(12)
    start.typed = DEFAULTS | wanted | choices.place | {"script": script, "visit": visit}
    return start


def _last_place(user: User) -> dict[str, str]:
    names = ("lab__name", "cluster__name", "environment_version__environment__name")
    last = user.jobs.order_by("-pk").values_list(*names).first() or ()
    return dict(zip(("lab", "cluster", "environment"), last, strict=False))


def _named_script(choices: Choices, imported: Imported) -> dict[str, str]:
    """The person's newest script with the file that the batch file runs, if none is chosen."""
    if choices.version or not imported.script:
        return {}
    own = ScriptVersion.objects.filter(script__owner=choices.user, script__deleted=False)
    found = own.filter(entry=imported.script.removeprefix("./")).order_by("pk").last()
    # The batch file gives the size, and one node where it says nothing.
    return _typed_script(found) | {"nodes": DEFAULTS["nodes"]} if found else {}


def _environment(user: User, cluster: Cluster, imported: Imported) -> str:
    """The name of a personal environment. The same file, pasted again, gives the same one."""
    recipe = {"shell": imported.shell, "setup": imported.setup, "image": imported.image}
    recipe["python"] = imported.python or "python"
    name = f"imported-{digest_of(repr(recipe))[:6]}"
    own = Environment(cluster=cluster, owner=user, name=name)
    environments.save(
        cluster.environments.filter(owner=user, name=name).first() or own, user, **recipe
    )
    return name
