"""Each try at submitting first makes a marker folder, and leaves the scheduler's reply in it.

So a worker that never heard the reply can find it, or can prove that the try never arrived.
"""

import re
import shlex
from typing import NamedTuple

from jobs.models import Attempt
from jobs.schedulers.base import Reply, SchedulerUnavailable
from jobs.transport import Connection

SECONDS = 180
NO_CLAIM = 97
SUBMIT = """
trap '' HUP
cd {folder} && mkdir {claim} || exit {no_claim}
reply=$( (trap - HUP; {command}) 2>{claim}/stderr )
code=$?
{{ printf '%s\\n' "$reply" >{claim}/stdout && echo $code >{claim}/code; }} 2>/dev/null
printf '%s\\n' "$reply"
cat {claim}/stderr >&2
exit $code
"""
LOOK = """
cd {folder} 2>/dev/null || {{ echo; exit; }}
echo "$(head -c 200 lock 2>/dev/null | head -n 1)"
if mkdir {claim} 2>/dev/null && echo never >{claim}/code; then echo never; exit; fi
echo "$(head -c 10 {claim}/code 2>/dev/null | head -n 1)"
head -c 65536 {claim}/stdout 2>/dev/null
head -c 65536 {claim}/stderr >&2 2>/dev/null
"""


class Marker(NamedTuple):
    """What a try left behind."""

    # The scheduler job that has begun to run the attempt.
    holder: str = ""
    # The try did not reach the scheduler, and now it cannot.
    never_arrived: bool = False
    reply: Reply | None = None


def submit(connection: Connection, attempt: Attempt, command: str) -> Reply:
    reply = connection.run(_script(SUBMIT, attempt, command), SECONDS)
    if reply.exit_code == NO_CLAIM:
        raise SchedulerUnavailable(reply.stderr.strip())
    return reply


def look(connection: Connection, attempt: Attempt) -> Marker:
    found = connection.run(_script(LOOK, attempt))
    holder, code, stdout = [*found.stdout.split("\n", 2), "", ""][:3]
    return Marker(
        holder if re.fullmatch(r"\d[\w.@-]*", holder, re.ASCII) else "",
        never_arrived=code == "never",
        reply=Reply(int(code), stdout, found.stderr) if re.fullmatch("[0-9]+", code) else None,
    )


def _script(template: str, attempt: Attempt, command: str = "") -> str:
    return template.format(
        folder=shlex.quote(attempt.folder),
        claim=f"submit-{attempt.submit_tries}",
        no_claim=NO_CLAIM,
        command=command,
    )
