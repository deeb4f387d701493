from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from jobs import transport
from jobs.models import Cluster, Job
from jobs.results import folder, portal_copies
from jobs.results.contents import text_contents
from jobs.upkeep import old_logs, retention


@pytest.fixture
def job_that_ended(cast, settings, tmp_path):
    settings.MUSTER_ALLOW_LOCAL = True
    Cluster.objects.update(is_local=True, scheduler_key="direct")

    def make(days_ago):
        job = cast.job(state="succeeded")
        place, ended = tmp_path / job.token, timezone.now() - timedelta(days=days_ago)
        (place / "output").mkdir(parents=True)
        job.attempt.logs.log("worker-0").write(0, b"hello")
        Job.objects.filter(pk=job.pk).update(run_folder=str(place), ended=ended, gpu_hours=0)
        return Job.objects.get(pk=job.pk)

    yield make
    transport.disconnect(cast.falcon.account_of(cast.bob).pk)


def what_is_left(job):
    retention.clear_out()
    retention.delete_run_folders(job.account_id)
    return job.attempt.logs.names() == ["worker-0"], Path(job.run_folder).exists()


def test_by_default_everything_is_kept(job_that_ended):
    assert what_is_left(job_that_ended(days_ago=3000)) == (True, True)


def test_logs_and_run_folders_each_go_at_their_own_age(job_that_ended, settings):
    settings.MUSTER_KEEP_RUN_FOLDERS_DAYS, settings.MUSTER_KEEP_LOGS_DAYS = 30, 365
    recent, older, oldest = map(job_that_ended, (29, 31, 366))
    (Path(oldest.run_folder) / "data").symlink_to(recent.run_folder)

    assert what_is_left(oldest) == (False, False)
    assert what_is_left(older) == (True, False)
    assert what_is_left(recent) == (True, True)
    assert "Its run folder was deleted after 30 days." in [e.message for e in older.events.all()]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_deleted_log_is_never_passed_off_as_empty(cast, job_that_ended, monkeypatch, resumed):
    job = job_that_ended(days_ago=1)
    job.attempts.update(started=job.ended, ended=job.ended, logs_complete=True, is_open=False)
    url, bob = f"/api/v1/jobs/{job.pk}/logs/worker-0", cast.api(cast.bob)
    assert "data-deleted" not in cast.browser(cast.bob).get(job.get_absolute_url()).text
    assert old_logs.delete_own(cast.bob, days=0) == 1
    Job.objects.update(logs_deleted=not resumed)
    assert 'data-deleted="here"' in cast.browser(cast.bob).get(job.get_absolute_url()).text

    with monkeypatch.context() as patch:
        patch.setattr(folder, "get", lambda job, user, path, wanted: text_contents(path))
        original = portal_copies.log(job.attempts.get(), "worker-0", None).read()
    assert original == b"attempts/1/logs/worker-0.log"
    assert b"has deleted its copy" in portal_copies.kept_log(job.attempts.get(), "worker-0").read()

    Job.objects.update(files_deleted=True)
    reply = bob.get(url)
    assert reply.status_code == 404
    assert "has deleted its copy of this log, and cannot get the original" in reply.text
