"""A lab's computer: sshd, four simulated GPUs and no scheduler."""

import json

from tests.clusters.cluster import Cluster
from tests.clusters.gpus import SimulatedGpus


class Workstation(SimulatedGpus, Cluster):
    scheduler = "direct"

    @property
    def options(self):
        return {"state_root": str(self.folder / "state")}

    def boot(self):
        self.install_nvidia_smi(gpus=4)
        (self.folder / "state").mkdir()
        (self.folder / "state").chmod(0o1777)

    def jobs_named(self, token):
        records = (json.loads(path.read_text()) for path in self.folder.glob("state/*/*.json"))
        return sum(record["name"] == token for record in records)
