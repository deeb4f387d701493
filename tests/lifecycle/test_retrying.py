from types import SimpleNamespace

import pytest

from jobs import submission, tasks
from jobs.lifecycle import reconciler, retrying
from jobs.runtime import dispatch
from jobs.runtime.celery_tasks import CeleryTask
from jobs.schedulers.base import Phase, Reply
from jobs.transport import Unreachable


@pytest.fixture
def login_node(monkeypatch):
    def run(command):
        if node.is_down:
            raise Unreachable("No route.")
        node.commands.append(command)
        return node.reply

    node = SimpleNamespace(commands=[], reply=Reply(0), is_down=False, run=run)
    monkeypatch.setattr(retrying, "connect", lambda account: node)
    return node


@pytest.fixture
def stuck(scene):
    held = scene()
    held.poll(Phase.STUCK, reason="JobHeldUser")
    return held


@pytest.fixture
def reconcile(monkeypatch):
    """Run the reconciler, and the retries that it sends. Every other message is lost."""

    def send(task, *arguments, **_):
        if task == CeleryTask.RETRY:
            tasks.retry(*arguments)

    def run():
        with monkeypatch.context() as patch:
            patch.setattr(dispatch, "send", send)
            reconciler.reconcile()

    return run


def test_the_reconciler_finds_a_retry_and_tells_the_scheduler_once(stuck, login_node, reconcile):
    reconcile()
    assert login_node.commands == []
    submission.retry(stuck.job, stuck.cast.bob)
    reconcile()
    stuck.clock.tick(60)
    reconcile()
    assert login_node.commands == ["scontrol release 4711"]


def test_the_job_says_that_a_retry_is_pending_until_it_has_been_sent(stuck, login_node, reconcile):
    submission.retry(stuck.job, stuck.cast.bob)
    assert stuck.job.summary.startswith("Retrying: falcon will be asked to release it")
    reconcile()
    assert stuck.job.summary.startswith("Needs attention")


def test_a_retry_that_got_no_answer_is_sent_again_a_poll_later(stuck, login_node, reconcile):
    submission.retry(stuck.job, stuck.cast.bob)
    login_node.is_down = True
    reconcile()
    login_node.is_down = False
    reconcile()
    assert login_node.commands == []
    stuck.clock.tick(30)
    reconcile()
    assert login_node.commands == ["scontrol release 4711"]


def test_a_retry_that_was_not_needed_does_not_lift_a_later_hold(stuck, login_node, reconcile):
    submission.retry(stuck.job, stuck.cast.bob)
    stuck.poll(Phase.QUEUED)
    reconcile()
    stuck.poll(Phase.STUCK, reason="JobHeldUser")
    stuck.clock.tick(60)
    reconcile()
    assert login_node.commands == []


def test_a_job_cancelled_after_a_retry_is_not_released(stuck, login_node, reconcile):
    submission.retry(stuck.job, stuck.cast.bob)
    stuck.cancel()
    reconcile()
    assert login_node.commands == []


def test_the_schedulers_refusal_of_a_retry_is_in_the_history(stuck, login_node, reconcile):
    login_node.reply = Reply(1, stderr="Access/permission denied\n")
    submission.retry(stuck.job, stuck.cast.bob)
    reconcile()
    assert stuck.job.events.last().message == "The scheduler said: Access/permission denied"
    assert stuck.job.attempt.retry_due is None


def test_a_retry_that_an_earlier_release_left_in_the_broker_is_carried_out(stuck, login_node):
    tasks.release(stuck.job.attempt.pk)
    assert login_node.commands == ["scontrol release 4711"]
