"""Requests to delete many run folders at once. Workers do it, in jobs.upkeep.retention."""

from collections import Counter
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from jobs import audit, notices
from jobs.models import Account, Clearance, Condition, Job, Lab, Topic, User
from jobs.quotas.messages import counted
from jobs.runtime import dispatch
from jobs.runtime.celery_tasks import CeleryTask


def kept(lab: Lab) -> QuerySet[Job]:
    """The jobs that have a folder on a cluster, and no order to delete it."""
    return lab.jobs.filter(files_deleted=False, current__clearance=None).exclude(run_folder="")


def ended_before(lab: Lab, moment: datetime, username: str = "") -> QuerySet[Job]:
    jobs = kept(lab).filter(ended__lt=moment)
    return jobs.filter(owner__username=username) if username else jobs


def pending(lab: Lab) -> QuerySet[Clearance]:
    return Clearance.objects.filter(
        attempt__in=lab.jobs.filter(files_deleted=False).values("current")
    )


def obstacles(lab: Lab) -> list[str]:
    """Why folders that were ordered deleted are still there, a sentence for each account."""
    account = "attempt__job__account"
    troubled = pending(lab).exclude(problem="", **{f"{account}__condition": Condition.FINE})
    rows = troubled.values_list(f"{account}__login", f"{account}__condition", "problem")
    return sorted(
        {
            login: f"{login}: {problem or Condition(condition).label}"
            for login, condition, problem in rows
        }.values()
    )


@transaction.atomic
def clear(lab: Lab, jobs: QuerySet[Job], by: User) -> int:
    """Return how many folders will go. That of a job which is still stopping goes once it has."""
    rows = list(jobs.values_list("current", "owner", "owner__username", "account"))
    if not rows:
        return 0
    attempts, owners, names, accounts = zip(*rows, strict=True)
    orders = [Clearance(attempt_id=attempt, by=by) for attempt in attempts]
    Clearance.objects.bulk_create(orders, ignore_conflicts=True, batch_size=500)
    whose = ", ".join(f"{count} of {name}" for name, count in sorted(Counter(names).items()))
    audit.record(by, "lab.clear_folders", f"Ordered run folders deleted: {whose}.", lab)
    _tell(Counter(owners), lab, by)
    for account in Account.objects.worth_trying().filter(pk__in=set(accounts)):
        dispatch.send(CeleryTask.DELETE_OLD_RUN_FOLDERS, account.pk, account=account)
    return len(rows)


@transaction.atomic
def withdraw(lab: Lab, by: User) -> None:
    if count := pending(lab).delete()[0]:
        text = f"Withdrew the order to delete {counted(count, 'run folder')}."
        audit.record(by, "lab.keep_folders", text, lab)


def _tell(counts: Counter[int], lab: Lab, by: User) -> None:
    key, text = f"folders:{timezone.now().isoformat()}", "The jobs' logs, metrics and charges stay."
    for owner, count in counts.items():
        if owner != by.pk:
            title = f"{by} is deleting {counted(count, 'run folder')} of yours"
            notices.tell([owner], Topic.ATTENTION, key, title, text, lab)
