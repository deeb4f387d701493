"""A stand-in nvidia-smi, for clusters whose scheduler does not say which GPUs a job has."""

from contextlib import contextmanager

NVIDIA_SMI = r"""
query=${{1#*=}} host=$(hostname)
for index in $(seq 0 {last}); do
    [ -e {folder}/run/busy-gpu-$index ] && used=9000 || used=0
    case $1,$used in --query-compute-apps=*,0) continue ;; esac
    echo "$query" | sed "s/,/, /g; s/index/$index/; s/\(gpu_\)\?uuid/GPU-$host-$index/
        s/name/Simulated GPU/; s/utilization.gpu/0/; s/memory.used/$used/; s/memory.total/16384/"
done
"""


class SimulatedGpus:
    def install_nvidia_smi(self, gpus):
        # In /usr/local/bin, which is on PATH after any login profile.
        (self.folder / "local").mkdir(mode=0o755)
        self.write_program("local/nvidia-smi", NVIDIA_SMI.format(last=gpus - 1, folder=self.folder))
        self.sandbox.configure(f"mount --bind {self.folder}/local /usr/local/bin")

    @contextmanager
    def busy_gpu(self, index):
        """A program that is nobody's job computes on this GPU of every node."""
        marker = self.folder / f"run/busy-gpu-{index}"
        marker.touch()
        try:
            yield
        finally:
            marker.unlink()
