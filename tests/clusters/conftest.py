import pytest

from jobs import transport
from tests.clusters.centre import Centre, Desk
from tests.harness.machine import require


@pytest.fixture(scope="session")
def running_centre():
    require(*Centre.programs, root=True)
    with Centre() as centre:
        yield centre


@pytest.fixture
def centre(running_centre):
    yield running_centre
    running_centre.reset()


@pytest.fixture
def desk(transactional_db, cast, centre):
    """The cast's cluster is the centre, where bob is muster-bob. The test plays the worker."""
    yield Desk(cast, centre)
    for account in cast.falcon.accounts.all():
        transport.disconnect(account.pk)
