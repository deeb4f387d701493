import pytest

from tests.faults.invariants import assert_books_balance
from tests.harness.machine import require
from tests.harness.portal import Portal
from tests.harness.services import POSTGRES_BIN, Postgres
from tests.testbed.slurm import SlurmCluster


@pytest.fixture(scope="package")
def slurm():
    """A cluster of their own, so that no other portal's logins and polls are counted."""
    require(*SlurmCluster.programs)
    with SlurmCluster() as cluster:
        yield cluster


@pytest.fixture(scope="package")
def database():
    require(f"{POSTGRES_BIN}/postgres", "redis-server")
    with Postgres() as service:
        yield service


@pytest.fixture(scope="package")
def production(slurm, database):
    with Portal(redis=True, database_url=database.new_database()) as portal:
        portal.add_cluster("falcon", slurm, file_wait_seconds=8)
        portal.defaults["gpus_per_node"] = 1
        yield portal.start()


@pytest.fixture
def portal(production):
    before = len(production.output)
    yield production
    print(production.output[before:])
    production.start()
    production.end_all_jobs()
    assert_books_balance(production)
