import pytest

from jobs.results import fetching
from jobs.results.spool import Spool
from jobs.runtime import dispatch, workers
from jobs.transport import Connection
from jobs.transport.local import LocalLink
from tests.security.world import World


@pytest.fixture
def world(cast, life, tmp_path, monkeypatch):
    def play_the_worker(task, *arguments, **options):
        if task == "fetch_results":
            fetching._serve(arguments[0], Spool(arguments[1]))

    connection = Connection(LocalLink())
    monkeypatch.setattr(fetching, "_connect", lambda account_id: connection)
    monkeypatch.setattr(dispatch, "send", play_the_worker)
    with workers.holding_a_slot():
        yield World(cast, life, connection, tmp_path)
