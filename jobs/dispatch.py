"""Asking a worker to do something. A message is a hint: the sweep finds whatever is due."""

import logging

from celery import current_app
from django.db import transaction
from kombu.exceptions import KombuError
from redis import RedisError

from jobs import workers
from jobs.models import Account

logger = logging.getLogger(__name__)


def send(
    task: str, *arguments: int | str, account: Account | None = None, expires: float = 60
) -> None:
    """After the commit, run `jobs.tasks.TASK`, where `account`'s connection is if one is given."""
    transaction.on_commit(lambda: _send(task, arguments, account, expires))


def _send(
    task: str, arguments: tuple[int | str, ...], account: Account | None, expires: float
) -> None:
    queue = workers.ANY_WORKER
    if account:
        if not (seat := workers.seat_for(account, workers.alive())):
            return
        queue = seat.queue
    try:
        current_app.send_task(
            f"jobs.tasks.{task}", arguments, queue=queue, expires=expires, retry=False
        )
    except (KombuError, RedisError, OSError) as error:
        logger.warning("The broker did not take %s: %s", task, error)
