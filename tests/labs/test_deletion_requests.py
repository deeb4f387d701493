"""A lab's admin deletes many run folders at once. The cluster is this computer."""

from pathlib import Path

import pytest

from jobs import submission, transport
from jobs.models import Account, Attempt, Cluster, Job, Script
from jobs.upkeep import retention

pytestmark = pytest.mark.slow
PAGE = "/labs/vision/settings/folders"


@pytest.fixture
def ran(life, cast, settings, tmp_path):
    settings.MUSTER_ALLOW_LOCAL = True
    Cluster.objects.update(is_local=True, scheduler_key="direct")
    Script.objects.update(owner=None)

    def run(owner=None, ends=True):
        job = life.spend(owner) if ends else life.start(life.submit(owner))
        (folder := tmp_path / job.token).mkdir()
        (folder / "model.keras").touch()
        Job.objects.filter(pk=job.pk).update(run_folder=str(folder))
        return life.fresh(job)

    yield run
    for account in Account.objects.all():
        transport.disconnect(account.pk)


def remaining(*jobs):
    for account_id in {job.account_id for job in jobs}:
        retention.delete_run_folders(account_id)
    return [Path(job.run_folder).exists() for job in jobs]


def test_only_the_folders_that_were_listed_go(ran, cast, clock):
    old, carols, others = ran(), ran(cast.carol), ran(cast.dave)
    clock.advance(days=29, hours=12)
    admin = cast.browser(cast.alice)
    assert "Delete " not in admin.get(PAGE, {"days": 30}).text
    clock.advance(days=1)
    recent, running = ran(), ran(ends=False)

    listing = {"days": 30, "member": "bob", "as_of": clock.now.isoformat()}
    assert "Delete 1 run folder<" in admin.get(PAGE, listing).text
    clock.advance(days=40)
    assert cast.browser(cast.bob).post(f"{PAGE}/clear", listing).status_code == 403
    cast.browser(cast.alice).post(f"{PAGE}/clear", listing)

    assert remaining(old, carols, others, recent, running) == [False, True, True, True, True]
    assert cast.bob.notices.filter(title="alice is deleting 1 run folder of yours").exists()
    assert old.events.last().by == cast.alice
    assert "1 of bob" in cast.vision.audit.first().text


def test_a_resume_or_a_change_of_mind_saves_a_folder(ran, life, cast, clock):
    resumed, spared = ran(), ran(cast.carol)
    clock.advance(seconds=1)
    admin = cast.browser(cast.alice)
    admin.post(f"{PAGE}/clear", {"days": 0})

    life.end(life.start(submission.resume(resumed, cast.bob)))
    assert remaining(resumed) == [True]
    assert "1 run folder is still to be deleted" in admin.get(PAGE).text
    admin.post(f"{PAGE}/keep")
    assert remaining(spared) == [True]


def test_a_cluster_that_is_away_is_named_and_tried_again(ran, cast, clock, settings):
    job = ran()
    clock.advance(seconds=1)
    cast.browser(cast.alice).post(f"{PAGE}/clear", {"days": 0})
    settings.MUSTER_ALLOW_LOCAL = False
    assert remaining(job) == [True]
    assert "bob: Only `muster demo`" in cast.browser(cast.alice).get(PAGE).text

    settings.MUSTER_ALLOW_LOCAL = True
    clock.advance(minutes=10)
    assert remaining(job) == [False]


@pytest.mark.parametrize(("choice", "is_kept"), [("keep", True), ("cancel", False)])
def test_a_leavers_folders_go_except_those_of_jobs_left_to_run(ran, life, cast, choice, is_kept):
    ended, running, carols = ran(), ran(ends=False), ran(cast.carol)
    path = f"/api/v1/labs/vision/members/bob?jobs={choice}&delete_files=true"
    assert cast.api(cast.alice).delete(path).status_code == 204
    assert remaining(ended, running, carols) == [False, True, True]

    life.end(running)
    Attempt.objects.update(logs_complete=True)
    assert remaining(running) == [is_kept]
