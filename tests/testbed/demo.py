"""`scripts/demo --slurm`: the demo, with the test Slurm as a second cluster."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from portal.data import default_folder
from tests.harness.machine import TENSORFLOW_PYTHON, missing
from tests.harness.sites import toml
from tests.testbed.slurm import BareSlurmCluster

MUSTER = [sys.executable, "-m", "portal.cli"]


def add_to_demo(slurm):
    site = slurm.site | {"poll_seconds": 3, "file_wait_seconds": 5}
    site["environments"] = {"tensorflow": {"python": TENSORFLOW_PYTHON}}
    site_file = Path(slurm.folder, "site.toml")
    site_file.write_text(
        toml(
            clusters={"slurm": site},
            users={"demo": {"site_admin": True, "accounts": {"slurm": slurm.logins[0]}}},
            labs={"demo": {"clusters": ["slurm"], "admins": ["demo"]}},
        )
    )
    subprocess.run([*MUSTER, "apply", site_file], check=True, stdout=subprocess.DEVNULL)
    slurm.authorize(subprocess.check_output([*MUSTER, "key", "demo", "slurm"], text=True))


def main():
    if absent := missing(*BareSlurmCluster.programs):
        sys.exit(f"The test Slurm needs {', '.join(absent)}.")
    # Apart from the plain demo's, since this cluster is gone once the demo stops.
    os.environ.setdefault("MUSTER_DATA", str(default_folder("muster-demo-slurm")))
    with BareSlurmCluster() as slurm:
        add_to_demo(slurm)
        demo = subprocess.Popen([*MUSTER, "demo", *sys.argv[1:]])
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: demo.terminate())
        return demo.wait()


if __name__ == "__main__":
    sys.exit(main())
