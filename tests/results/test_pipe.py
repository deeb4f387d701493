"""The pipe between the web process and a worker, when one end is missing or misbehaves."""

import os

import pytest

from jobs.files.disk import Disk
from jobs.results import fetching, pipe
from jobs.results.contents import Unavailable
from jobs.runtime import dispatch


@pytest.fixture
def disk(cast, home):
    return Disk.of(cast.bob, cast.falcon)


def test_requests_that_follow_one_another_share_a_program(disk, monkeypatch):
    monkeypatch.setattr(pipe, "IDLE_SECONDS", 3600)
    monkeypatch.setattr(pipe, "REUSE_SECONDS", 3600)
    disk.make_folder("data")
    monkeypatch.setattr(dispatch, "send", None)
    assert disk.listing("").count == 1


def test_a_lost_message_is_told_and_leaves_nothing(disk, monkeypatch, settings):
    monkeypatch.setattr(dispatch, "send", lambda *_, **__: None)
    (folder := settings.MUSTER_DATA / "pipes").mkdir()
    (folder / "of a killed portal").touch()
    os.utime(folder / "of a killed portal", (0, 0))
    with pytest.raises(Unavailable, match="No worker took the request"):
        disk.stat(["data"], seconds=0.01)
    assert not list(folder.iterdir())


def test_a_file_that_shrinks_fails_its_download(disk, home):
    (home / "model").write_bytes(bytes(8 * pipe.SHORT))
    contents = disk.read("model")
    os.truncate(home / "model", 0)
    with pytest.raises(Unavailable, match="cut off"):
        contents.read()


def test_a_reply_that_makes_no_sense_is_refused(disk, home, monkeypatch):
    connection = fetching._connect(0)
    monkeypatch.setattr(connection, "_prelude", "echo '{\"length\": -1}'\n")
    with pytest.raises(Unavailable, match="made no sense"):
        disk.listing("")
