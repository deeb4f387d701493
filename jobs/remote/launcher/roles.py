"""What a task is told about its role. Pure, so that the portal's preview can use it too."""

import json
import os
from typing import Any, Dict, List, Mapping

Json = Dict[str, Any]
Addresses = Mapping[str, str]

PROXIES = ("http_proxy", "https_proxy", "grpc_proxy", "all_proxy")


def example_addresses(plan: Json) -> Addresses:
    """Stand-ins for the hosts and ports that are known only once the job runs."""
    return {task["name"]: f"node{task['node'] + 1}:PORT" for task in plan["tasks"]}


def tf_config(plan: Json, task: Json, addresses: Addresses) -> Json:
    cluster: Dict[str, List[str]] = {}
    for peer in plan["tasks"]:
        # ParameterServerStrategy waits for ever for a listed evaluator that runs no server.
        if peer["role"] != "evaluator" or peer["name"] == task["name"]:
            cluster.setdefault(peer["role"], []).append(addresses[peer["name"]])
    return {"cluster": cluster, "task": {"type": task["role"], "index": task["index"]}}


def command(
    plan: Json, task: Json, addresses: Addresses, python: str, launcher: str = "RUN_FOLDER/launcher"
) -> List[str]:
    """The task's command line, to be run in the project's root."""
    if task["runs"] == "server":
        return [python, launcher + "/server.py"]
    entry = "./" + plan["entry"] if plan["entry"].startswith("-") else plan["entry"]
    return [python, entry, *plan["args"], *_role_flags(plan, task, addresses)]


def variables(
    plan: Json, task: Json, addresses: Addresses, inherited: Mapping[str, str]
) -> Dict[str, str]:
    """The task's environment variables, given those that the set-up left."""
    env = {**inherited, "PYTHONUNBUFFERED": "1", **plan["env"]}
    env["TF_CONFIG"] = json.dumps(tf_config(plan, task, addresses))
    if plan["runtime"]["legacy_keras"]:
        env["TF_USE_LEGACY_KERAS"] = "1"
    if task["runs"] == "script" and "/" in plan["entry"]:
        # Python puts only the entry's own folder on the path, and not the project's root.
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), "."]))
    if plan["unset_proxies"]:
        env = {name: value for name, value in env.items() if name.lower() not in PROXIES}
    return {**env, **_proxy_exemptions(env, addresses)}


def _role_flags(plan: Json, task: Json, addresses: Addresses) -> List[str]:
    cluster = tf_config(plan, task, addresses)["cluster"]
    values = {
        "job_name": task["role"],
        "task_index": task["index"],
        "ps_hosts": ",".join(cluster.get("ps", [])),
        "worker_hosts": ",".join(cluster["worker"]),
    }
    names = plan["role_flags"] or {}
    return [f"{names[flag]}={value}" for flag, value in values.items() if names.get(flag)]


def _proxy_exemptions(env: Mapping[str, str], addresses: Addresses) -> Dict[str, str]:
    # gRPC sends even loopback traffic to http_proxy, and then hangs without a word.
    hosts = sorted({address.rpartition(":")[0] for address in addresses.values()})
    general = env.get("no_proxy") or env.get("NO_PROXY", "")
    exempt = {"no_proxy": general, "no_grpc_proxy": env.get("no_grpc_proxy", general)}
    return {
        name: known if known == "*" and name == "no_proxy" else ",".join([known, *hosts]).strip(",")
        for name, known in exempt.items()
    }
