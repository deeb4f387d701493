"""One batched question to an account's scheduler. A failed or unparsable one changes nothing."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from jobs.lifecycle import (
    entitlements,
    inventory,
    lost_jobs,
    outages,
    poll_results,
    poll_schedule,
    states,
)
from jobs.lifecycle.account_locks import account_lock, isolated
from jobs.lifecycle.poll_results import WAITING, PollResult
from jobs.models import Account, Attempt, Job
from jobs.models.rows import update
from jobs.runtime import pubsub
from jobs.runtime.celery_tasks import CeleryTask
from jobs.schedulers.base import Phase, SchedulerUnavailable, Status
from jobs.transport import Connection, Unreachable, connect

STOPPABLE = (Phase.QUEUED, Phase.STUCK, Phase.RUNNING)
# After its verdict, a job has this long to clean up and leave the queue by itself.
CLEAN_UP = timedelta(seconds=15)
MOST_OUTSIDE_JOBS = 500


@account_lock(CeleryTask.POLL)
def poll(account: Account) -> None:
    if account.poll_due > timezone.now():
        return
    connection = connect(account)
    _set_clock(connection, account)
    poll_schedule.begin_poll(account, idle=not _submitted(account).exists())
    inventory.refresh_if_due(connection, account.cluster)
    attempts, asked_at = _open_attempts(account), timezone.now()
    try:
        listing = _listing(connection, account)
    except (SchedulerUnavailable, Unreachable) as error:
        if isinstance(error, SchedulerUnavailable):
            outages.note_unanswered_poll(account, asked_at)
        _report(account, str(error)[:2000] or "No answer.")
        return
    seen = _results(connection, account, attempts, listing, asked_at)
    _apply(seen, asked_at)
    _report(account, "")
    if unwanted := sorted(set(_unwanted(seen, listing))):
        connection.run(account.cluster.scheduler.cancel_command(unwanted))
    lost_jobs.look_for(connection, account, listing)
    update(account, polled_at=asked_at, outside_jobs=_outside_jobs(account, listing))
    entitlements.refresh_if_due(connection, account)


def _submitted(account: Account) -> QuerySet[Attempt]:
    return Attempt.objects.open().filter(job__account=account, submit_tries__gt=0)


def _open_attempts(account: Account) -> list[Attempt]:
    found = list(_submitted(account).select_related("job").defer("batch_script").order_by("pk"))
    for attempt in found:
        attempt.job.account = account
    return found


def _set_clock(connection: Connection, account: Account) -> None:
    with connection.stream("read _; date +%s.%N") as stream:
        sent = time.time()
        stream.send(b"\n")
        said, heard = stream.read_line(), time.time()
    with suppress(ValueError):
        offset = float(said.rstrip(b".N\n")) - (sent + heard) / 2  # BSD's date has no %N
        # Within the round trip it is only noise, which would shift every time that is stored.
        if max(heard - sent, 0.25) < abs(offset - account.clock_offset) and abs(offset) < 10**9:
            update(account, clock_offset=offset)


def _listing(connection: Connection, account: Account) -> dict[str, Status]:
    scheduler = account.cluster.scheduler
    return scheduler.parse_status(connection.run(scheduler.status_command(account.login)))


def _results(
    connection: Connection,
    account: Account,
    attempts: list[Attempt],
    listing: dict[str, Status],
    asked_at: datetime,
) -> list[PollResult]:
    by_name: dict[str, list[Status]] = {}
    for status in listing.values():
        by_name.setdefault(status.name, []).append(status)
    seen = [PollResult(each, asked_at, _listed(each, listing, by_name)) for each in attempts]
    return _with_reasons(connection, account, _with_history(connection, account, seen))


def _listed(
    attempt: Attempt, listing: dict[str, Status], by_name: dict[str, list[Status]]
) -> Status | None:
    """The name decides. An id that came from the run folder could be another job's."""
    namesakes = by_name.get(attempt.token, [])
    own = listing.get(attempt.scheduler_id)
    if own and own.name in (attempt.token, ""):
        # Of two copies, the one that the run folder's lock turned away is over at once.
        rivals = (each for each in namesakes if each.phase == Phase.RUNNING)
        return next(rivals, own) if own.phase == Phase.FAILED else own
    return min(namesakes, key=lambda status: status.phase != Phase.RUNNING, default=None)


