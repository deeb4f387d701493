"""The rendezvous: wait for the other nodes, reach them, and notice when one has gone."""

import socket
import time
from typing import Callable, Dict, List, Optional

from . import network
from .folder import AttemptFolder
from .plan import Addresses, Json
from .verdict import StartupFailed, Verdict

# Each node links to this many of those after it, so a large job makes few connections.
LINKS = 8
REACH_SECONDS = 15
# A peer that dies leaves its node.sh this long to say why.
LAST_WORDS_SECONDS = 2


class Peers:
    def __init__(self, folder: AttemptFolder, node: int, pause: Callable[[float], None]) -> None:
        self.links: Dict[int, socket.socket] = {}
        self._folder = folder
        self._node = node
        self._pause = pause
        self._records: Dict[int, Json] = {}
        self._broken: Dict[int, float] = {}
        self._listener: Optional[socket.socket] = None

    def listen(self, address: str) -> str:
        """Return the endpoint to which the others link."""
        self._listener = network.listen(address)
        return network.endpoint(address, self._listener)

    def leave(self) -> None:
        """Break the others' links to this node, which makes them look for the verdict."""
        if self._listener:
            self._listener.close()

    def meet(self) -> Addresses:
        """Every task's address, once all nodes have reported and this one's peers answer."""
        plan = self._folder.plan
        self._await_records(plan["nodes"], plan["startup_seconds"])
        deadline = time.monotonic() + min(REACH_SECONDS, plan["startup_seconds"])
        if len(plan["tasks"]) > 1:
            for step in range(1, min(LINKS, plan["nodes"]) + 1):
                self._reach((self._node + step) % plan["nodes"], deadline)
        records = self._records.values()
        return {task: at for record in records for task, at in record["addresses"].items()}

    def note_broken(self, ready: List[int]) -> None:
        for node, link in list(self.links.items()):
            if link.fileno() in ready:
                self.links.pop(node).close()
                self._broken[node] = time.monotonic()

    def lost(self) -> Optional[Verdict]:
        for node, since in list(self._broken.items()):
            if time.monotonic() - since > LAST_WORDS_SECONDS:
                host = self._records[node]["host"]
                try:
                    self.links[node] = network.connect(self._records[node]["link"])
                except OSError:
                    message = f"The launcher on {host} stopped answering."
                    return Verdict("failed", message, "node", node=node, host=host)
                del self._broken[node]
        return None

    def _await_records(self, nodes: int, seconds: float) -> None:
        began = time.monotonic()
        while True:
            present = self._folder.present()
            for node in set(range(nodes)) - set(self._records):
                record = self._folder.read(f"node-{node}") if f"node-{node}" in present else None
                if record:
                    self._records[node] = record
            missing = [node for node in range(nodes) if node not in self._records]
            waited = time.monotonic() - began
            if not missing:
                return
            if waited > seconds:
                raise self._missing(missing, seconds)
            self._pause(min(0.01 + waited / 50, 0.5))

    def _missing(self, nodes: List[int], seconds: float) -> StartupFailed:
        hosts = [(self._folder.read(f"arrived-{node}") or {}).get("host") for node in nodes[:10]]
        names = ", ".join(
            f"node {node} ({host}, still setting up)" if host else f"node {node} (never started)"
            for node, host in zip(nodes, hosts)
        )
        more = f" and {len(nodes) - len(hosts)} more" if len(nodes) > len(hosts) else ""
        message = f"After {seconds:g} s the job was still waiting for {names}{more}."
        return StartupFailed(message, nodes[0], hosts[0])

    def _reach(self, node: int, deadline: float) -> None:
        peer = self._records[node]
        while node not in self.links:
            try:
                self.links[node] = network.connect(peer["link"])
            except OSError as error:
                if time.monotonic() > deadline:
                    message = (
                        f"{socket.gethostname()} cannot reach {peer['host']} at {peer['link']}: "
                        f"{error.strerror or error}."
                    )
                    raise StartupFailed(message, node, peer["host"]) from None
                self._pause(0.2)
