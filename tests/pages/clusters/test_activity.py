"""What an admin can tell the computing centre."""

from datetime import timedelta

from django.utils import timezone

from jobs.clusters import editing
from jobs.labs import members
from jobs.lifecycle import reconciler
from jobs.models import Account
from jobs.runtime import dispatch

PAGE = "/clusters/falcon/activity"


def test_it_shows_the_commands_and_the_rate_and_only_ones_own_members(life, cast):
    life.start(life.submit())
    page = cast.browser(cast.alice).get(PAGE).text

    # One account every 30 s, and three every 120 s.
    assert "<strong>3.5</strong> polls a minute, over 4 connections" in " ".join(page.split())
    assert "--user=LOGIN" in page
    assert ("carol" in page, "dave" in page, "Revoke" in page) == (True, False, False)
    assert "dave" in cast.browser(cast.root).get(PAGE).text
    assert cast.browser(cast.bob).get(PAGE).status_code == 403


def test_the_audit_log_finds_a_job_by_its_name_in_the_scheduler(life, cast):
    job = life.start(life.submit())
    cast.api(cast.alice).post(f"/api/v1/jobs/{job.pk}/cancel?reason=Idle")
    for name in (job.token, f"{job.token}r2"):
        found = cast.api(cast.alice).get("/api/v1/labs/vision/audit", {"q": name}).json()
        assert [entry["job"] for entry in found["items"]] == [job.pk]


def test_a_shorter_interval_does_not_wait_for_the_long_one_to_run_out(life, cast):
    Account.objects.update(poll_due=timezone.now() + timedelta(hours=4))
    editing.revise(cast.falcon, {"poll_seconds": 10.0}, cast.root)
    assert cast.falcon.account_of(cast.bob).poll_due == timezone.now() + timedelta(seconds=10)


def test_a_leavers_account_is_polled_only_until_their_last_job_ends(life, cast, monkeypatch):
    def polled():
        sent = []
        monkeypatch.setattr(dispatch, "send", lambda *what, **_: sent.append(what))
        reconciler.reconcile()
        return ("poll", job.account_id) in sent

    job = life.start(life.submit())
    Account.objects.update(poll_due=timezone.now())
    members.remove(members.membership_of(cast.vision, "bob"), "keep", cast.alice)
    assert polled()
    life.end(job)
    assert not polled()
    members.add(cast.vision, "bob", cast.root)
    assert polled()
