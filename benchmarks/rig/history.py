"""A year of a lab's past jobs, written straight into its database. It needs Django set up."""

import random
from collections import Counter
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from itertools import islice

from django.core.management.color import no_style
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from jobs import submission
from jobs.models import (
    Account,
    Attempt,
    AttemptSummary,
    AuditEntry,
    DailyUse,
    Job,
    Lab,
    LedgerLine,
    Notice,
    Script,
    State,
    Topic,
)

YEAR, RUN = timedelta(days=365), timedelta(hours=1)
MODELS = ("resnet50", "bert-base", "unet", "vit-small", "lstm", "wav2vec", "gpt-tiny")
STATES = {State.SUCCEEDED: 70, State.FAILED: 15, State.CANCELLED: 10, State.TIMED_OUT: 5}
BATCH = 2000


def write(count: int) -> None:
    """Each job has its attempt, summary, charge, audit entry and unread notice."""
    random.seed(0)
    accounts = list(Account.objects.select_related("user").order_by("user"))
    script = Script.objects.exclude(example="").first()
    assert script
    assert accounts[0].user
    spec = {"script": script.pk, "cluster": "falcon", "mode": "parameter-server", "nodes": 3}
    spec["environment"] = "tf"
    draft, now = submission.draft(accounts[0].user, spec), timezone.now()
    shared = {
        "lab": draft.lab,
        "cluster": draft.cluster,
        "script_version": draft.script_version,
        "environment_version": draft.environment_version,
        "spec_data": draft.spec.model_dump(mode="json"),
        "plan_data": draft.plan.model_dump(mode="json"),
    }
    jobs = (
        _job(number, random.choice(accounts), now - RUN - YEAR * (1 - number / count), shared)
        for number in range(1, count + 1)
    )
    use: Counter[tuple[date, int]] = Counter()
    with transaction.atomic():
        while batch := list(islice(jobs, BATCH)):
            _save(batch)
            use.update((job.created.date(), job.owner_id) for job in batch)
        DailyUse.objects.bulk_create(
            DailyUse(lab=draft.lab, cluster=draft.cluster, day=day, user_id=user, gpu_hours=3 * n)
            for (day, user), n in use.items()
        )
    for statement in connection.ops.sequence_reset_sql(no_style(), [Job, Attempt]):
        connection.cursor().execute(statement)
    if connection.vendor == "postgresql":  # as its autovacuum would have, over that year
        connection.cursor().execute("VACUUM ANALYZE")


def count_queries(paths: list[str]) -> list[int]:
    browser = Client(headers={"Host": "127.0.0.1"})
    browser.force_login(Lab.objects.get().memberships.get(is_admin=True).user)
    counts = []
    for path in paths:
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(path).status_code == 200
        counts.append(len(queries))
    return counts


def _job(number: int, account: Account, began: datetime, shared: Mapping[str, object]) -> Job:
    (state,) = random.choices(list(STATES), list(STATES.values()))
    return Job(
        pk=number,
        current_id=number,
        name=f"{random.choice(MODELS)} lr={random.random() / 100:.5f} run{number}",
        token=f"m{number:010}",
        owner_id=account.user_id,
        account=account,
        state=state,
        gpus=3,
        gpu_hours=3,
        walltime_minutes=120,
        created=began,
        started=began,
        ended=began + RUN,
        **shared,
    )


def _save(jobs: list[Job]) -> None:
    Job.objects.bulk_create(jobs)
    attempts, lines, entries, notices = zip(*map(_rows_of, jobs), strict=True)
    Attempt.objects.bulk_create(attempts)
    AttemptSummary.objects.bulk_create(
        AttemptSummary(
            attempt_id=job.pk, lab_id=job.lab_id, user_id=job.owner_id, started=job.started
        )
        for job in jobs
    )
    LedgerLine.objects.bulk_create(lines)
    AuditEntry.objects.bulk_create(entries)
    Notice.objects.bulk_create(notices)


def _rows_of(job: Job) -> tuple[Attempt, LedgerLine, AuditEntry, Notice]:
    began, ended, its_id = job.created, job.created + RUN, str(5_000_000 + job.pk)
    about = {"job_id": job.pk, "lab_id": job.lab_id}
    times = {"started": began, "ended": ended, "ran_from": began, "ran_until": ended}
    attempt = Attempt(
        pk=job.pk, job_id=job.pk, number=1, token=job.token, scheduler_id=its_id, **times
    )
    attempt.outcome, attempt.logs_complete = job.state, True
    line = LedgerLine(kind="charge", user_id=job.owner_id, attempt_id=job.pk, gpus=3, **about)
    line.began, line.ended, line.gpu_hours = began, ended, 3
    entry = AuditEntry(by_id=job.owner_id, action="job.submit", scheduler_id=its_id, **about)
    entry.text = f"Submitted attempt 1. It is job {its_id} there."
    notice = Notice(user_id=job.owner_id, topic=Topic.JOB_ENDED, key=f"ended:{job.pk}", **about)
    notice.title = f"{job.name}: {job.state}"
    return attempt, line, entry, notice
