"""Metrics are read from the log copies in a thread of their own, where they delay no log."""

import logging
import threading
import time

from jobs import metrics
from jobs.models import Attempt
from jobs.runtime import database
from jobs.runtime.background import keep_running

WATCHED_SECONDS, UNWATCHED_SECONDS = 1, 15
# With more to read than this share of a core allows, curves lag and logs do not.
MOST_OF_A_CORE = 0.1
MOST_AT_ONCE = 20

logger = logging.getLogger(__name__)
# When each attempt with unread news is to be read, by its id.
_due: dict[int, float] = {}
_turns = [threading.Lock() for _ in range(16)]


def request(attempt_id: int, soon: bool) -> None:
    keep_running(_run, "metrics")
    when = time.monotonic() + (WATCHED_SECONDS if soon else UNWATCHED_SECONDS)
    _due[attempt_id] = min(_due.get(attempt_id, when), when)


def ingest_now(attempt: Attempt) -> None:
    with _turns[attempt.pk % len(_turns)]:
        try:
            if not metrics.ingest(attempt):
                request(attempt.pk, soon=True)
        except Exception:  # No log may keep its job from being followed.
            logger.exception("The metrics of %s could not be read", attempt)


def _run() -> None:
    while True:
        began = time.thread_time()
        try:
            _ingest_due()
        except Exception as error:
            logger.warning("Metrics are held up: %s", error)
        finally:
            database.release()
        time.sleep(max(0.2, (time.thread_time() - began) * (1 / MOST_OF_A_CORE - 1)))


def _ingest_due() -> None:
    now = time.monotonic()
    due = sorted((when, pk) for pk, when in _due.copy().items() if when <= now)
    # Even a query that can match nothing is costly to build, five times a second.
    if not (ids := [pk for _, pk in due[:MOST_AT_ONCE]]):
        return
    for pk in ids:
        del _due[pk]
    for attempt in Attempt.objects.select_related("job").filter(pk__in=ids):
        ingest_now(attempt)
