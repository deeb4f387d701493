"""A person who copies a file to the cluster and back, again and again, with `muster cp`."""

import time
from contextlib import suppress
from itertools import count

import requests

from tests.harness.machine import wait_for
from tests.soak.runs import PATIENCE

SIZE = 24 * 2**20
PAUSE_SECONDS = 20
# The client waits out an outage that begins after its first request, and no other.
MOST_RUNS = 3


class Transfers:
    def __init__(self, portal, slurm, random):
        self.portal, self.random = portal, random
        self.here, self.there = portal.folder / "transfers", slurm.home() / "transfers"
        self.copies = self.runs = 0

    def repeat_until(self, done):
        self.here.mkdir()
        for number in count():
            if done():
                return
            self._there_and_back(f"set-{number}", self.random.randbytes(SIZE))
            time.sleep(PAUSE_SECONDS)

    def _there_and_back(self, name, content):
        original, sent, back = self.here / name, self.there / name, self.here / f"{name}-back"
        original.write_bytes(content)
        self._copy(original, "falcon:transfers/", sent, content)
        self._copy(f"falcon:transfers/{name}", back, back, content)
        for path in (original, sent, back):
            path.unlink()
        left = [*self.here.iterdir(), *self.there.iterdir()]
        assert not left, f"finished copies left {left}"

    def _is_up(self):
        with suppress(requests.RequestException):
            return self.portal.alice.get("/clusters/falcon/files/places").ok

    def _copy(self, source, target, copy, content):
        for _ in range(MOST_RUNS):
            wait_for(self._is_up, PATIENCE, "the portal")
            self.runs += 1
            done = self.portal.muster("cp", source, target, check=False)
            is_there = copy.exists()
            assert not is_there or copy.read_bytes() == content, f"{copy} differs from its source"
            if not done.returncode:
                assert is_there, f"{copy} is missing, though the client succeeded"
                self.copies += 1
                return
        raise AssertionError(f"{source} could not be copied: {done.stderr}")
