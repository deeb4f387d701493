"""How a TensorFlow task speaks of the others, and says that one has gone."""

import re
from collections.abc import Sequence

LOST_A_PEER = re.compile(
    r"Collective ops is aborted by(?!.{0,300}(?i:End of sequence|mismatch|inconsistent))"
    r"|stopped sending heartbeats|heartbeat timeout|[Cc]luster check alive failed"
    r"|(?:UnavailableError|UNAVAILABLE|Unavailable)\b.{0,400}(?:failed to connect|Socket closed"
    r"|Connection (?:refused|reset)|Stream removed|OS Error|Connect Failed|Transport closed)"
    r"|GRPC error information from remote target|PSUnavailableError|Graph handle is not found"
    r"|Terminating process because .{0,80}(?:coordinat|distributed service|leader)"
    r"|Error reported from /job:|remote process exited|ncclRemoteError"
)
# A ps or worker that fails an operation sends its error back in the same wrapping.
RELAYED = re.compile(r"GRPC error information from remote target")
CONNECTION = re.compile(r"(?i)unavailable|failed to connect|socket closed|stream removed|aborted")
PEER = re.compile(r"/job:(?P<role>chief|worker|ps|evaluator)(?:/replica:\d+)?/task:(?P<index>\d+)")
TASK_NAME = r"\g<role>-\g<index>"


def bystander_lines(said: Sequence[str]) -> list[str]:
    if not any(map(CONNECTION.search, said)) and any(map(RELAYED.search, said)):
        return []
    if not any(map(LOST_A_PEER.search, said)):
        return []
    return list(
        dict.fromkeys(line for line in said if LOST_A_PEER.search(line) or PEER.match(line))
    )
