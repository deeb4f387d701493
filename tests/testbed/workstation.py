"""A lab's computer: sshd, four simulated GPUs and no scheduler."""

import json

from tests.testbed.cluster import Cluster
from tests.testbed.gpus import SimulatedGpus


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
        return sum(record["name"] == token for record in self.records())

    def lists(self, job_id):
        # Ended jobs are always listed, so this stands for a job of the first user that has not.
        owner = self.home().stat().st_uid
        record = self.folder / f"state/muster-direct-{owner}/{job_id}.json"
        return not json.loads(record.read_text())["ended"]

    def records(self):
        return [json.loads(path.read_text()) for path in self.folder.glob("state/*/*.json")]
