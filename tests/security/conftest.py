import pytest

from jobs.clusters import module_catalogue, module_listing
from jobs.runtime import workers
from jobs.transport import Connection
from jobs.transport.local import LocalLink
from tests.harness.disk import confine, play_the_worker
from tests.security.world import World


def list_no_modules(chore, seconds):
    """No cluster operation is run here, so that no made-up URL is ever fetched."""
    module_listing.store(chore.account, module_listing.Listing())


@pytest.fixture
def world(cast, life, tmp_path, monkeypatch):
    connection = Connection(LocalLink())
    play_the_worker(monkeypatch, connection)
    monkeypatch.setattr(module_catalogue, "_await", list_no_modules)
    confine(monkeypatch, tmp_path / "own")
    with workers.holding_a_slot():
        yield World(cast, life, connection, tmp_path)
