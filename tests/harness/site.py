"""The web side alone, served from a thread. The test plays the worker, with the cast's rows."""

import threading
import time
from contextlib import contextmanager

import pytest
import requests
import uvicorn
from django.utils import timezone

from jobs.logs.timeline import RECORD
from jobs.models import Attempt, Job
from jobs.runtime import pubsub
from portal.accounts.models import ApiToken
from portal.asgi import application
from tests.harness.machine import free_port, wait_for


class AbruptServer(uvicorn.Server):
    async def shutdown(self, sockets=None):
        # As if it were killed. Otherwise uvicorn answers 500 to a request that is under way.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


class Site:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        config = uvicorn.Config(
            application,
            port=self.port,
            lifespan="off",
            log_config=None,
            timeout_graceful_shutdown=0,
        )
        self._server = AbruptServer(config)
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        wait_for(lambda: self._server.started, what="the web server")

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    def api(self, user):
        session = requests.Session()
        session.trust_env = False
        session.headers["Authorization"] = f"Bearer {ApiToken.issue(user, 'test')}"
        return session

    def visit(self, page, cast, user, path):
        session = cast.browser(user).cookies["sessionid"].value
        page.context.add_cookies([{"name": "sessionid", "value": session, "url": self.url}])
        page.goto(self.url + path)


def write_log(job, name, data, at=None):
    """Add to a log of the latest attempt, as the follower would."""
    log, times = job.attempt.logs.log(name), job.attempt.logs.times(name)
    times.write(times.size, RECORD.pack(log.size, at or time.time()))
    log.write(log.size, data.encode() if isinstance(data, str) else data)
    pubsub.publish(pubsub.job_topic(job.pk), pubsub.LOGGED)


def change(row, **fields):
    """Update a job or an attempt, and say so as the lifecycle would."""
    type(row).objects.filter(pk=row.pk).update(**fields)
    row.refresh_from_db()
    pubsub.publish(pubsub.job_topic(row.pk if isinstance(row, Job) else row.job_id))


def end(job, state="succeeded", logs_complete=True, **fields):
    now = timezone.now()
    change(job.attempt, outcome=state, ended=now, logs_complete=logs_complete)
    change(job, state=state, ended=now, **fields)


def begin_again(job):
    now, number = timezone.now(), job.attempt.number + 1
    attempt = Attempt.objects.create(job=job, number=number, token=job.token, started=now)
    change(job, state="running", ended=None, diagnosis=None, current=attempt)


@pytest.fixture
def site(transactional_db, cast):
    site = Site()
    site.start()
    yield site
    site.stop()
