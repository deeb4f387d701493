"""The baseline: OpenSSH's own client, `sbatch`, and `tail -f` on the job's output."""

import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from benchmarks.rig.site import SETUP, WORKLOADS
from benchmarks.rig.viewers import Line


class Terminal:
    """What `tail -f` has shown so far."""

    def __init__(self, ssh: "subprocess.Popen[str]") -> None:
        self.lines: list[Line] = []
        self._ssh = ssh
        threading.Thread(target=self._read, daemon=True).start()

    def saying(self, word: str) -> list[Line]:
        return [line for line in self.lines if line.text.startswith(word)]

    def _read(self) -> None:
        for text in self._ssh.stdout or ():
            self.lines.append(Line(text.rstrip("\n"), time.time()))


class ByHand:
    """The cluster's first user, with the workloads in their home folder already."""

    def __init__(self, cluster: Any, port: int | None = None) -> None:
        key, known_hosts = cluster.folder / "by_hand", cluster.folder / "known_hosts"
        if not key.exists():
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
            cluster.authorize(key.with_suffix(".pub").read_text())
            known_hosts.write_text(f"login {cluster.site['host_keys'][0]}\n")
            shutil.copytree(WORKLOADS, cluster.home(), dirs_exist_ok=True)
            (cluster.home() / "setup.sh").write_text(f"{SETUP}\nexport PYTHONUNBUFFERED=1\n")
        self._numbers = count()
        self._ssh = [
            *("ssh", "-F", "none", "-i", str(key), "-p", str(port or cluster.port)),
            *("-o", "HostKeyAlias=login", "-o", f"UserKnownHostsFile={known_hosts}"),
            *("-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes", f"{cluster.logins[0]}@127.0.0.1"),
        ]

    def run(self, command: str, **files: Any) -> None:
        """`files` are `stdin` and `stdout`, as a shell's < and > would give them."""
        subprocess.run([*self._ssh, command], check=True, **files)

    @contextmanager
    def sbatch(self, arguments: str) -> Iterator[Terminal]:
        # The file is made first, since tail would look for a missing one only once a second.
        output = f"output-{next(self._numbers)}"
        command = f": >{output} && sbatch -o {output} {arguments} && "
        # Without a terminal, tail would outlive the connection.
        command += f"{{ tail -n +1 -f {output} & read _; kill $!; }}"
        with subprocess.Popen(
            [*self._ssh, command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as ssh:
            try:
                yield Terminal(ssh)
            finally:
                assert ssh.stdin
                ssh.stdin.close()
                ssh.wait()


def nodes_free_at(cluster: Any) -> float:
    """Wait until Slurm holds no node for any job, and return the time."""
    wait = 'while [ "$(squeue -h -t running,completing)" ]; do sleep 0.02; done; date +%s.%N'
    return float(cluster.admin(wait))
