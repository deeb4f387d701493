"""Asking a worker to do something. A message is a hint: the reconciler finds what is due."""

import logging

from celery import current_app
from django.db import transaction
from kombu.exceptions import KombuError
from redis import RedisError

from jobs.models import Account
from jobs.runtime import workers
from jobs.runtime.celery_tasks import CeleryTask, full_name

logger = logging.getLogger(__name__)


def send(
    task: CeleryTask, *arguments: int | str, account: Account | None = None, expires: float = 60
) -> None:
    """After the commit, run the task, where `account`'s connection is if one is given."""
    transaction.on_commit(lambda: _send(task, arguments, account, expires))


def _send(
    task: CeleryTask, arguments: tuple[int | str, ...], account: Account | None, expires: float
) -> None:
    queue = workers.ANY_WORKER
    if account:
        if not (slot := workers.slot_for(account, workers.alive())):
            return
        queue = slot.queue
    try:
        current_app.send_task(full_name(task), arguments, queue=queue, expires=expires, retry=False)
    except (KombuError, RedisError, OSError) as error:
        logger.warning("The broker did not take %s: %s", task, error)
