"""Celery's entry points. Each takes ids, and is safe to lose or to run twice."""

from typing import Any

from celery import shared_task
from celery.signals import task_postrun
from django.core.management import call_command

from jobs import database, locks, transport
from jobs.clusters import chores
from jobs.lifecycle import admission, cancelling, following, polling, submitting
from jobs.lifecycle import sweep as sweeping
from jobs.metrics import intake, tensorboard
from jobs.notices import mail
from jobs.results import fetching
from jobs.upkeep import retention


@task_postrun.connect
def _release_the_database(**_: Any) -> None:
    database.release()


@shared_task
def sweep() -> None:
    sweeping.sweep()


@shared_task
def admit(lab_id: int) -> None:
    admission.admit(lab_id)


@shared_task
def submit(account_id: int) -> None:
    submitting.submit_due(account_id)


@shared_task
def follow(account_id: int) -> None:
    following.follow(account_id)


@shared_task
def poll(account_id: int) -> None:
    polling.poll(account_id)


@shared_task
def cancel(account_id: int) -> None:
    cancelling.cancel_due(account_id)


@shared_task
def release(attempt_id: int) -> None:
    cancelling.release(attempt_id)


@shared_task
def do_chore(chore_id: int) -> None:
    chores.perform(chore_id)


@shared_task
def hang_up(account_id: int) -> None:
    transport.disconnect(account_id)


@shared_task
def send_mail() -> None:
    mail.send_due()


@shared_task
def fetch_results(account_id: int, spool: str) -> None:
    fetching.begin(account_id, spool)


@shared_task
def send_metrics_due() -> None:
    tensorboard.send_due()


@shared_task
def fetch_metrics(account_id: int) -> None:
    with locks.held(f"metrics-{account_id}") as free:
        if free:
            intake.finish_logs(account_id)
            tensorboard.read(account_id)


@shared_task
def clear_out() -> None:
    retention.clear_out()
    call_command("clearsessions")


@shared_task
def delete_old_run_folders(account_id: int) -> None:
    retention.delete_run_folders(account_id)
