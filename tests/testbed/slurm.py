"""Real Slurm: four nodes with 8 CPUs and 2 simulated GPUs each. It needs no root."""

import getpass
import os
import re
from contextlib import contextmanager

from tests.harness.machine import wait_for
from tests.testbed.cluster import Cluster

CONFIG = """\
ClusterName=test
SlurmctldHost=login(127.0.0.1)
SlurmUser={admin}
SlurmdUser={admin}
AuthType=auth/munge
# A requeued job waits for its credential to expire.
AuthInfo=socket={folder}/run/munge.sock,cred_expire=15
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool/%n
SlurmctldPidFile={folder}/run/slurmctld.pid
SlurmdPidFile={folder}/run/%n.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/log/ended-jobs
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=500
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=2
GresTypes=gpu
ReturnToService=2
KillWait=5
MinJobAge=300
NodeName=DEFAULT CPUs=8 Sockets=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=16000
NodeName=node[1-4] NodeAddr=127.0.0.[11-14] Port=[16831-16834] Gres=gpu:fake:2
PartitionName=gpu Nodes=node[1-4] Default=YES MaxTime=1-00:00:00 State=UP
PartitionName=short Nodes=node[3-4] MaxTime=10 State=UP
"""
ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass={folder}/run/munge.sock
AccountingStorageTRES=gres/gpu
"""
DATABASE_CONFIG = """\
AuthType=auth/munge
AuthInfo=socket={folder}/run/munge.sock
DbdHost=login
DbdAddr=127.0.0.1
SlurmUser={admin}
PidFile={folder}/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=localhost
StorageUser={admin}
"""


class BareSlurmCluster(Cluster):
    """No accounting, so a job's outcome is gone once the controller forgets it."""

    scheduler = "slurm"
    programs = (*Cluster.programs, "munged", "slurmctld", "slurmd", "sbatch")
    commands = {
        name: f"/usr/bin/{name}"
        for name in ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue")
    }
    daemons = (*Cluster.daemons, "munged", "slurmctld", "slurmscriptd", "slurmd")
    nodes = ("node1", "node2", "node3", "node4")
    config = CONFIG
    gres = "Name=gpu Type=fake File={folder}/etc/nvidia[0-1]"

    @property
    def environment(self):
        return {"SLURM_CONF": str(self.folder / "etc/slurm.conf")}

    def boot(self):
        self._write_config("slurm.conf", self.config)
        # Slurm sets CUDA_VISIBLE_DEVICES only if the GPUs' files are devices.
        (self.folder / "etc/nvidia0").symlink_to("/dev/null")
        (self.folder / "etc/nvidia1").symlink_to("/dev/zero")
        self._write_config("gres.conf", f"{self.gres}\n")
        self._start_munge()
        self._start_accounting()
        (self.folder / "state").mkdir()
        self._start_controller()
        self._slurmd = {}
        for node in self.nodes:
            (self.folder / "spool" / node).mkdir(parents=True)
            self._start_node(node)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.wait_until("""[ "$(sinfo -h -p gpu -o '%T %D')" = 'idle 4' ]""")

    def jobs_named(self, token):
        listed = self.admin(f"squeue -h -t all -n {token} -o %i").split()
        ended = self.admin(f"cat {self.folder}/log/ended-jobs")
        return len({*listed, *re.findall(rf"^JobId=(\d+) .* Name={token} ", ended, re.MULTILINE)})

    def requeues_for_dead_nodes(self, job_id):
        """A job that `requeue` has once been used on is requeued for these too."""
        log = (self.folder / "log/slurmctld.log").read_text()
        return log.count(f"requeue job JobId={job_id} due to failure of node")

    def lists(self, job_id):
        return job_id in self.admin("squeue -h -t all -o %i").split()

    @contextmanager
    def frozen_controller(self):
        """sbatch times out after 10 s, and its job is queued all the same after the thaw."""
        self.admin(f"kill -STOP {self._controller}")
        try:
            yield
        finally:
            self.admin(f"kill -CONT {self._controller}")

    @contextmanager
    def controller_down(self):
        self.admin(f"kill {self._controller}")
        self.wait_until(f"! kill -0 {self._controller}")
        try:
            yield
        finally:
            self._start_controller()

    def kill_node(self, node):
        """Kill all that runs on the node, and tell the controller what it would find out later."""
        self.admin(f"""
            for pid in $(pgrep --ns {self._slurmd[node]} --nslist uts); do kill -KILL $pid; done
            scontrol update NodeName={node} State=DOWN Reason='Not responding'
        """)

    def revive_node(self, node):
        self._start_node(node)
        self.wait_until(f"sinfo -h -n {node} -o %T | grep -Eqx 'idle|mixed|allocated'")

    def requeue(self, job_id):
        """Requeue a running job against its wish, as a site can. It starts again in about 16 s."""
        self.admin(f"scontrol update JobId={job_id} Requeue=1 && scontrol requeue {job_id}")

    @contextmanager
    def forgetful(self):
        self._reconfigure(self.config.replace("MinJobAge=300", "MinJobAge=2"))
        try:
            yield
        finally:
            self._reconfigure(self.config)

    def _reconfigure(self, config):
        self._write_config("slurm.conf", config)
        self.admin("scontrol reconfigure")

    def _write_config(self, name, text, mode=0o644):
        path = self.folder / "etc" / name
        path.write_text(text.format(folder=self.folder, admin=getpass.getuser()))
        path.chmod(mode)

    def _start_munge(self):
        run = self.folder / "run"
        (run / "munge.key").touch(0o600)
        (run / "munge.key").write_bytes(os.urandom(128))
        files = f"--key-file={run}/munge.key --pid-file={run}/munge.pid --seed-file={run}/seed"
        self.sandbox.spawn("munged", f"munged -F -f --socket={run}/munge.sock {files}")
        wait_for((run / "munge.sock").exists, what="munged")

    def _start_accounting(self):
        pass

    def _start_controller(self):
        self._controller = self.sandbox.spawn("slurmctld", "slurmctld -D")
        self.wait_until("scontrol ping")

    def _start_node(self, node):
        self._slurmd[node] = self.sandbox.spawn(node, f"slurmd -D -N {node}", hostname=node)


class SlurmCluster(BareSlurmCluster):
    """With slurmdbd, so that sacct works."""

    programs = (*BareSlurmCluster.programs, "slurmdbd", "mariadbd")
    daemons = (*BareSlurmCluster.daemons, "slurmdbd", "mariadbd")
    config = CONFIG + ACCOUNTING

    def _start_accounting(self):
        admin, door = getpass.getuser(), self.folder / "run/mysql.sock"
        settings = (
            f"--no-defaults --datadir={self.folder}/mysql --tmpdir={self.folder}/run "
            "--innodb-log-file-size=16M --innodb-flush-log-at-trx-commit=0 --skip-grant-tables"
        )
        self._make_database(f"{settings} --user={admin}")
        self.sandbox.spawn(
            "mariadb", f"mariadbd {settings} --user={admin} --socket={door} --skip-networking"
        )
        self.wait_until(f"mariadb --no-defaults -S {door} -e 'select 1'")
        self._write_config("slurmdbd.conf", DATABASE_CONFIG, mode=0o600)
        self.sandbox.spawn("slurmdbd", f"env MYSQL_UNIX_PORT={door} slurmdbd -D")
        self.wait_until("sacctmgr -n list cluster")

    def _make_database(self, settings):
        (self.folder / "mysql").mkdir()
