"""The arguments and settings in which several jobs differ."""

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from jobs import access
from jobs.models import Job, User
from jobs.planning.inputs import format_inputs
from jobs.planning.values import format_megabytes, format_minutes

FLAG = re.compile(r"--?[A-Za-z_]")
# The others are shown by name, or as the plan settled them.
UNLISTED = {
    *("args", "env", "name", "script", "script_version", "flag_names", "entry", "lab"),
    *("memory_per_cpu_mb", "module", "command", "inputs", "tags", "note"),
}


class Difference(NamedTuple):
    label: str
    # One for each job. None where it does not have this.
    values: list[str | None]


def differences(jobs: Sequence[Job], viewer: User, with_values: bool = True) -> list[Difference]:
    # Only a job's owner may see the values of its variables, or learn which of them are equal.
    with_variables = all(access.JobView(job, viewer).is_owner for job in jobs)
    parts = [_arguments, *([_variables] if with_variables else []), _settings]
    found = []
    for part in parts:
        tables = [part(job) for job in jobs]
        for label in dict.fromkeys(label for table in tables for label in table):
            if len(set(values := [table.get(label) for table in tables])) > 1:
                if part is _variables and not with_values:
                    values = [value if value is None else access.HIDDEN for value in values]
                found.append(Difference(label, values))
    return found


def _arguments(job: Job) -> dict[str, str]:
    """Each flag with the words after it, so that `--lr=1` and `--lr 1` are the same."""
    words: dict[str, list[str]] = {}
    flag = "Arguments"
    for word in job.spec.args:
        if FLAG.match(word):
            flag, equals, value = word.partition("=")
            words.setdefault(flag, []).extend([value] if equals else [])
        else:
            words.setdefault(flag, []).append(word)
    return {flag: shlex.join(values) or "yes" for flag, values in words.items()}


def _variables(job: Job) -> dict[str, str]:
    return {f"${name}": value for name, value in job.spec.env.items()}


def _settings(job: Job) -> dict[str, str]:
    version, plan = job.script_version, job.plan
    settings = job.spec.model_dump(mode="json", exclude=UNLISTED) | {
        "ps": job.spec.ps_count,
        "workers_per_node": job.spec.node_workers,
        "checkpoint_seconds": plan.checkpoint_seconds or None,
        "cpus_per_node": plan.cpus_per_node,
        "legacy_keras": plan.runtime.legacy_keras,
        "memory_mb": plan.requested_memory_mb and format_megabytes(plan.requested_memory_mb),
        "walltime_minutes": format_minutes(plan.walltime_minutes),
    }
    shown = {_label(name): _words(value) for name, value in settings.items() if value is not None}
    script = {"Script": f"{version.script.name} v{version.number}"} if job.spec.script else {}
    if commit := version.git.get("commit"):
        script["Commit"] = commit[:10] + (" + changes" if version.git["dirty"] else "")
    links = format_inputs(job.spec.model_dump()["inputs"]).splitlines()
    inputs = dict(f"Input {link}".partition("=")[::2] for link in links)
    return {**script, "Entry": plan.entry_point, **shown, **inputs}


def _label(name: str) -> str:
    words = name.removesuffix("_mb").removesuffix("_minutes").replace("_", " ").capitalize()
    return re.sub(r"(?i)[cg]pu|qos", lambda short: short[0].upper(), words)


def _words(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)
