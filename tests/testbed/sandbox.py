"""Network, mount, host-name and process namespaces that end with the process that made them."""

import fcntl
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

AS_ROOT = os.geteuid() == 0
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# Without root, the first process holds capabilities that daemons must not see.
UNPRIVILEGED = "" if AS_ROOT else "setpriv --ambient-caps=-all --inh-caps=-all "
ENTER_USER = [] if AS_ROOT else ["--user", "--preserve-credentials"]


def new_folder():
    """A folder for one cluster. Those of processes that were killed are removed on the way."""
    # Not under TMPDIR: the cluster's users must be able to reach it.
    for claim in Path("/var/tmp").glob("muster-cluster-*/claim"):
        with suppress(OSError), claim.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(claim.parent)
    folder = Path(tempfile.mkdtemp(prefix="muster-cluster-", dir="/var/tmp"))
    fcntl.flock(os.open(folder / "draft", os.O_CREAT, 0o600), fcntl.LOCK_EX)
    (folder / "draft").rename(folder / "claim")
    return folder


class Sandbox:
    """Its first process is a shell that reads from a pipe. When that closes, everything ends."""

    def __init__(self, logs: Path, environment: dict[str, str]):
        self.logs = logs
        self.environment = {"PATH": SYSTEM_PATH, **environment}
        self._turn = threading.Lock()
        self._outsiders = []
        user = [] if AS_ROOT else ["--map-current-user", "--keep-caps"]
        spaces = ["--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
        self._shell = subprocess.Popen(
            ["unshare", *user, *spaces, "bash", "-s"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=self.environment,
            cwd="/",
            start_new_session=True,
        )
        self.configure("umask 022")
        self.pid = subprocess.check_output(["pgrep", "-P", str(self._shell.pid)], text=True).strip()

    def configure(self, script):
        """Run a script with the right to change the namespaces."""
        log = self.logs / "configure.log"
        if self._ask(f"bash -ec {shlex.quote(script)} </dev/null >{log} 2>&1; echo $?") != "0":
            raise RuntimeError(f"Could not run {script}\n{log.read_text()}")

    def spawn(self, name, command, hostname=None, network=None):
        """Start a daemon, and return its process id as the sandbox sees it."""
        command = UNPRIVILEGED + command
        if hostname:
            command = "unshare --uts sh -c " + shlex.quote(f"hostname {hostname}; exec {command}")
        if network:
            command = f"nsenter --net=/run/netns/{network} {command}"
        # With job control on, a background command does not start with SIGINT ignored.
        background = f"{command} </dev/null >>{self.logs}/{name}.log 2>&1 &"
        return int(self._ask(f"set -m; {background} disown; set +m; echo $!"))

    def spawn_on_host_network(self, *command):
        entry = ["nsenter", "--target", self.pid, *ENTER_USER, "--pid"]
        quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        self._outsiders.append(
            subprocess.Popen([*entry, *command], start_new_session=True, **quiet)
        )

    def entering(self, *command):
        spaces = ["--net", "--mount", "--uts", "--pid"]
        return ["nsenter", "--target", self.pid, *ENTER_USER, *spaces, *command]

    def run(self, *command):
        return subprocess.run(
            self.entering(*command),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=self.environment,
            timeout=180,
        )

    def close(self):
        # A forked child of this process may hold the pipe open, so closing it is not enough.
        self._shell.communicate("exit\n")
        for process in self._outsiders:
            process.wait()

    def _ask(self, line):
        with self._turn:
            print(line, file=self._shell.stdin, flush=True)
            return self._shell.stdout.readline().strip()
