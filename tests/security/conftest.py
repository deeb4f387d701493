import pytest

from jobs.runtime import workers
from jobs.transport import Connection
from jobs.transport.local import LocalLink
from tests.harness.disk import confine, play_the_worker
from tests.security.world import World


@pytest.fixture
def world(cast, life, tmp_path, monkeypatch):
    connection = Connection(LocalLink())
    play_the_worker(monkeypatch, connection)
    confine(monkeypatch, tmp_path / "own")
    with workers.holding_a_slot():
        yield World(cast, life, connection, tmp_path)
