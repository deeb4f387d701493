"""Cluster operations (`Chore` rows): a login, then steps that someone watches in the browser."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from jobs import submission, transport
from jobs.clusters import (
    accounts,
    connection_test,
    environment_checks,
    git_clone,
    key_renewal,
    login_failures,
    module_listing,
    offers,
    prompts,
    trial_job,
    unpacking,
    url_fetch,
)
from jobs.clusters.operation_steps import StepResult, Stopped, failed, passed, report
from jobs.errors import invalid
from jobs.models import Account, Chore, EnvironmentVersion, User
from jobs.runtime import dispatch, locks
from jobs.runtime.celery_tasks import CeleryTask
from jobs.schedulers.replies import printable

# Each holds a worker's thread and a channel for minutes.
HEAVY = (Chore.Kind.CHECK, Chore.Kind.BUILD, Chore.Kind.FETCH, Chore.Kind.UNPACK, Chore.Kind.CLONE)
MOST_HEAVY = 3
# Centres ban an address after a few refusals, and all of the portal's users share one.
MOST_REFUSALS, REFUSALS_COUNT_FOR = 5, timedelta(minutes=5)
KEPT_FOR = timedelta(days=30)
RESEND_AFTER = timedelta(seconds=5)


class Routine(NamedTuple):
    labels: tuple[str, ...]
    # It yields a finding for each label. Where it stops early, the rest are skipped.
    steps: Callable[[Chore, transport.Connection], Iterator[StepResult]]


class Step(NamedTuple):
    label: str
    finding: StepResult


ROUTINES: dict[str, Routine] = {
    Chore.Kind.GREET: Routine((), lambda *_: iter(())),
    Chore.Kind.TEST: Routine(connection_test.LABELS, connection_test.steps),
    Chore.Kind.CONNECT: Routine(("Staying connected",), prompts.connect_steps),
    Chore.Kind.RENEW: Routine(key_renewal.LABELS, key_renewal.steps),
    Chore.Kind.CHECK: Routine(("Check",), environment_checks.check_steps),
    Chore.Kind.BUILD: Routine(("Build", "Check"), environment_checks.build_steps),
    Chore.Kind.MODULES: Routine(("Modules",), module_listing.steps),
    Chore.Kind.FETCH: Routine(("Fetch",), url_fetch.steps),
    Chore.Kind.UNPACK: Routine(("Unpack",), unpacking.steps),
    Chore.Kind.CLONE: Routine(("Clone",), git_clone.steps),
}


@transaction.atomic
def start(
    kind: Chore.Kind,
    account: Account,
    by: User,
    version: EnvironmentVersion | None = None,
    **request: object,
) -> Chore:
    """The same thing asked for twice is done once."""
    if kind == Chore.Kind.CONNECT:
        _require_prompts(account, by)
    if kind == Chore.Kind.RENEW:
        _require_renewable(account, by)
    User.objects.select_for_update(no_key=True).get(pk=by.pk)
    under_way = [chore for chore in map(revive, by.chores.filter(ended=None)) if not chore.ended]
    for chore in under_way:
        is_alike = chore.kind == kind and chore.account == account
        if is_alike and (kind not in HEAVY or (chore.version, chore.request) == (version, request)):
            return chore
    running = [chore for chore in under_way if chore.started and chore.kind in HEAVY]
    if kind in HEAVY and len(running) >= MOST_HEAVY:
        raise invalid(
            "", f"You have {MOST_HEAVY} checks or builds running, or fetches. Let one end first."
        )
    _require_patience(account, by)
    # A build is the record of its environment's packages.
    by.chores.filter(ended__lt=timezone.now() - KEPT_FOR).exclude(kind=Chore.Kind.BUILD).delete()
    chore = by.chores.create(kind=kind, account=account, version=version, request=request)
    _send(chore)
    return chore


@transaction.atomic
def accept_offer(chore: Chore, step: str, by: User) -> Chore:
    """Take the settings that this step of a connection test offers, and run the test again."""
    offer = dict(steps_of(chore)).get(step, StepResult("skipped")).offer
    if not offer or not chore.ended:
        raise invalid("", "That step offers no settings. Test the connection again.")
    offers.accept(offers.SettingsOffer(**offer), chore.account, by)
    if chore.trial:
        submission.cancel(chore.trial, by)
    return start(Chore.Kind.TEST, chore.account, by, **chore.request)


def stop(chore: Chore) -> None:
    chore.refresh_from_db()
    _end(chore, StepResult("skipped", "Stopped."))
    prompts.abandon(chore)
    if chore.trial:
        submission.cancel(chore.trial, chore.user)


def revive(chore: Chore) -> Chore:
    """Make up for a lost message or a killed worker. A login is never repeated unasked."""
    if chore.ended:
        return chore
    if not chore.started:
        if timezone.now() - chore.created > RESEND_AFTER:
            _send(chore)
    elif not locks.is_held(_lock_name(chore.pk)):
        chore.refresh_from_db()
        _end(chore, failed("This was cut short: Muster's worker stopped.", "Run it again."))
        locks.path_of(_lock_name(chore.pk)).unlink(missing_ok=True)
        chore.refresh_from_db()
    return chore


def steps_of(chore: Chore) -> list[Step]:
    labels = ("Login", *(chore.labels or ROUTINES[chore.kind].labels))
    findings = [StepResult(**finding) for finding in chore.findings]
    if chore.trial:
        elsewhere = chore.request.get("other_run_root", "")
        findings[len(labels) - 1 :] = [trial_job.finding_of(chore.trial, elsewhere)]
    if chore.started and not chore.ended:
        findings.append(StepResult("running"))
    findings += [StepResult("skipped" if chore.ended else "pending")] * len(labels)
    return [Step(*pair) for pair in zip(labels, findings, strict=False)]


def is_live(chore: Chore) -> bool:
    return not chore.ended or bool(chore.trial and chore.trial.is_active)


def perform(chore_id: int) -> None:
    with locks.held(_lock_name(chore_id)) as free:
        if not free:
            return
        waiting = Chore.objects.filter(pk=chore_id, started=None, ended=None)
        if waiting.update(started=timezone.now()):
            chore = Chore.objects.select_related("account__cluster", "user").get(pk=chore_id)
            with suppress(Stopped):
                for finding in _findings(chore):
                    report(chore, findings=[*chore.findings, asdict(finding)])
                report(chore, ended=timezone.now(), question={})
        locks.path_of(_lock_name(chore_id)).unlink(missing_ok=True)


def _findings(chore: Chore) -> Iterator[StepResult]:
    account = chore.account
    relay = prompts.Relay(chore) if chore.kind == Chore.Kind.CONNECT else None
    logged_in = passed(f"Logged in as {account.login}.")
    try:
        connection = transport.connect(account, asked=True, answer=relay)
    except transport.TransportError as error:
        report(chore, login_refused=isinstance(error, transport.SignInNeeded))
        if isinstance(error, transport.NoShell):
            yield logged_in
        yield login_failures.explain(account, error, prompted=bool(relay and relay.rounds))
        return
    yield logged_in
    try:
        yield from ROUTINES[chore.kind].steps(chore, connection)
    except transport.TransportError as error:
        yield failed(printable(str(error)), "Run it again.")


def _require_prompts(account: Account, by: User) -> None:
    accounts.require_may_change(by, account)
    if not account.cluster.allow_prompts:
        raise invalid("", f"A site admin has not allowed Connect for {account.cluster}.")


def _require_renewable(account: Account, by: User) -> None:
    accounts.require_may_change(by, account)
    if not key_renewal.is_possible(account):
        raise invalid("", "A signed key, or one that is on a jump host too, is replaced by hand.")


def _require_patience(account: Account, by: User) -> None:
    since = max(timezone.now() - REFUSALS_COUNT_FOR, account.connected_at or by.date_joined)
    refused = by.chores.filter(account=account, login_refused=True, created__gt=since)
    if refused.count() >= MOST_REFUSALS:
        raise invalid(
            "",
            f"{account.cluster} has refused {MOST_REFUSALS} logins in a row, and more could get "
            "the portal's address banned. Wait five minutes.",
        )


def _end(chore: Chore, last: StepResult) -> None:
    Chore.objects.filter(pk=chore.pk, ended=None).update(
        ended=timezone.now(), question={}, findings=[*chore.findings, asdict(last)]
    )


def _send(chore: Chore) -> None:
    dispatch.send(CeleryTask.RUN_CLUSTER_OPERATION, chore.pk, account=chore.account)


def _lock_name(chore_id: int) -> str:
    return f"chore-{chore_id}"
