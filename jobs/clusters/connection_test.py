"""The connection test's steps after the login. Each failure comes with its fix."""

import os
import shlex
from collections.abc import Iterator
from functools import partial

from django.template.defaultfilters import filesizeformat, pluralize
from pydantic import ValidationError

from jobs import access, audit
from jobs.clusters import environment_checks, trial_job
from jobs.clusters.operation_steps import StepResult, failed, passed
from jobs.frameworks import DEFAULT
from jobs.lifecycle import inventory
from jobs.models import Account, Chore, Cluster, Environment
from jobs.planning.inventory import Inventory
from jobs.schedulers import SCHEDULERS, detect
from jobs.schedulers.base import SchedulerUnavailable
from jobs.schedulers.replies import printable
from jobs.transport import Connection, connect

LABELS = ("Shell", "Python", "File transfer", "Scheduler", "Run folder", "Environment", "Trial job")
TRANSFER_BYTES = 256 * 1024
LEAST_ROOM = 1024**3
LOCAL_FOLDERS = ("/tmp/", "/dev/shm/", "/run/", "/local/")
SHELL = 'echo "$SHELL"; [ -x /bin/bash ] || exit 3'
TRANSFER = 'file=$(mktemp) && cat >"$file" && cat "$file"; status=$?; rm -f "$file"; exit $status'
# A full disk or quota often lets a file be made, and fails only when it is written.
RUN_FOLDER = """
umask 077; mkdir -p {root} && cd {root} && trial=$(mktemp -d ./test.XXXXXX) || exit 1
dd if=/dev/zero of="$trial/file" bs=1024 count=64 conv=fsync 2>&1 | grep '^dd:' >&2
size=$(wc -c <"$trial/file"); rm -rf "$trial"
[ "$size" -eq 65536 ] || exit 1
df -Pk . | awk 'NR == 2 {{ print $4 }}'
"""


def steps(chore: Chore, connection: Connection) -> Iterator[StepResult]:
    account = chore.account
    environment = _environment_of(chore)
    sound = True
    for step in (
        partial(_shell, connection),
        partial(_python, connection),
        partial(_transfer, connection),
        partial(_scheduler, chore, connection),
        partial(_run_folder, account, connection),
        partial(_environment, chore, connection, environment),
    ):
        yield (finding := step())
        sound = sound and finding.state != "failed"
    if sound:
        yield trial_job.submit(chore, environment)


def _shell(connection: Connection) -> StepResult:
    with connection.stream(SHELL) as stream:
        reply, noise = stream.finish(), printable(stream.noise)
    if reply.exit_code:
        return failed("The login node has no /bin/bash.", "Jobs need it. Ask the centre for it.")
    detail = f"The login shell is {printable(reply.stdout, 100) or 'unnamed'}."
    if not noise:
        return passed(detail)
    return StepResult(
        "succeeded",
        f"{detail} Its start-up files print the text below. Muster reads past it, "
        "though it may break scp and sftp.",
        output=noise,
    )


def _python(connection: Connection) -> StepResult:
    if not connection.python:
        return failed(
            "The login node has no Python 3.6 or newer.",
            "Muster follows logs with it. Load one in your shell's start-up file, such as "
            "~/.bashrc or ~/.cshrc, or ask the centre to install python3.",
        )
    reply = connection.run(f"{shlex.quote(connection.python)} -V")
    return passed(f"{printable(reply.stdout, 40)} is at {printable(connection.python, 200)}.")


def _transfer(connection: Connection) -> StepResult:
    data = os.urandom(TRANSFER_BYTES)
    with connection.stream(TRANSFER, in_all=120) as stream:
        stream.send(data)
        stream.close_input()
        returned = b""
        while len(returned) <= len(data) and (piece := stream.read()):
            returned += piece
        reply = stream.finish()
    if returned == data:
        return passed(f"{TRANSFER_BYTES // 1024} KB went there and back unchanged.")
    return failed(
        "A file did not come back as it was sent.",
        "Check that the login node's temporary folder has room, and that no start-up file "
        "leaves a program reading the input or printing.",
        printable(reply.stderr),
    )


