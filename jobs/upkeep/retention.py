"""Deleting old logs and run folders, where the site asks for it. Jobs and the ledger stay."""

import logging
import shutil
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from jobs import dispatch, locks
from jobs.lifecycle import states
from jobs.models import Account, Job
from jobs.remote import files
from jobs.results.messages import Ask
from jobs.transport import ErrandFailed, TransportError, connect

# Of each kind, in one go. The rest wait for the next.
MOST = 200

logger = logging.getLogger(__name__)


def clear_out() -> None:
    for job_id in (
        _old(settings.MUSTER_KEEP_LOGS_DAYS)
        .filter(logs_deleted=False)[:MOST]
        .values_list("pk", flat=True)
    ):
        _delete_logs(job_id)
    for account in Account.objects.worth_trying().filter(pk__in=_old_folders().values("account")):
        dispatch.send("delete_old_run_folders", account.pk, account=account)


def delete_run_folders(account_id: int) -> None:
    account = Account.objects.select_related("cluster").get(pk=account_id)
    with locks.held(f"retention-{account_id}") as free:
        for job in _old_folders().filter(account=account)[:MOST] if free else ():
            # Marked first, so that it cannot be resumed into a folder that is going.
            if _old_folders().filter(pk=job.pk).update(files_deleted=True) and not _deleted(
                account, job
            ):
                Job.objects.filter(pk=job.pk).update(files_deleted=False)


def _old(days: float) -> QuerySet[Job]:
    if not days:
        return Job.objects.none()
    before = timezone.now() - timedelta(days=days)
    return Job.objects.filter(ended__lt=before, gpu_hours__isnull=False)


def _old_folders() -> QuerySet[Job]:
    old = _old(settings.MUSTER_KEEP_RUN_FOLDERS_DAYS)
    return old.filter(files_deleted=False).exclude(run_folder="")


def _delete_logs(job_id: int) -> None:
    with states.locked(job_id) as job:
        if not job.is_active:
            for attempt in job.attempts.all():
                shutil.rmtree(attempt.logs.folder, ignore_errors=True)
            states.update(job, logs_deleted=True)
            states.note(job, _sentence("The portal's copies of its logs were", "LOGS"))


def _deleted(account: Account, job: Job) -> bool:
    ask = Ask(action="delete", folder=job.run_folder, path="")
    try:
        reply = connect(account).errand(files, ask.model_dump(), seconds=600)
    except (TransportError, ErrandFailed) as error:
        reply = str(error)
    if not (isinstance(reply, dict) and reply.get("kind") in ("deleted", "missing")):
        logger.warning("%s was not deleted: %s", job.run_folder, reply)
        return False
    states.note(job, _sentence("Its run folder was", "RUN_FOLDERS"))
    return True


def _sentence(subject: str, kind: str) -> str:
    return f"{subject} deleted after {getattr(settings, f'MUSTER_KEEP_{kind}_DAYS'):g} days."
