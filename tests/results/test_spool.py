import os

import pytest

from jobs.results.contents import Contents, Unavailable
from jobs.results.spool import Spool


@pytest.fixture
def spool(settings, tmp_path):
    settings.MUSTER_DATA = tmp_path
    return Spool.holding("the request")


def test_a_request_delivered_twice_is_served_once(spool):
    with Spool(spool.name).claimed() as request:
        assert request == "the request"
    with pytest.raises(FileNotFoundError), Spool(spool.name).claimed():
        pass


def test_a_writer_that_stops_short_fails_the_download(spool, tmp_path):
    with spool.claimed():
        spool.write(b"the reply", [b"half"])
    assert spool.reply() == b"the reply"
    with pytest.raises(Unavailable, match="cut off"):
        Contents(spool.body(8), 0, 8, 8).read()
    assert not list((tmp_path / "spool").iterdir())


def test_a_writer_stops_when_its_reader_has_left(spool):
    with spool.claimed():
        spool.remove()
        with pytest.raises(FileNotFoundError):
            spool.write(b"the reply")


def test_what_a_killed_portal_left_behind_is_cleared_away(spool, tmp_path):
    os.utime(tmp_path / "spool" / spool.name, (0, 0))
    fresh = Spool.holding("another")
    assert [folder.name for folder in (tmp_path / "spool").iterdir()] == [fresh.name]
