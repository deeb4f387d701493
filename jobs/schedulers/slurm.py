"""Slurm, with or without accounting. Quirks were seen on 22.05."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from jobs.errors import Problem
from jobs.planning.inventory import Inventory, Node, Queue
from jobs.planning.plan import Plan
from jobs.planning.spec import JobSpec
from jobs.schedulers import waiting
from jobs.schedulers.base import Batch, Phase, Reply, Scheduler, Status
from jobs.schedulers.directives import NO_VALUE, WORD, Directives
from jobs.schedulers.replies import (
    clock_minutes,
    count,
    explain,
    moment,
    printable,
    submitted_id,
    unavailable,
)
from jobs.schedulers.script import AS_THE_USER, render

STATES = {
    **dict.fromkeys(["PENDING", "CONFIGURING", "REQUEUED", "REQUEUE_FED"], Phase.QUEUED),
    **dict.fromkeys(["POWER_UP_NODE", "EXPEDITING"], Phase.QUEUED),
    **dict.fromkeys(["REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"], Phase.STUCK),
    **dict.fromkeys(["RUNNING", "SUSPENDED", "STOPPED", "RESIZING", "SIGNALING"], Phase.RUNNING),
    **dict.fromkeys(["COMPLETING", "STAGE_OUT"], Phase.ENDING),
    **dict.fromkeys(["FAILED", "DEADLINE", "LAUNCH_FAILED", "RECONFIG_FAIL"], Phase.FAILED),
    **dict.fromkeys(["CANCELLED", "REVOKED"], Phase.CANCELLED),
    **dict.fromkeys(["NODE_FAIL", "BOOT_FAIL"], Phase.NODE_FAILURE),
    "COMPLETED": Phase.COMPLETED,
    "TIMEOUT": Phase.TIMED_OUT,
    "OUT_OF_MEMORY": Phase.OUT_OF_MEMORY,
    "PREEMPTED": Phase.PREEMPTED,
}
# Slurm accepts these jobs, and they stay pending until someone acts.
STUCK_REASONS = {
    "JobHeldAdmin": waiting.HELD_BY_ADMIN,
    "Held|held|JobHoldMaxRequeue": waiting.HELD,
    "PartitionTimeLimit|MaxWall": "Its time limit is longer than this queue allows.",
    "PartitionConfig|PartitionNodeLimit|BadConstraints|Max.*Per(Job|Node)": waiting.NEVER_FITS,
    "QOSMin": "It asks for less than this queue's minimum.",
    "DependencyNeverSatisfied": "A job that it depends on did not end as required.",
    "InvalidAccount|AccountNotAllowed": "Its charge account may not be used in this queue.",
    "InvalidQOS|QOSNotAllowed": "Its QOS may not be used in this queue.",
}
WAITING_REASONS = {
    "^Resources": waiting.BUSY,
    "^Priority": waiting.BEHIND,
    "^Dependency": waiting.DEPENDENT,
    "^BeginTime": waiting.NOT_YET,
    "^Partition(Down|Inactive)": waiting.QUEUE_STOPPED,
    "ReqNodeNotAvail|NodeDown|Nodes required": waiting.NODES_AWAY,
    "^Reservation": "It is waiting for its reservation to begin.",
    "^Licenses": "It is waiting for a software licence.",
    "^(Assoc|QOS).*Minutes": "Its charge account has too little time left on the cluster.",
    "^(Assoc|QOS|Max)": waiting.AT_LIMIT,
}
DIRECTIVES = Directives(
    "#SBATCH",
    {
        # No * or brackets: [a*2&b*2] is a count of nodes.
        **dict.fromkeys(["--constraint", "--prefer"], r"[\w.,&|()-]+"),
        "--exclude": r"\w[\w.,\[\]-]*",
        "--nodelist": r"\w[\w.,-]*",
        "--comment": r"\w[\w .,:@+/=-]*",
        **dict.fromkeys(["--begin", "--deadline", "--dependency", "--gres-flags", "--hint"], WORD),
        **dict.fromkeys(["--licenses", "--mail-type", "--mail-user", "--nice"], WORD),
        **dict.fromkeys(["--reservation", "--switches", "--threads-per-core", "--tmp"], WORD),
        "--wckey": WORD,
        **dict.fromkeys(["--contiguous", "--hold"], NO_VALUE),
    },
    aliases={
        "-b": "--begin",
        "-C": "--constraint",
        "-d": "--dependency",
        "-H": "--hold",
        "-L": "--licenses",
        "-w": "--nodelist",
        "-x": "--exclude",
    },
)
# Variables from a user's profile outrank the script's directives.
OVERRIDES = (
    "ARRAY_INX CLUSTERS GPUS GPUS_PER_NODE GPUS_PER_TASK GRES JOB_NAME OUTPUT TIMELIMIT WAIT"
)
DOUBT = (
    "timed out|unable to contact|zero bytes|connection|communication|standby mode"
    "|temporarily|authentication error|unexpected message|socket"
)

# The name comes last, because it can hold the separator.
LISTED = "JobID State Reason StartTime EndTime NodeList tres-alloc NumNodes NumTasks"
LISTED += " tres-per-job tres-per-node tres-per-task Name"
RECORDED = "JobID State Start End NodeList AllocTRES JobName"
SURVEYED = "NodeList Partition StateLong CPUsState Memory Gres GresUsed Available Time"
GPU_ITEM = re.compile(r"(?:^|,)(?:gres[:/])?gpu(?::([^,:=]+?))??(?:[:=]([0-9]{1,6}))?(?=,|$)")


class Slurm(Scheduler):
    key = "slurm"
    label = "Slurm"
    program = "sbatch"

    def problems(self, spec: JobSpec, plan: Plan) -> list[Problem]:
        if problems := list(DIRECTIVES.problems(spec.directives)):
            return problems
        for line in DIRECTIVES.read(spec.directives):
            # Some versions grow the job to fit the list.
            if line.startswith("--nodelist=") and line.count(",") >= plan.nodes:
                return [Problem("directives", f"“{line}” names more nodes than the job asks for.")]
        return []

    def batch_script(self, batch: Batch) -> str:
        return render(self.key, batch, extra=DIRECTIVES.read(batch.spec.directives))

    def submit_command(self, batch: Batch) -> str:
        spec = batch.spec
        chosen = {"PARTITION": spec.queue, "ACCOUNT": spec.charge_account, "QOS": spec.qos}
        names = [*OVERRIDES.split(), *(name for name, value in chosen.items() if value)]
        overrides = " ".join(f"SBATCH_{name}" for name in names)
        return f"{AS_THE_USER} && unset {overrides} && sbatch --parsable batch.sh"

    def parse_submit(self, reply: Reply) -> str:
        id_line = r"(?:Submitted batch job )?(\d{1,12})(?:;\S+| on cluster \S+)?"
        return submitted_id("sbatch", reply, id_line, DOUBT)

    def status_command(self, login: str) -> str:
        # By user, not by id: with a single purged id, squeue exits 1 as if it were down.
        # The header tells an empty queue from a command that printed nothing.
        return (
            "unset SLURM_TIME_FORMAT SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS; "
            f"squeue --all --states=all --user={shlex.quote(login)} --Format={_format(LISTED)}"
        )

    def parse_status(self, reply: Reply) -> dict[str, Status]:
        if reply.exit_code or not re.search(r"^JOBID\|STATE\|", reply.stdout, re.MULTILINE):
            raise unavailable("squeue", reply)
        rows = [row for row in _rows(reply.stdout, LISTED) if count(row["JobID"])]
        cut_short = not reply.stdout.endswith("\n")
        if cut_short or any(row["State"] not in STATES for row in rows):
            raise unavailable("squeue", reply)
        return {row["JobID"]: _listed(row) for row in rows}

    def history_command(self, login: str, ids: Sequence[str]) -> str:
        return (
            "unset SLURM_TIME_FORMAT; sacct --noheader --parsable2 --allocations --duplicates "
            f"--user={shlex.quote(login)} --jobs={shlex.quote(','.join(ids))} "
            f"--format={RECORDED.replace(' ', ',')}"
        )

    def parse_history(self, reply: Reply) -> dict[str, list[Status]]:
        if reply.exit_code in (126, 127) or "storage is disabled" in reply.stderr:
            return {}
        if reply.exit_code:
            raise unavailable("sacct", reply)
        runs: dict[str, list[Status]] = {}
        for row in _rows(reply.stdout, RECORDED):
            if count(row["JobID"]) and (status := _recorded(row)):
                runs.setdefault(status.id, []).append(status)
        return runs

    def cancel_command(self, ids: Sequence[str]) -> str:
        return shlex.join(["scancel", *ids])

    def release_command(self, job_id: str) -> str:
        return shlex.join(["scontrol", "release", job_id])

    def inventory_command(self) -> str:
        return f"unset SINFO_PARTITION; sinfo --noheader --Node --Format={_format(SURVEYED)}"

    def parse_inventory(self, reply: Reply) -> Inventory:
        rows = list(_rows(printable(reply.stdout, len(reply.stdout)), SURVEYED))
        if reply.exit_code or not rows:
            raise unavailable("sinfo", reply)
        nodes: dict[str, Node] = {}
        queues: dict[str, Queue] = {}
        # One row for each node and partition.
        for row in rows:
            queue, name = _queue(row), row["NodeList"]
            queues[queue.name] = queue
            nodes[name] = _node(row, (*(nodes[name].queues if name in nodes else ()), queue.name))
        return Inventory(nodes=tuple(nodes.values()), queues=tuple(queues.values()))


def _format(columns: str) -> str:
    return shlex.quote(":|,".join(columns.split()) + ":")


def _rows(text: str, columns: str) -> Iterator[dict[str, str]]:
    names = columns.split()
    for line in text.split("\n"):
        values = [value.strip() for value in line.split("|", len(names) - 1)]
        if len(values) == len(names):
            yield dict(zip(names, values, strict=True))


def _listed(row: dict[str, str]) -> Status:
    phase = STATES[row["State"]]
    reason = printable(row["Reason"]) if row["Reason"] != "None" else ""
    status = Status(row["JobID"], phase, printable(row["Name"], 200), reason, gpus=_job_gpus(row))
    if phase in (Phase.QUEUED, Phase.STUCK):
        if phase is Phase.STUCK or explain(reason, STUCK_REASONS):
            words = explain(reason, STUCK_REASONS) or waiting.HELD
            return replace(status, phase=Phase.STUCK, explanation=words)
        words = explain(reason, WAITING_REASONS)
        return replace(status, explanation=words, expected_start=moment(row["StartTime"]))
    if phase.is_over:
        # A job cancelled in the queue is given a start time too, but no nodes.
        started = moment(row["StartTime"]) if row["NodeList"] else None
        reason = f"{row['State']} ({reason})" if reason and started else row["State"]
        return replace(status, reason=reason, started=started, ended=moment(row["EndTime"]))
    words = waiting.SUSPENDED if row["State"] in ("SUSPENDED", "STOPPED") else ""
    return replace(status, explanation=words, started=moment(row["StartTime"]))


def _recorded(row: dict[str, str]) -> Status | None:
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
        gpus=_gpus(row["AllocTRES"]),
    )


def _job_gpus(row: dict[str, str]) -> int:
    # GPUs are among the allocated resources only where accounting tracks them.
    return (
        _gpus(row["tres-alloc"])
        or _gpus(row["tres-per-job"])
        or _gpus(row["tres-per-node"]) * count(row["NumNodes"].partition("-")[0])
        or _gpus(row["tres-per-task"]) * count(row["NumTasks"])
    )


def _gpu_items(resources: str) -> list[tuple[str, int]]:
    plain = re.sub(r"\([^()]*\)", "", resources[:2000])
    return [(kind, int(number or 1)) for kind, number in GPU_ITEM.findall(plain)]


def _gpus(resources: str) -> int:
    items = _gpu_items(resources)
    # Accounting lists the same GPUs twice: gres/gpu=4,gres/gpu:a100=4.
    totals = [number for kind, number in items if not kind] if "=" in resources else []
    return sum(totals or (number for _, number in items))


def _queue(row: dict[str, str]) -> Queue:
    return Queue(
        name=row["Partition"].removesuffix("*"),
        default=row["Partition"].endswith("*"),
        open=row["Available"] == "up",
        max_minutes=clock_minutes(row["Time"]),
    )


def _node(row: dict[str, str], queues: tuple[str, ...]) -> Node:
    cpus = row["CPUsState"].split("/")
    return Node(
        name=row["NodeList"],
        up=not re.search(r"down|drain|fail|maint|inval|unknown|future|\*", row["StateLong"]),
        state=row["StateLong"],
        cpus=count(cpus[-1]),
        cpus_used=count(cpus[0]),
        memory_mb=count(row["Memory"]),
        gpus=_gpus(row["Gres"]),
        gpus_used=_gpus(row["GresUsed"]),
        gpu_types=tuple(dict.fromkeys(kind for kind, _ in _gpu_items(row["Gres"]) if kind)),
        queues=queues,
    )