def _with_history(
    connection: Connection, account: Account, seen: list[PollResult]
) -> list[PollResult]:
    def is_wanted(result: PollResult) -> bool:
        attempt = result.attempt
        gone = not result.listed and not attempt.scheduler_ended
        return bool(attempt.scheduler_id) and (gone or attempt.outcome == states.REQUEUED)

    def with_runs(result: PollResult) -> PollResult:
        attempt = result.attempt
        if history is None:
            return replace(result, runs=None)
        runs = history.get(attempt.scheduler_id, [])
        return replace(result, runs=[run for run in runs if run.name in (attempt.token, "")])

    ids = sorted({result.attempt.scheduler_id for result in seen if is_wanted(result)})
    history = _history(connection, account, ids)
    return [with_runs(result) if is_wanted(result) else result for result in seen]


def _history(
    connection: Connection, account: Account, ids: Sequence[str]
) -> dict[str, list[Status]] | None:
    scheduler = account.cluster.scheduler
    if not ids or not (command := scheduler.history_command(account.login, ids)):
        return {}
    try:
        return scheduler.parse_history(connection.run(command))
    except (SchedulerUnavailable, Unreachable):
        return None


def _with_reasons(
    connection: Connection, account: Account, seen: list[PollResult]
) -> list[PollResult]:
    scheduler = account.cluster.scheduler
    waiting = [each.listed for each in seen if each.listed and each.listed.phase in WAITING]
    if not waiting or not (command := scheduler.reasons_command(waiting)):
        return seen
    try:
        explained = {
            each.id: each for each in scheduler.parse_reasons(connection.run(command), waiting)
        }
    except (SchedulerUnavailable, Unreachable):
        return seen
    return [
        replace(each, listed=explained.get(each.listed.id, each.listed)) if each.listed else each
        for each in seen
    ]


def _apply(seen: list[PollResult], asked_at: datetime) -> None:
    still_running = []
    for result in seen:
        if not poll_results.is_routine(result):
            with isolated(result.attempt):
                poll_results.apply(result)
        elif result.attempt.phase == Phase.RUNNING:
            still_running.append(result.attempt.pk)
    if still_running:
        Attempt.objects.filter(pk__in=still_running, ended=None).update(seen_running_at=asked_at)


def _unwanted(seen: list[PollResult], listing: dict[str, Status]) -> Iterator[str]:
    """Jobs that a cancel missed, that outstay their verdict, or that are a second copy."""
    kept = {}
    for result in seen:
        attempt = result.attempt
        if result.listed and attempt.outcome != states.REQUEUED and not attempt.look_due:
            overdue = attempt.ended and result.asked_at - attempt.ended > CLEAN_UP
            # On Torque 6.1, a qdel then can leave an ended job on several nodes stuck in R.
            outstays = overdue and not outages.is_catching_up(attempt, result.asked_at)
            missed = (
                attempt.cancel_sent_at and result.asked_at - attempt.cancel_sent_at > CLEAN_UP / 5
            )
            kept[attempt.token] = None if outstays or missed else result.listed
    for status in listing.values():
        if status.name in kept and status.phase in STOPPABLE:
            keep = kept[status.name]
            if not keep or (status.id != keep.id and status.phase in WAITING):
                yield status.id


def _outside_jobs(account: Account, listing: dict[str, Status]) -> list[dict[str, Any]]:
    active = [status for status in listing.values() if status.phase in STOPPABLE]
    # By cluster, not by account: two people's accounts can have one login.
    ours = Attempt.objects.open().filter(job__cluster=account.cluster)
    tokens = set(ours.values_list("token", flat=True)) if active else set()
    return [
        {
            "id": status.id,
            "name": status.name,
            "phase": status.phase.value,
            "gpus": status.gpus,
            "started": status.started
            and account.portal_time(status.started.timestamp()).isoformat(),
        }
        for status in active
        if status.name not in tokens
    ][:MOST_OUTSIDE_JOBS]


def _report(account: Account, problem: str) -> None:
    changed = bool(problem) != bool(account.poll_problem)
    update(account, poll_problem=problem)
    if changed:
        for job_id in Job.objects.active().filter(account=account).values_list("pk", flat=True):
            pubsub.publish(pubsub.job_topic(job_id))
