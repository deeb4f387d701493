"""What keeps a thousand jobs from costing a thousand times one."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.lifecycle import reconciler
from jobs.lifecycle.run_folder_sync import RunFolderSync
from jobs.metrics import ingestion_thread, tensorboard
from jobs.models import Account, Cluster, Condition, Job, User
from jobs.runtime import dispatch


@pytest.fixture
def sent(monkeypatch):
    messages = []
    monkeypatch.setattr(dispatch, "send", lambda *what, **_: messages.append(what))
    return messages


@pytest.fixture
def sixty_accounts(cast):
    """The longest overdue first."""
    Account.objects.update(poll_due=timezone.now() + timedelta(days=1))
    accounts = []
    for number in range(60):
        user = User.objects.create(username=f"member{number}")
        cast.vision.memberships.create(user=user)
        due = timezone.now() - timedelta(seconds=100 - number)
        fields = {"login": user.username, "condition": Condition.FINE, "poll_due": due}
        accounts.append(cast.falcon.accounts.create(user=user, **fields).pk)
    return accounts


@pytest.mark.parametrize(("poll_seconds", "at_once"), [(300, 3), (30, 5), (10, 13)])
def test_polls_that_are_due_together_are_spread(sixty_accounts, sent, poll_seconds, at_once):
    Cluster.objects.update(poll_seconds=poll_seconds)
    reconciler.reconcile()
    assert [pk for task, pk in sent if task == "poll"] == sixty_accounts[:at_once]


def test_reads_of_event_files_that_are_due_together_are_spread(cast, sixty_accounts, sent):
    for age, account in enumerate(sixty_accounts[:6] * 2):
        due = timezone.now() - timedelta(seconds=age)
        Job.objects.filter(pk=cast.job().pk).update(account=account, metrics_due_at=due)
    sent.clear()
    tensorboard.send_due()
    assert sent == [("fetch_metrics", pk) for pk in sixty_accounts[5:1:-1]]


def beat(play):
    sync = RunFolderSync(play.job.attempt)
    sync.add_record("heartbeat-0", json.dumps({"time": play.began.timestamp()}).encode())
    sync.conclude(None, missing=False)
    return sync


@pytest.fixture
def running(scene, monkeypatch):
    monkeypatch.setattr(ingestion_thread, "request", lambda *_, **__: None)
    return [scene(gpus_per_node=0).start() for _ in range(3)]


def test_an_accounts_heartbeats_share_one_query(running, django_assert_num_queries):
    syncs = [beat(play) for play in running]
    with django_assert_num_queries(1):
        RunFolderSync.store_heartbeats(syncs)
        RunFolderSync.store_heartbeats(syncs)
    assert [set(play.job.attempt.records) for play in running] == [{"started", "heartbeat-0"}] * 3


def test_a_late_heartbeat_does_not_undo_an_ending(running):
    syncs = [beat(play) for play in running]
    running[0].record("verdict", outcome="succeeded")
    RunFolderSync.store_heartbeats(syncs)
    assert [len(play.job.attempt.heartbeats) for play in running] == [1, 1, 1]
    assert running[0].job.attempt.verdict["outcome"] == running[0].job.state == "succeeded"
