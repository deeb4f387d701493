"""This computer as the cast's cluster, for tests of files that need no sshd and no worker."""

import os

import pytest

from jobs.files import path_checks, serving
from jobs.results import fetching, pipe
from jobs.runtime import dispatch, workers
from jobs.transport import Connection
from jobs.transport.local import LocalLink
from portal.pages.files import folders

SERVERS = {"fetch_results": fetching.begin, "serve_files": serving.begin}


def play_the_worker(monkeypatch, connection):
    def send(task, *arguments, **options):
        if task in SERVERS:
            SERVERS[task](*arguments)

    pipe.close_idle()
    monkeypatch.setattr(fetching, "_connect", lambda account_id: connection)
    monkeypatch.setattr(dispatch, "send", send)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The home folder of every account. The real programs run there, through real pipes."""
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setattr(path_checks, "PATIENCE_SECONDS", 60)
    play_the_worker(monkeypatch, Connection(LocalLink()))
    forget_paths()
    with workers.holding_a_slot():
        yield folder
    pipe.close_idle()
    forget_paths()


def forget_paths():
    """Every test's accounts have the same ids, but another home folder."""
    path_checks._answers.clear()
    folders._places.clear()


def confine(monkeypatch, folder):
    """For tests that make paths up. Whatever is named, only what is in `folder` can be touched."""

    def inside(path):
        return f"{folder}{os.path.normpath('/' + path.removeprefix(str(folder)).lstrip('/~'))}"

    def complete(connection, request):
        return request | {key: inside(request[key]) for key in ("path", "to") if key in request}

    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setattr(serving, "_with_variables", complete)