def _scheduler(chore: Chore, connection: Connection) -> StepResult:
    account = chore.account
    cluster = account.cluster
    try:
        notes = ""
        if not cluster.scheduler_key:
            if (found := _detect(chore, connection)).state == "failed":
                return found
            notes, connection = found.fix, connect(account)
        scheduler = cluster.scheduler
        scheduler.parse_status(connection.run(scheduler.status_command(account.login)))
        inventory.refresh(connection, cluster)
    except SchedulerUnavailable as error:
        return failed(
            f"The scheduler on {cluster} does not answer.",
            "If its commands are not found, a site admin can name their folder in the cluster's "
            "settings, or choose another scheduler. Otherwise test again when it is back.",
            printable(str(error)),
        )
    detail = f"{scheduler.label}: {_sized(cluster.inventory)}."
    return StepResult("warning", detail, notes) if notes else passed(detail)


def _detect(chore: Chore, connection: Connection) -> StepResult:
    cluster = chore.account.cluster
    if not chore.user.is_site_admin:
        return failed("The scheduler is not known yet.", "A site admin must run this test first.")
    found = detect.parse(connection.run(detect.COMMAND, seconds=120))
    notes = " ".join(found.notes)
    # Jobs must not run on a login node only because its scheduler is down today.
    if SCHEDULERS[found.scheduler].single_host and notes:
        if not chore.request["no_scheduler"]:
            fix = "Test again when it is back. If this is one computer, tick that box below."
            return failed(notes, fix)
        notes = ""
    try:
        SCHEDULERS[found.scheduler](found.options)
    except ValidationError:
        detail = f"{found.scheduler} was found, but its settings make no sense."
        return failed(detail, "Choose the scheduler in the cluster's settings.")
    Cluster.objects.filter(pk=cluster.pk, scheduler_key="").update(
        scheduler_key=found.scheduler,
        scheduler_options=found.options,
        bin_dir=cluster.bin_dir or found.bin_dir[:500],
    )
    cluster.refresh_from_db()
    text = f"Detected {found.scheduler} {found.version}".strip()
    audit.record(chore.user, "cluster.detect", f"{text} on {cluster}.")
    return StepResult("succeeded", fix=notes)


def _sized(found: Inventory) -> str:
    counts = {"queue": len(found.queues), "node": len(found.nodes), "GPU": found.gpus}
    return ", ".join(f"{count} {noun}{pluralize(count)}" for noun, count in counts.items() if count)


def _run_folder(account: Account, connection: Connection) -> StepResult:
    root = account.expand(account.cluster.run_root)
    reply = connection.run(RUN_FOLDER.format(root=shlex.quote(root)))
    elsewhere = "a site admin can move the run folder, to scratch for example, in the settings."
    if reply.exit_code:
        fix = f"Free some space or correct its permissions. Or {elsewhere}"
        return failed(f"Nothing can be written in {root}.", fix, printable(reply.stderr))
    kilobytes = reply.stdout.strip()[:18]
    room = int(kilobytes) * 1024 if kilobytes.isdecimal() else None
    detail = f"{root} can be written" + (f", with {filesizeformat(room)} free." if room else ".")
    if room is not None and room < LEAST_ROOM:
        return StepResult(
            "warning", detail, f"Checkpoints may fill it. Free some space, or {elsewhere}"
        )
    if f"{root}/".startswith(LOCAL_FOLDERS) and len(account.cluster.inventory.nodes) > 1:
        return StepResult("warning", detail, f"Nodes seldom share this folder. If not, {elsewhere}")
    return passed(detail)


def _environment_of(chore: Chore) -> Environment | None:
    usable = access.environments_usable_by(chore.user, chore.account.cluster)
    return usable.filter(pk=chore.request.get("environment")).first() or usable.first()


def _environment(
    chore: Chore, connection: Connection, environment: Environment | None
) -> StepResult:
    if environment:
        return environment_checks.check(chore, connection, environment.latest)
    return StepResult(
        "warning",
        "There is no environment yet, so jobs get the nodes' plain python3.",
        f"Add one that has {DEFAULT.label}, under Environments.",
    )
