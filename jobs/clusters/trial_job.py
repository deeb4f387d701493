"""The connection test's last step: a real job, which goes the way that every job goes."""

from django.db import transaction

from jobs import submission
from jobs.clusters.operation_steps import StepResult, failed, passed, report
from jobs.errors import Invalid
from jobs.models import Chore, Environment, Job, Lab, Reason, Script, State
from jobs.planning.modes import Mode
from jobs.planning.spec import JobSpec
from jobs.scripts import library
from jobs.submission.drafts import usual_charge_account

NAME = "Connection trial"
MINUTES = 5
OTHERWISE = (
    "Open the job for its logs. If it wrote none, the nodes probably cannot see the run folder."
)
FIXES: dict[str, str] = {
    Reason.REJECTED: "Set a charge account on your account, choose another queue, or correct "
    "the scheduler's settings.",
    Reason.SETUP: "The environment works on the login node, but not on this node. Check that "
    "its files are on a shared file system, and its modules on every node.",
    Reason.STARTUP: "If the nodes cannot reach each other by name, a site admin can set the "
    "network interface or the host suffix in the cluster's settings.",
}
# The launcher itself proves that the nodes reach one another before it starts this.
SOURCE = """\
import json, os, socket, sys

print("Hello from", json.loads(os.environ.get("TF_CONFIG", "{}")).get("task", "the only task"))
print("Host:", socket.gethostname(), "Python:", sys.executable)
print("GPUs:", os.environ.get("CUDA_VISIBLE_DEVICES") or "none")
"""


def submit(chore: Chore, environment: Environment | None) -> StepResult:
    cluster, user = chore.account.cluster, chore.user
    # A site admin need not be in any lab.
    lab = user.labs.filter(clusters=cluster).first() or cluster.labs.first()
    if not lab:
        fix = "Give the cluster to a lab in its settings, and test again."
        return StepResult("warning", "No trial was run, because a job belongs to a lab.", fix)
    try:
        draft = _draft(chore, lab, environment)
    except Invalid as refusal:
        return failed(str(refusal), "Choose another queue, or no GPU, and test again.")
    with transaction.atomic():
        report(chore, trial=submission.create(draft))
    return StepResult("running")


def finding_of(job: Job) -> StepResult:
    if job.is_active:
        return StepResult("running", job.summary)
    if job.state == State.CANCELLED:
        return StepResult("skipped", job.summary)
    if job.state != State.SUCCEEDED:
        diagnosis = job.diagnosis or {}
        return failed(job.summary, FIXES.get(job.reason) or diagnosis.get("fix") or OTHERWISE)
    if job.plan.nodes > 1:
        return passed("It ran on two nodes, and they reached each other.")
    if len(job.cluster.inventory.nodes) == 1:
        return passed("It ran on the cluster's one node.")
    fix = "To test the network, choose a queue with two nodes, and check the scheduler's settings."
    return StepResult("warning", "It ran, but only one node could be asked for.", fix)


def _draft(chore: Chore, lab: Lab, environment: Environment | None) -> submission.Draft:
    account, cluster = chore.account, chore.account.cluster
    code = library.add_script(chore.user, library.Source(text=SOURCE, name=NAME))
    Script.objects.filter(pk=code.script_id).update(deleted=True)
    for nodes in (1,) if cluster.scheduler.single_host else (2, 1):
        spec = JobSpec(
            script=code.script_id,
            cluster=cluster.name,
            lab=lab.name,
            environment=environment.name if environment else None,
            name=NAME,
            mode=Mode.MULTI_WORKER,
            nodes=nodes,
            gpus_per_node=int(chore.request["gpu"]),
            walltime_minutes=MINUTES,
            queue=chore.request["queue"],
            charge_account=usual_charge_account(chore.user, lab, account),
        )
        version = environment.latest if environment else None
        draft = submission.Draft(chore.user, lab, account, code, version, spec)
        if not (problems := draft.problems):
            return draft
    raise Invalid(*problems)
