import pytest
from django.contrib.sessions.models import Session

from jobs import notices, submission
from jobs.models import Notice
from jobs.notices.mail import send_due
from tests.harness.machine import free_port


@pytest.fixture
def mail(settings, mailoutbox):
    settings.MUSTER_MAIL_URL = "memorymail://"
    return mailoutbox


def test_an_ending_is_told_in_the_page_and_by_mail_once(life, cast, mail):
    job = life.spend(name="two\nlines")
    assert not mail
    send_due()
    send_due()
    [message] = mail
    assert (message.to, message.subject) == (["bob@example.edu"], "[Muster] two lines: succeeded")
    assert f"/jobs/{job.pk}" in message.body
    bob = cast.browser(cast.bob)
    assert "unread" in bob.get("/labs/vision/").text
    assert "Succeeded in 1 h" in bob.get("/notices/").text
    assert "unread" not in bob.get("/labs/vision/").text


def test_nobody_is_told_of_their_own_cancel_or_of_the_same_thing_twice(life, cast):
    job = life.submit()
    for _ in range(2):
        notices.needs_attention(job, "The scheduler holds it.", admins_too=True)
    submission.cancel(job, cast.bob)
    assert sorted(Notice.objects.values_list("user__username", flat=True)) == ["alice", "bob"]


def test_each_person_chooses_how_to_hear_of_each_topic(life, cast, mail):
    choices = {"in_page": ["attention"], "by_mail": ["job_ended"]}
    cast.browser(cast.bob).post("/notices/choices", choices)
    notices.needs_attention(life.spend(), "Look at it.")
    send_due()
    assert [notice.topic for notice in notices.shown_to(cast.bob)] == ["attention"]
    assert [message.subject for message in mail] == ["[Muster] train.py: succeeded"]


def test_a_budget_at_eighty_percent_is_told_once_a_period(life, cast, clock):
    life.limit(gpu_hours=20)
    life.limit(member="bob", gpu_hours=10)

    def told():
        return sorted(n.user.username for n in Notice.objects.filter(topic="budget"))

    life.spend(hours=7.9)
    assert told() == []
    life.spend(hours=0.1)
    life.spend(hours=1)
    assert told() == ["bob"]
    life.spend(cast.carol, hours=7)
    assert told() == ["alice", "bob", "bob", "carol"]
    clock.advance(days=30)
    life.spend(hours=9)
    assert told().count("bob") == 3


def test_mail_that_fails_holds_nothing_up_and_is_tried_again(life, cast, clock, mail, settings):
    working = settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    job = life.spend()
    send_due()
    assert (job.state, cast.bob.notices.get().mail_tries) == ("succeeded", 1)
    settings.EMAIL_BACKEND = working
    send_due()
    assert not mail
    clock.advance(minutes=1)
    send_due()
    assert len(mail) == 1


def test_without_a_mail_server_no_mail_is_kept_for_later(life):
    life.spend()
    assert Notice.objects.get().mail_due is None


def test_the_bell_counts_without_reading_a_notice_or_prolonging_a_session(life, cast):
    bob = cast.browser(cast.bob)
    expiry = Session.objects.get().expire_date
    assert bob.get("/notices/bell").text.strip() == ""
    life.spend()
    for _ in range(2):
        answer = bob.get("/notices/bell")
        assert '<span class="count">1<' in answer.text
    assert (Session.objects.get().expire_date, list(answer.cookies)) == (expiry, [])
    assert "no-store" in answer["Cache-Control"]
