"""How one task is started, as the new-job preview and the job's details show it."""

import shlex
from dataclasses import dataclass

from jobs.remote.launcher import roles
from jobs.remote.launcher.plan import Addresses, Json


@dataclass(frozen=True)
class TaskLaunch:
    name: str
    role: str
    command: str
    role_variables: dict[str, str]


def launch_of(plan: Json, task: Json, addresses: Addresses) -> TaskLaunch:
    command = shlex.join(roles.command(plan, task, addresses, plan["runtime"]["python"]))
    variables = roles.role_variables(plan, task, addresses)
    return TaskLaunch(task["name"], task["role"], command, variables)
