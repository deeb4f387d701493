"""A person who submits one job, watches its stream to the end, and may cancel it."""

import threading
import time
import uuid

import requests

from tests.harness.api import FINAL, Job
from tests.harness.machine import wait_for

PATIENCE = 900


class Run:
    def __init__(self, person, script, random):
        self.person, self.job, self.heard = person, None, ""
        self.exit_code = random.choice([0, 0, 0, 3])
        self.cancel_after = random.uniform(0, 15) if random.random() < 0.1 else None
        nodes = random.choice([1, 1, 1, 2])
        self.spec = person.spec(
            script,
            mode="single" if nodes == 1 else "multi-worker",
            nodes=nodes,
            gpus_per_node=1,
            args=[str(random.randint(5, 100)), str(self.exit_code)],
        )

    def play(self):
        self.job = Job(**self._insist("/jobs", self.spec, {"Idempotency-Key": str(uuid.uuid4())}))
        if self.cancel_after is not None:
            threading.Timer(
                self.cancel_after, self._insist, [f"/jobs/{self.job.id}/cancel"]
            ).start()
        self._watch()

    def _insist(self, path, body=None, headers=()):
        def answered():
            try:
                reply = self.person.post(path, json=body, headers=headers)
            except requests.RequestException:
                return None
            assert reply.ok or reply.status_code >= 500, reply.text
            return reply.ok and reply.json()

        return wait_for(answered, PATIENCE, f"an answer from {path}")

    def _watch(self):
        last_id, state, deadline = None, None, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            try:
                for name, data, event_id in self.person.events(self.job, last_id):
                    last_id = event_id or last_id
                    if name == "state":
                        state = data["state"]
                    elif name == "log" and data["task"] == "worker-0":
                        self.heard += data["text"]
                if state in FINAL:
                    return
            except requests.RequestException:
                time.sleep(0.5)
        raise AssertionError(f"job {self.job.id} is still {state}")
