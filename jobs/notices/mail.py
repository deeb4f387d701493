"""Sending notices by mail, from a Celery task of its own, so that no job ever waits for it."""

import logging
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.urls import reverse
from django.utils import timezone

from jobs import notices
from jobs.models import Notice
from jobs.notices import sweep_endings
from jobs.runtime import locks

BATCH = 50
# The waits between tries. After the last, the notice stays in the page only.
RETRIES = [timedelta(minutes=minutes) for minutes in (1, 5, 30, 120, 720)]

logger = logging.getLogger(__name__)


def send_due() -> None:
    sweep_endings.catch_up()
    due = Notice.objects.filter(mail_due__lte=timezone.now()).select_related("user", "lab")
    # One sender at a time: a mail server that hangs then holds one thread, not all of them.
    with locks.held("mail") as mine:
        for notice in due.order_by("mail_due")[:BATCH] if mine else ():
            if _claim(notice) and _deliver(notice):
                Notice.objects.filter(pk=notice.pk).update(mail_due=None)


def _claim(notice: Notice) -> bool:
    """Book the next try first, so that a sender that is killed loses nothing."""
    tries = notice.mail_tries
    retry = timezone.now() + RETRIES[tries] if tries < len(RETRIES) else None
    unclaimed = Notice.objects.filter(pk=notice.pk, mail_tries=tries)
    return bool(unclaimed.update(mail_due=retry, mail_tries=tries + 1))


def _deliver(notice: Notice) -> bool:
    user = notice.user
    if not (user.email and user.is_active and notices.about_labs_of(user).contains(notice)):
        return True
    try:
        _message(notice).send()
    except (OSError, ValueError) as error:
        logger.warning("Mail to %s was not sent: %s", user, error)
        return False
    return True


def _message(notice: Notice) -> EmailMessage:
    body = (
        f"{notice.text}\n\n{settings.MUSTER_URL}{notice.get_absolute_url()}\n\n"
        f"Choose what Muster mails you: {settings.MUSTER_URL}{reverse('notices')}\n"
    )
    subject = " ".join(f"[Muster] {notice.title}".split())
    headers = {"Auto-Submitted": "auto-generated"}
    return EmailMessage(subject, body, to=[notice.user.email], headers=headers)
