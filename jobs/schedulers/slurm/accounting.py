"""How Slurm's jobs ended, from sacct. Many small sites keep no accounts."""

import shlex
from collections.abc import Sequence

from jobs.schedulers.base import Phase, Reply, Status
from jobs.schedulers.replies import count, moment, printable, unavailable
from jobs.schedulers.slurm.columns import Row, gpus_in, rows
from jobs.schedulers.slurm.listing import STATES

COLUMNS = "JobID State Start End NodeList AllocTRES JobName"


def command(login: str, ids: Sequence[str]) -> str:
    return (
        "unset SLURM_TIME_FORMAT; sacct --noheader --parsable2 --allocations --duplicates "
        f"--user={shlex.quote(login)} --jobs={shlex.quote(','.join(ids))} "
        f"--format={COLUMNS.replace(' ', ',')}"
    )


def runs(reply: Reply) -> dict[str, list[Status]]:
    if reply.exit_code in (126, 127) or "storage is disabled" in reply.stderr:
        return {}
    if reply.exit_code:
        raise unavailable("sacct", reply)
    found: dict[str, list[Status]] = {}
    for row in rows(reply.stdout, COLUMNS):
        if count(row["JobID"]) and (status := _run(row)):
            found.setdefault(status.id, []).append(status)
    return found


def _run(row: Row) -> Status | None:
    state = row["State"].partition(" ")[0]
    if state not in STATES:
        return None
    return Status(
        row["JobID"],
        Phase.PREEMPTED if state == "REQUEUED" else STATES[state],
        name=printable(row["JobName"], 200),
        reason=printable(row["State"]),
        started=moment(row["Start"]) if row["NodeList"] != "None assigned" else None,
        ended=moment(row["End"]),
        gpus=gpus_in(row["AllocTRES"]),
    )
