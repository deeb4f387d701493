"""Where to go from a diagnosis: to the form, the code, the environment, a fetch or the log."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from django.urls import reverse

from jobs import access
from jobs.clusters import login_node
from jobs.diagnosis.rules import environment
from jobs.models import Job, ScriptVersion, User

FRAME = re.compile(r'File "(?P<path>[^"]+)", line (?P<line>\d+)')
OF_THE_ENVIRONMENT = {
    *("setup", "gpu-libraries", "gpu-not-seen"),
    *(rule.key for rule in (*environment.RULES, *environment.SETUP_RULES)),
}


class Remedy(NamedTuple):
    icon: str
    label: str
    url: str


def remedies(user: User, job: Job) -> Iterator[Remedy]:
    """The likeliest comes first."""
    found = access.JobView(job, user).diagnosis or {}
    download = found.get("download") if job.owner_id == user.pk else None
    if download and login_node.may_use(user, job.cluster):
        place = {"folder": download["folder"], "name": download["name"]}
        again = {"job": job.pk} if download["folder"] else {}
        query = {"cluster": job.cluster.name, "url": download["urls"], **place, **again}
        yield Remedy("download", "Fetch it on the login node", reverse("fetch_url", query=query))
    if found.get("changes"):
        url = reverse("job_new", query={"from": job.pk, "fix": 1})
        yield Remedy("sliders", "Run again with this fix", url)
    if found.get("cause") in OF_THE_ENVIRONMENT:
        yield Remedy("node", "Change the environment", reverse("environments", args=[job.cluster]))
    if edit := _edit(user, job, found.get("lines", [])):
        yield edit
    if task := found.get("task"):
        url = reverse("job", args=[job.pk], query={"log": task, "at": "cause"})
        yield Remedy("terminal", f"Open the log of {task}", url)


def editor_url(user: User, job: Job, file: str = "", version: ScriptVersion | None = None) -> str:
    """Of the code that the job ran. Saving there leads back to this job's settings."""
    version = version or job.script_version
    file = file or job.plan.entry or version.entry
    query = {"version": version.number, "file": file, "from": job.pk}
    return reverse("script", args=[version.script_id], query=query)


def _edit(user: User, job: Job, lines: list[str]) -> Remedy | None:
    for frame in filter(None, map(FRAME.search, reversed(lines))):
        file = frame["path"].rpartition(f"/{job.token}/code/")[2].removeprefix("./")
        line = frame["line"]
        version = job.script_version
        if file in version.files and file not in access.files_withheld_from(user, version):
            url = editor_url(user, job, file)
            return Remedy("code", f"Edit {file.rpartition('/')[2]}, line {line}", f"{url}#L{line}")
    return None
