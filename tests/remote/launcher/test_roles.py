import json
import socket

import pytest

from jobs.planning.plan import make_plan
from jobs.planning.spec import read_spec
from jobs.remote.launcher import network, roles


def told(name, inherited=None, entry="train.py", **settings):
    """The command and the variables of one task in a two-node job."""
    spec = {"script": 1, "cluster": "c", "mode": "parameter-server", "nodes": 2, **settings}
    plan = make_plan(read_spec(spec), entry).model_dump(mode="json")
    task = next(task for task in plan["tasks"] if task["name"] == name)
    addresses = roles.example_addresses(plan)
    return (
        roles.command(plan, task, addresses, "python"),
        roles.variables(plan, task, addresses, inherited or {}),
    )


def test_only_the_evaluator_is_told_of_the_evaluator():
    chief, evaluator = (
        json.loads(told(name, evaluator=True)[1]["TF_CONFIG"])
        for name in ("chief-0", "evaluator-0")
    )
    cluster = {
        "chief": ["node1:PORT"],
        "worker": ["node1:PORT", "node2:PORT"],
        "ps": ["node2:PORT"],
    }
    assert chief == {"cluster": cluster, "task": {"type": "chief", "index": 0}}
    assert evaluator["cluster"] == {**cluster, "evaluator": ["node1:PORT"]}


def test_a_stock_server_gets_none_of_the_scripts_arguments():
    assert told("ps-0", args=["--epochs", "5"])[0] == ["python", "RUN_FOLDER/launcher/server.py"]


def test_role_flags_can_be_renamed_or_left_out():
    names = {"job_name": "--role", "ps_hosts": ""}
    command, _ = told("worker-1", mode="between-graph", role_flags=True, flag_names=names)
    assert command[2:] == [
        "--role=worker",
        "--task_index=1",
        "--worker_hosts=node1:PORT,node2:PORT",
    ]


def test_an_entry_is_never_taken_for_one_of_pythons_options():
    assert told("chief-0", entry="-c.py")[0] == ["python", "./-c.py"]


def test_peers_are_exempt_from_the_proxy_that_downloads_still_use():
    _, env = told("chief-0", {"http_proxy": "proxy:3128", "NO_PROXY": ".edu"})
    assert env["http_proxy"] == "proxy:3128"
    assert env["no_proxy"] == env["no_grpc_proxy"] == ".edu,node1,node2"


def test_proxies_can_be_unset():
    _, env = told("chief-0", {"http_proxy": "a", "HTTPS_PROXY": "b"}, unset_proxies=True)
    assert not {"http_proxy", "HTTPS_PROXY"} & set(env)


def test_the_jobs_variables_outrank_the_set_ups():
    _, env = told("chief-0", {"SEED": "0", "TF_CONFIG": "{}"}, env={"SEED": "1"}, legacy_keras=True)
    assert (env["SEED"], env["PYTHONUNBUFFERED"], env["TF_USE_LEGACY_KERAS"]) == ("1", "1", "1")
    assert env["TF_CONFIG"] != "{}"


@pytest.mark.parametrize(("suffix", "address"), [("", "n01.admin"), ("-ib", "n01-ib")])
def test_a_host_suffix_follows_the_short_name(monkeypatch, suffix, address):
    monkeypatch.setattr(socket, "gethostname", lambda: "n01.admin")
    site = {"loopback": False, "interface": "", "host_suffix": suffix}
    assert network.own_address(site) == address
