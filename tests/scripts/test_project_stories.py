"""Projects on a real Slurm."""

import http.client
import json
from pathlib import Path

import pytest

from tests.uploads.samples import notebook, zipped

pytestmark = pytest.mark.slow

READS = "import hashlib, helper\nprint(helper.WORD, open('données/x.csv', 'rb').read())\n"
CSV = b"\xef\xbb\xbfa;\xe9\r\n"


@pytest.fixture
def home(portal, slurm):
    return Path(slurm.home(slurm.logins[0]))


def test_sibling_imports_and_relative_data_work_on_every_node(portal):
    files = {
        "Mon projet\\train copy.py": READS.replace("\n", "\r\n").encode("utf-16"),
        "Mon projet\\helper.py": "# coding: latin-1\nWORD = ascii('é')".encode("latin-1"),
        "Mon projet\\données\\x.csv": CSV,
    }
    job = portal.run(portal.upload(zipped(files), "p.zip"), mode="multi-worker", nodes=2)
    assert job.state == "succeeded", portal.account_of(job)
    assert len({task["host"] for task in job.tasks}) == 2
    assert [portal.log(job, f"worker-{n}") for n in (0, 1)] == [f"'\\xe9' {CSV!r}\n"] * 2


def test_a_notebook_runs_and_its_shell_line_is_a_warning(portal):
    cells = notebook("%matplotlib inline", "!pip install foo", "print(1)")
    job = portal.run(portal.upload(cells, "My notebook.ipynb"))
    assert (job.state, portal.log(job)) == ("succeeded", "1\n")
    assert any("Cell 2" in warning and "!pip install foo" in warning for warning in job.warnings)


def test_a_cluster_folder_is_linked_in_and_a_missing_one_never_queues(portal, slurm, home):
    (home / "big set").mkdir()
    (home / "big set/n.txt").write_text("42")
    script = portal.upload(zipped({"a.py": b"print(open('data/n.txt').read())", "data/": b""}))
    linked, missing = (portal.submit(script, data_path=path) for path in ("~/big set", "~/nope"))
    linked, missing = map(portal.wait_until_done, (linked, missing))
    assert (linked.state, portal.log(linked)) == ("succeeded", "42\n")
    assert (missing.state, missing.scheduler_id) == ("failed", None)
    assert "nope does not exist" in missing.summary + json.dumps(missing.diagnosis)


def test_code_that_is_already_on_the_cluster_runs_in_place(portal, home):
    (home / "thesis").mkdir()
    (home / "thesis/run.py").write_text("import part\nprint(part.N, open('n.txt').read())")
    (home / "thesis/part.py").write_text("N = 1")
    (home / "thesis/n.txt").write_text("2")
    script = portal.post("/scripts", data={"cluster_path": "~/thesis/run.py"}).json()
    job = portal.run(script["id"])
    assert (job.state, portal.log(job)) == ("succeeded", "1 2\n")


def test_an_oversized_upload_is_refused_before_it_is_sent(portal):
    connection = http.client.HTTPConnection("127.0.0.1", portal.port, timeout=60)
    headers = {"Authorization": f"Bearer {portal.token}", "Content-Length": str(2**31)}
    connection.request("POST", "/api/v1/scripts", headers=headers)
    with connection.getresponse() as reply:
        assert (reply.status, json.load(reply)["errors"][0]["message"][:24]) == (
            422,
            "An upload can be 100 MB,",
        )
    connection.close()
