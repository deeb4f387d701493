"""The worker's end of a pipe to jobs/remote/disk.py."""

import re
from contextlib import suppress
from typing import Any

from jobs.remote import disk
from jobs.results import fetching
from jobs.transport import Connection, TimedOut

# As in SCRATCH, PSCRATCH, GROUP_HOME, PROJECT_climate, VSC_DATA and WORKDIR.
NAMES_A_PLACE = re.compile(
    r"(?:[A-Z0-9]+_)?(?:[A-Z]?SCRATCH|WORK|PROJECTS?|GROUP)(?:_?DIR|_[A-Za-z0-9]+)?"
    r"|(?:VSC_)?DATA(?:_?DIR)?|STORE|ARCHIVE|OAK|CFS"
)
VARIABLES_SECONDS = 600


def begin(account_id: int, name: str) -> None:
    fetching.begin(account_id, name, disk, _with_variables)


def _with_variables(connection: Connection, request: dict[str, Any]) -> dict[str, Any]:
    """Sites name these folders in /etc/profile.d, which only a login shell reads."""
    if "variables" in request:
        with suppress(TimedOut):
            for name, value in connection.login_variables(VARIABLES_SECONDS).items():
                if len(name) < 60 and NAMES_A_PLACE.fullmatch(name) and value.startswith("/"):
                    request["variables"][name] = value
    return request
