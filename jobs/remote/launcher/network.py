"""This node's address and ports, and its links to the other nodes' supervisors.

A link is a connection that is never accepted and carries nothing. Making it proves that the peer
can be reached. It breaks when the peer has seen a verdict or has died, so both kinds of news
travel at once, and the shared file system need not be polled hard.
"""

import fcntl
import socket
import struct

from .plan import Json
from .verdict import StartupFailed

LOOPBACK = "127.0.0.1"
SIOCGIFADDR = 0x8915
CONNECT_SECONDS = 2
# A host that has vanished breaks its links after three minutes.
KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 12}


def own_address(network: Json) -> str:
    """The name or number by which peers reach this node."""
    if network["loopback"]:
        return LOOPBACK
    if network["interface"]:
        return _interface_address(network["interface"])
    host = socket.gethostname()
    return host.partition(".")[0] + network["host_suffix"] if network["host_suffix"] else host


def reserve_port() -> socket.socket:
    """Hold a port for a task. Its gRPC server can bind it too, as long as this never listens."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("", 0))
    return holder


def listen(address: str) -> socket.socket:
    listener = socket.socket()
    # Not the host's name: Debian resolves it to 127.0.1.1 on the host itself.
    listener.bind((LOOPBACK if address == LOOPBACK else "", 0))
    listener.listen(128)
    return listener


def endpoint(address: str, bound: socket.socket) -> str:
    return f"{address}:{bound.getsockname()[1]}"


def connect(peer: str) -> socket.socket:
    host, _, port = peer.rpartition(":")
    link = socket.create_connection((host.encode(), int(port)), CONNECT_SECONDS)  # type: ignore[arg-type]
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in KEEPALIVE.items():
        if hasattr(socket, option):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return link


def _interface_address(name: str) -> str:
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            reply = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("256s", name.encode()))
    except OSError:
        known = ", ".join(interface for _, interface in socket.if_nameindex())
        raise StartupFailed(
            f"{socket.gethostname()} has no IPv4 address on the network interface {name}. "
            f"Its interfaces are {known}."
        ) from None
    return socket.inet_ntoa(reply[20:24])
