"""What a task is told about its role. Pure, so that the portal's preview can use it too."""

import os
from types import ModuleType
from typing import Dict, List, Mapping

from . import tensorflow_tasks
from .plan import Addresses, Json

# Each has MODES, role_variables, other_variables and role_flags.
FRAMEWORKS = (tensorflow_tasks,)
PROXIES = ("http_proxy", "https_proxy", "grpc_proxy", "all_proxy")


def example_addresses(plan: Json) -> Addresses:
    """Stand-ins for the hosts and ports that are known only once the job runs."""
    return {task["name"]: f"node{task['node'] + 1}:PORT" for task in plan["tasks"]}


def command(
    plan: Json, task: Json, addresses: Addresses, python: str, launcher: str = "RUN_FOLDER/launcher"
) -> List[str]:
    """The task's command line, to be run in the project's root."""
    if task["runs"] == "server":
        return [python, launcher + "/server.py"]
    entry = "./" + plan["entry"] if plan["entry"].startswith("-") else plan["entry"]
    return [python, entry, *plan["args"], *_framework(plan).role_flags(plan, task, addresses)]


def role_variables(plan: Json, task: Json, addresses: Addresses) -> Dict[str, str]:
    """The variables from which the task's framework reads its role and its peers."""
    return dict(_framework(plan).role_variables(plan, task, addresses))


def variables(
    plan: Json, task: Json, addresses: Addresses, inherited: Mapping[str, str]
) -> Dict[str, str]:
    """The task's environment variables, given those that the set-up left."""
    env = {**inherited, "PYTHONUNBUFFERED": "1", **plan["env"]}
    env.update(role_variables(plan, task, addresses), **_framework(plan).other_variables(plan))
    if task["runs"] == "script" and "/" in plan["entry"]:
        # Python puts only the entry's own folder on the path, and not the project's root.
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), "."]))
    if plan["unset_proxies"]:
        env = {name: value for name, value in env.items() if name.lower() not in PROXIES}
    return {**env, **_proxy_exemptions(env, addresses)}


def _framework(plan: Json) -> ModuleType:
    return next(each for each in FRAMEWORKS if plan["mode"] in each.MODES)


def _proxy_exemptions(env: Mapping[str, str], addresses: Addresses) -> Dict[str, str]:
    # gRPC sends even loopback traffic to http_proxy, and then hangs without a word.
    hosts = sorted({address.rpartition(":")[0] for address in addresses.values()})
    general = env.get("no_proxy") or env.get("NO_PROXY", "")
    exempt = {"no_proxy": general, "no_grpc_proxy": env.get("no_grpc_proxy", general)}
    return {
        name: known if known == "*" and name == "no_proxy" else ",".join([known, *hosts]).strip(",")
        for name, known in exempt.items()
    }
