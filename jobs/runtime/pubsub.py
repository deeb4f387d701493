"""Publishing that something changed: within one process, or between processes through Redis.

A hint can be lost, so whoever listens must also look for itself now and then.
"""

import asyncio
import hashlib
import logging
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

import redis
from django.conf import settings
from django.db import transaction

from jobs.models import Job
from jobs.runtime.background import keep_running

Listener = Callable[[str, str], None]
# A topic and a message.
Hint = tuple[str, str]

# Someone's membership, token or sign-in has ended. The message is the user's id.
ACCESS = "access"
# The messages on a job's topic: its rows have changed, its logs have grown, or its metrics have.
CHANGED, LOGGED, PROGRESSED = "changed", "logged", "progressed"
WATCH_LASTS_SECONDS = 30
LEAST_SECONDS_BETWEEN_BATCHES = 0.03

logger = logging.getLogger(__name__)
_listeners: dict[str, set[Listener]] = defaultdict(set)
_watched_at: dict[int, float] = {}
_lock = threading.Lock()
_outbox: "queue.SimpleQueue[Hint]" = queue.SimpleQueue()


def job_topic(job_id: int) -> str:
    return f"job:{job_id}"


def account_topic(account_id: int) -> str:
    """For an account's follower. The message is CHANGED, or the id of a job that is watched."""
    return f"account:{account_id}"


def publish(topic: str, message: str = CHANGED) -> None:
    if settings.REDIS_URL:
        _send({(topic, message)})
    else:
        _deliver(topic, message)


def publish_soon(topic: str, message: str) -> None:
    """For hints that come by the hundred. It never waits, and they share their trips to Redis."""
    if settings.REDIS_URL:
        keep_running(_send_batches, "outbox")
        _outbox.put((topic, message))
    else:
        _deliver(topic, message)


def publish_on_commit(topic: str, message: str = CHANGED) -> None:
    transaction.on_commit(lambda: publish(topic, message))


def can_reach_redis() -> bool:
    try:
        return bool(_redis().ping())
    except redis.RedisError:
        return False


def watch(job: Job) -> None:
    """Have this job followed at the fast pace, for the next WATCH_LASTS_SECONDS."""
    now = time.monotonic()
    if now - _watched_at.get(job.pk, -WATCH_LASTS_SECONDS) > 1:
        if len(_watched_at) > 10_000:
            _watched_at.clear()
        _watched_at[job.pk] = now
        publish_soon(account_topic(job.account_id), str(job.pk))


@contextmanager
def listening(listener: Listener, *topics: str) -> Iterator[None]:
    """Call `listener(topic, message)` from some other thread. It must return at once."""
    with _lock:
        for topic in topics:
            if settings.REDIS_URL:
                _subscribed(topic.partition(":")[0])
            _listeners[topic].add(listener)
    try:
        yield
    finally:
        with _lock:
            for topic in topics:
                _listeners[topic].discard(listener)
                if not _listeners[topic]:
                    del _listeners[topic]


def count_listeners(topic: str) -> int:
    return len(_listeners.get(topic, ()))


class Inbox:
    """A listener for a coroutine: `with listening(inbox := Inbox(), ...)`, then `inbox.wait`."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._arrived = asyncio.Event()
        self._hints: set[Hint] = set()

    def __call__(self, topic: str, message: str) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._add, topic, message)

    async def wait(self, seconds: float) -> set[Hint]:
        """The hints since the last call. Empty if none came in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._arrived.wait()
        self._arrived.clear()
        hints, self._hints = self._hints, set()
        return hints

    def _add(self, topic: str, message: str) -> None:
        self._hints.add((topic, message))
        self._arrived.set()


def _deliver(topic: str, message: str) -> None:
    with _lock:
        listeners = list(_listeners.get(topic, ()))
    for listener in listeners:
        listener(topic, message)


def _send(hints: set[Hint]) -> None:
    try:
        with _redis().pipeline(transaction=False) as batch:
            for topic, message in hints:
                batch.publish(_prefix() + topic, message)
            batch.execute()
    except redis.RedisError as error:
        logger.debug("A pub/sub message was dropped: %s", error)


def _send_batches() -> None:
    while True:
        first = _outbox.get()
        _send({first, *(_outbox.get() for _ in range(_outbox.qsize()))})
        time.sleep(LEAST_SECONDS_BETWEEN_BATCHES)


@cache
def _redis() -> redis.Redis:
    return redis.Redis.from_url(
        settings.REDIS_URL,
        decode_responses=True,
        socket_timeout=2,
        socket_connect_timeout=1,
        socket_keepalive=True,
    )


@cache
def _prefix() -> str:
    # Channels ignore the database number, and two portals may share a Redis.
    return f"muster:{hashlib.sha256(settings.SECRET_KEY.encode()).hexdigest()[:8]}:"


@cache
def _subscribed(kind: str) -> None:
    """By kind of topic, so that a worker is not woken by every line of every watched log."""
    ready = threading.Event()
    threading.Thread(target=_relay, args=[kind, ready], name="pubsub", daemon=True).start()
    ready.wait(1)


def _relay(kind: str, ready: threading.Event) -> None:
    while True:
        with suppress(redis.RedisError), _redis().pubsub() as channels:
            channels.psubscribe(f"{_prefix()}{kind}*")
            while True:
                hint = channels.get_message(timeout=1)
                ready.set()
                if hint and hint["type"] == "pmessage":
                    _deliver(hint["channel"].removeprefix(_prefix()), hint["data"])
        time.sleep(0.5)
