"""One node's part in an attempt: meet the other nodes, run the tasks, judge, and clean up."""

import os
import signal
import socket
import sys
import time
from typing import Dict, List, Optional

from . import network
from .folder import AttemptFolder, note
from .gpus import Grant
from .heartbeat import Heartbeat
from .peers import Peers
from .roles import Addresses, Json
from .signals import Signals
from .task import Task
from .verdict import INTERRUPTED, StartupFailed, Verdict, judge, may_restart, task_warnings

# Links bring news at once. This is for a verdict written by node.sh or the batch script.
POLL_SECONDS = 1
# A scheduler's signal can reach a task up to half a second before it reaches the supervisor.
SIGNAL_LAG_SECONDS = 0.75
SIGNALLED = {-signal.SIGTERM, -signal.SIGKILL, 128 + signal.SIGTERM, 128 + signal.SIGKILL}
# From TERM to KILL. MultiWorkerMirroredStrategy ignores TERM.
KILL_AFTER_SECONDS = {"succeeded": 0.5, "failed": 2.0, "interrupted": 5.0}


class Over(Exception):
    """The attempt has a verdict."""


class Supervisor:
    def __init__(self, folder: AttemptFolder, node: int) -> None:
        self._folder = folder
        self._plan = folder.plan
        self._node = node
        self._planned = [task for task in self._plan["tasks"] if task["node"] == node]
        self._signals = Signals()
        self._peers = Peers(folder, node, self._pause)
        self._tasks: List[Task] = []
        self._record: Json = {"host": socket.gethostname(), "warnings": []}
        self._listener: Optional[socket.socket] = None
        self._successes: Dict[str, Json] = {}
        self._grace_ends = float("inf")
        self._outcome = "failed"

    def run(self, granted_gpus: str, setup_warning: str) -> None:
        try:
            self._warn(setup_warning)
            self._start(granted_gpus)
            while True:
                self._tend()
                self._pause(min(POLL_SECONDS, self._grace_ends - time.monotonic()))
        except StartupFailed as failure:
            own = failure.node is None
            node, host = (self._node, self._record["host"]) if own else (failure.node, failure.host)
            self._publish(Verdict("failed", str(failure), "startup", node=node, host=host))
        except Over:
            pass
        finally:
            self._stop()

    def _start(self, granted_gpus: str) -> None:
        self._grant = Grant(self._plan, granted_gpus, self._pause)
        self._record["warnings"] += self._grant.warnings
        self._report()
        addresses = self._peers.meet()
        self._pause(0)
        self._start_tasks(addresses)
        Heartbeat(self._folder, self._node, self._tasks).start()

    def _report(self) -> None:
        address = network.own_address(self._plan["network"])
        self._listener = network.listen(address)
        self._ports = {task["name"]: network.reserve_port() for task in self._planned}
        self._record.update(
            time=time.time(),
            addresses={name: network.endpoint(address, port) for name, port in self._ports.items()},
            link=network.endpoint(address, self._listener),
            gpus=self._grant.ids or [],
        )
        for warning in self._record["warnings"]:
            note(warning)
        if not self._folder.write(f"node-{self._node}", self._record):
            raise StartupFailed(f"{self._record['host']} cannot write to {self._folder.path}.")

    def _start_tasks(self, addresses: Addresses) -> None:
        shares = self._grant.shares(self._planned)
        for planned in self._planned:
            name = planned["name"]
            try:
                self._tasks.append(Task(self._folder, planned, addresses, shares[name]))
                self._tasks[-1].start()
            except OSError as error:
                message = f"{name} could not be started on {self._record['host']}: {error}."
                raise StartupFailed(message) from None

    def _pause(self, seconds: float) -> None:
        """Sleep until something happens. Raise Over if the attempt has ended."""
        if not self._signals.interrupted:
            self._peers.note_broken(self._signals.sleep(seconds, self._peers.links.values()))
        if self._signals.interrupted:
            self._conclude(INTERRUPTED)
        if "verdict" in self._folder.present():
            self._outcome = (self._folder.read("verdict") or {}).get("outcome", "failed")
            raise Over

    def _tend(self) -> None:
        self._pass_on_signals()
        ended = self._newly_ended()
        if any(self._may_be_signalled(task) for task in ended):
            self._await_signal()
            ended += self._newly_ended()
        self._warn_of_lost_output()
        for task in ended:
            if may_restart(task.planned, task.record):
                task.await_guard()
                task.start(task.record["restarts"] + 1)
            elif task.planned["leads"] and task.record["exit_code"] == 0:
                self._grace_ends = time.monotonic() + self._plan["grace_seconds"]
        # Two nodes may finish together, and each miss the other's record: so judge again later.
        done = any(task.planned["decides"] and not task.running for task in self._tasks)
        self._conclude((self._judge() if ended or done else None) or self._peers.lost())

    def _newly_ended(self) -> List[Task]:
        return [task for task in self._tasks if task.check()]

    def _pass_on_signals(self) -> None:
        while self._signals.to_pass_on:
            number = self._signals.to_pass_on.pop()
            for task in self._tasks:
                if task.planned["runs"] == "script":
                    task.send(number)

    def _may_be_signalled(self, task: Task) -> bool:
        """At the time limit even a clean exit may be a script's answer to the scheduler's TERM."""
        began = (self._folder.read("started") or self._record)["time"]
        near_limit = time.time() - began > self._plan["walltime_minutes"] * 60 - 10
        return near_limit or task.record["exit_code"] in SIGNALLED

    def _await_signal(self) -> None:
        deadline = time.monotonic() + SIGNAL_LAG_SECONDS
        while time.monotonic() < deadline:
            self._pause(deadline - time.monotonic())

    def _judge(self) -> Optional[Verdict]:
        return judge(self._plan["tasks"], self._records(), time.monotonic() >= self._grace_ends)

    def _records(self) -> Dict[str, Json]:
        records = {**self._successes, **{task.name: task.record for task in self._tasks}}
        present = self._folder.present()
        for name in (task["name"] for task in self._plan["tasks"]):
            if name not in records and "task-" + name in present:
                records[name] = self._folder.read("task-" + name) or {}
                if records[name].get("exit_code") == 0:
                    self._successes[name] = records[name]
        return records

    def _warn(self, warning: str) -> None:
        if warning:
            self._record["warnings"].append(warning)

    def _warn_of_lost_output(self) -> None:
        for task in self._tasks:
            warning = f"Some output of {task.name} may be missing: {task.output.problem}."
            if task.output.problem and warning not in self._record["warnings"]:
                self._warn(warning)
                self._folder.try_write(f"node-{self._node}", self._record)

    def _conclude(self, verdict: Optional[Verdict]) -> None:
        if verdict:
            self._publish(INTERRUPTED if self._signals.interrupted else verdict)
            raise Over

    def _publish(self, verdict: Verdict) -> None:
        """Offer a verdict. The first one that any node writes stands."""
        self._outcome = verdict.outcome
        if "verdict" in self._folder.present():
            return
        note(verdict.message)
        for task in self._tasks:
            task.output.drain()
        warnings = [
            *self._node_warnings(),
            *task_warnings(self._plan, self._records(), verdict),
        ]
        record = {"time": time.time(), **verdict._asdict(), "warnings": warnings}
        self._folder.write("verdict", {**record, "logs": self._folder.log_sizes()}, replace=False)

    def _node_warnings(self) -> List[str]:
        nodes = [
            self._record if node == self._node else self._folder.read(f"node-{node}") or {}
            for node in range(self._plan["nodes"])
        ]
        return list(dict.fromkeys(text for node in nodes for text in node.get("warnings", [])))

    def _stop(self) -> None:
        if self._listener:
            self._listener.close()
        if self._outcome != "interrupted":  # There, a task that has just ended was stopped too.
            self._newly_ended()
        self._signal_and_wait(signal.SIGTERM, KILL_AFTER_SECONDS.get(self._outcome, 0))
        self._signal_and_wait(signal.SIGKILL, 10)
        for task in self._tasks:
            task.await_guard()

    def _signal_and_wait(self, number: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for task in self._tasks:
            task.send(number)
        while True:
            for task in self._tasks:
                task.check(stopping=True)
            if time.monotonic() > deadline or not any(task.running for task in self._tasks):
                return
            self._signals.sleep(deadline - time.monotonic())


def main(attempt: str, node: int) -> None:
    python = f"Python {sys.version.split()[0]} at {sys.executable}"
    note(f"Node {node} is {socket.gethostname()}, with {python}.")
    granted_gpus = os.environ.pop("MUSTER_GRANTED_GPUS", "")
    setup_warning = os.environ.pop("MUSTER_SETUP_WARNING", "")
    Supervisor(AttemptFolder(attempt), node).run(granted_gpus, setup_warning)
