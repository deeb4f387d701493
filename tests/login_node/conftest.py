import os
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from django.db import connection

from jobs import transport
from jobs.clusters import operations
from jobs.models import Cluster
from tests.harness.machine import OLD_PYTHON, require
from tests.login_node.servers import Repository, web_server


class Node:
    """This computer as bob's login node, with Python 3.6. The test plays the worker."""

    def __init__(self, cast, home):
        self.cast, self.home, self.api = cast, home, cast.api(cast.bob)
        self.variables = {"PATH": os.defpath, "TMPDIR": str(home / "tmp")}
        (home / "tmp").mkdir(parents=True)

    def log_in(self):
        link = transport.connect(self.cast.falcon.account_of(self.cast.bob), asked=True)
        link.python = OLD_PYTHON
        link.login_variables = lambda *_: self.variables

    def ask(self, kind, **order):
        return self.api.post(f"/api/v1/clusters/falcon/{kind}", order, "application/json")

    def show(self, number):
        return self.api.get(f"/api/v1/operations/{number}").json()

    def do(self, kind, **order):
        response = self.ask(kind, **order)
        assert response.status_code == 202, response.text
        operations.perform(response.json()["id"])
        return self.show(response.json()["id"])

    @contextmanager
    def stopping(self, kind, **order):
        """It runs during the block, and is then stopped."""
        number = self.ask(kind, **order).json()["id"]
        worker = threading.Thread(target=_perform, args=[number])
        worker.start()
        try:
            yield number
        finally:
            self.api.post(f"/api/v1/operations/{number}/stop")
            worker.join()

    def tree(self, folder="data"):
        """Hidden files too."""
        top = self.home / folder
        files = (path for path in top.rglob("*") if path.is_file())
        return {str(path.relative_to(top)): path.read_bytes() for path in files}

    def use_only(self, *programs):
        (self.home / "bin").mkdir()
        for name in programs:
            (self.home / "bin" / name).symlink_to(Path("/usr/bin", name))
        self.variables["PATH"] = str(self.home / "bin")


def _perform(number):
    try:
        operations.perform(number)
    finally:
        connection.close()


@pytest.fixture
def node(cast, tmp_path, monkeypatch, settings):
    require(OLD_PYTHON, "curl", "git")
    settings.MUSTER_ALLOW_LOCAL = True
    node = Node(cast, tmp_path / "home")
    monkeypatch.setenv("HOME", str(node.home))
    Cluster.objects.update(is_local=True, scheduler_key="direct")
    cast.falcon.refresh_from_db()
    node.log_in()
    yield node
    transport.disconnect(cast.falcon.account_of(cast.bob).pk)


@pytest.fixture
def web():
    with web_server() as web:
        yield web


@pytest.fixture
def repository(tmp_path):
    require("git")
    return Repository(tmp_path / "project")
