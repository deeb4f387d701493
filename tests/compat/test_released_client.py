"""People upgrade their laptops later than the portal, so a release's client talks to today's."""

import json
import subprocess
from textwrap import dedent

import pytest

from jobs.logs.bookmarks import BOOKMARK
from tests.compat.released import every_release, unpack
from tests.harness.api import Job
from tests.harness.machine import wait_for
from tests.harness.portal import MUSTER

pytestmark = [pytest.mark.slow, every_release]

PRINTS_TWICE = """
    import os, time
    from pathlib import Path
    output = Path(os.environ['MUSTER_OUTPUT_DIR'])
    print('before ' + 'x' * 100, flush=True)
    while not (output / 'go').exists():
        time.sleep(0.2)
    print('after', flush=True)
    (output / 'result.txt').write_text('42')
"""
WORKERS = [f"worker-{number}" for number in range(24)]
SHAPE = ["--mode", "multi-worker", "--nodes", "3", "--workers-per-node", "8"]
SIZE = ["--cpus", "1", "--memory", "1G"]


@pytest.fixture
def client(release, portal, tmp_path):
    code = unpack(release / "code.tar.xz", tmp_path / "release")
    env = portal.env | {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"}
    started = []

    def start(*arguments, stdout=subprocess.PIPE):
        command, own = [*MUSTER, *map(str, arguments)], env | {"MUSTER_TOKEN": portal.token}
        started.append(subprocess.Popen(command, env=own, cwd=tmp_path, stdout=stdout, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_a_released_client_submits_follows_and_downloads_a_wide_job(portal, client, tmp_path):
    (tmp_path / "train.py").write_text(dedent(PRINTS_TWICE))
    where = ["--cluster", "slurm", "--environment", "plain"]
    job = Job(id=int(output_of(client("submit", "train.py", *where, *SHAPE, *SIZE))))
    followed = tmp_path / "followed"
    with followed.open("w") as file:
        follower = client("logs", "--follow", "--json", job.id, stdout=file)
    portal.wait_until(job, "running")
    wait_for(lambda: followed.read_text().count("before") == len(WORKERS), 120, followed.read_text)

    portal.kill("web")
    portal.release(portal.start().job(job))
    assert follower.wait(120) == 0

    pieces = [json.loads(line) for line in followed.read_text().splitlines()]
    for task in WORKERS:
        text = "".join(piece["text"] for piece in pieces if piece["task"] == task)
        assert text == f"before {'x' * 100}\nafter\n"
    assert any(BOOKMARK.search(event_id or "") for _, _, event_id in portal.events(job))
    assert "succeeded" in output_of(client("status", job.id)).lower()
    output_of(client("download", job.id, "output", "--to", "saved"))
    assert [path.read_text() for path in tmp_path.glob("saved/**/result.txt")] == ["42"]


def output_of(process):
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    return output
