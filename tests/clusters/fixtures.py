"""Each cluster starts when a test first asks for it, and lasts for the session."""

import pytest

from tests.clusters.grid_engine import GridEngineCluster
from tests.clusters.pbs.openpbs import OpenPbsCluster
from tests.clusters.pbs.torque import TorqueCluster
from tests.clusters.slurm import BareSlurmCluster, SlurmCluster
from tests.clusters.workstation import Workstation
from tests.harness.machine import require


def cluster_fixture(kind):
    @pytest.fixture(scope="session")
    def started():
        require(*kind.programs, root=kind.needs_root)
        with kind() as cluster:
            yield cluster

    return started


slurm = cluster_fixture(SlurmCluster)
bare_slurm = cluster_fixture(BareSlurmCluster)
sge = cluster_fixture(GridEngineCluster)
torque = cluster_fixture(TorqueCluster)
pbspro = cluster_fixture(OpenPbsCluster)
workstation = cluster_fixture(Workstation)
