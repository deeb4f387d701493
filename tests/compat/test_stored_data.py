"""What a release stored opens whole in today's code. record_release.py made the fixtures."""

import json
import lzma
import subprocess
from contextlib import contextmanager

import pytest

from tests.compat.answers import Browser, answer, losses, rows
from tests.compat.released import every_release, unpack
from tests.harness.api import Job
from tests.harness.machine import require
from tests.harness.portal import Portal
from tests.harness.services import POSTGRES_BIN

pytestmark = [pytest.mark.slow, every_release]

# The login differs without root. The due times matter only to a clock behind the recording's.
READY_TO_SUBMIT = """
from django.utils.timezone import now
Account.objects.filter(user__username="alice").update(login={login!r})
Account.objects.filter(poll_due__gt=now()).update(poll_due=now())
Attempt.objects.filter(submit_due__gt=now()).update(submit_due=now())
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.param


@pytest.fixture
def today(request, database):
    """Today's portal, not yet started, with an empty database and no data folder."""
    require("redis-server")
    url = request.getfixturevalue("postgres").new_database() if database == "postgresql" else None
    with Portal(redis=True, database_url=url) as portal:
        yield portal
        print(portal.output)


def test_a_released_portal_is_upgraded_in_place(release, database, today, slurm):
    stored = release / database
    unpack(stored / "data.tar.xz", today.data)
    if database == "postgresql":
        load_dump(stored / "database.sql.xz", today.env["DATABASE_URL"])

    assert_whole_and_working(today, slurm, stored)


def test_a_released_backup_of_the_other_database_is_restored(release, database, today, slurm):
    stored = release / ("postgresql" if database == "sqlite" else "sqlite")
    today.muster("restore", stored / "backup.tar.gz")

    assert_whole_and_working(today, slurm, stored)


def load_dump(dump, url):
    require(psql := f"{POSTGRES_BIN}/psql")
    command = [psql, "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
    done = subprocess.run(command, input=lzma.decompress(dump.read_bytes()), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def assert_whole_and_working(portal, slurm, stored):
    recorded = json.loads((stored / "recorded.json").read_text())
    portal.token = recorded["token"]
    # No worker yet, since the stored address of the cluster may be anything's by now.
    portal.start("web")
    with Browser(portal.url) as browser:
        browser.sign_in("alice", recorded["password"])
        assert_same_answers(portal, browser, recorded["answers"])
        assert browser.phrases_missing(recorded["pages"]) == []
        assert list(losses(recorded["rows"], rows(portal, recorded["rows"]))) == []
        assert portal.muster("key", "bob", "falcon").stdout.strip() == recorded["keys"]["bob"]

        portal.kill()
        with moved_to(slurm, portal, recorded["keys"]["alice"]):
            portal.start("serve")
            assert_jobs_run(portal, recorded)
        assert_same_answers(portal, browser, about_ended_jobs(recorded))
    assert "Traceback" not in portal.output


def assert_same_answers(portal, browser, answers):
    assert list(losses(answers, {path: answer(portal, browser, path) for path in answers})) == []


def about_ended_jobs(recorded):
    ended = [number for name, number in recorded["jobs"].items() if name != "held"]
    routes = tuple(f"/api/v1/jobs/{number}/" for number in ended)
    return {path: then for path, then in recorded["answers"].items() if path.startswith(routes)}


@contextmanager
def moved_to(slurm, portal, key_line):
    """The test cluster takes the stored one's place, and accepts only for now the published key."""
    portal.apply(clusters={"falcon": slurm.site})
    portal.shell(READY_TO_SUBMIT.format(login=slurm.logins[0]))
    authorized = slurm.home() / ".ssh/authorized_keys"
    before = authorized.read_text()
    slurm.authorize(key_line)
    try:
        yield
    finally:
        authorized.write_text(before)


def assert_jobs_run(portal, recorded):
    """The held job runs the first version of its script, and a new job runs the second."""
    held = portal.job(Job(id=recorded["jobs"]["held"]))
    portal.post(f"/jobs/{held.id}/release").raise_for_status()
    portal.defaults = {"cluster": "falcon", "environment": "plain"}
    new = portal.submit(held.spec["script"], gpus_per_node=1)
    assert new.id == max(recorded["jobs"].values()) + 1

    for job, last_line in ((held, "step 8/8 loss=0.2250"), (new, "step 8/8 loss=0.3500")):
        job = portal.wait_until_settled(job, seconds=120)
        assert job.state == "succeeded", portal.account_of(job)
        portal.wait_for_log(job, last_line, seconds=60)

    ledger = portal.get("/labs/vision/ledger").json()["items"]
    earlier = recorded["answers"]["/api/v1/labs/vision/ledger"]["items"]
    assert list(losses(earlier, ledger[-len(earlier) :])) == []
    assert {line["job"] for line in ledger[: -len(earlier)]} == {held.id, new.id}
