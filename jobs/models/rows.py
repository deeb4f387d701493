"""Locking a job's row, and writing only the fields that changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Model

from jobs.models.attempts import Attempt
from jobs.models.jobs import Job


@contextmanager
def locked(job_id: int) -> Iterator[Job]:
    """A fresh copy of the job, in a transaction that keeps other writers from it."""
    with transaction.atomic():
        # Apart from the joins, which PostgreSQL would not read again after waiting for the lock.
        if transaction.get_connection().features.has_select_for_update:
            list(Job.objects.select_for_update(no_key=True).filter(pk=job_id).values("pk"))
        yield Job.objects.for_display().get(pk=job_id)


@contextmanager
def locked_attempt(attempt: Attempt) -> Iterator[Attempt]:
    with locked(attempt.job_id) as job:
        yield job.attempt if job.current_id == attempt.pk else job.attempts.get(pk=attempt.pk)


def update(row: Model, **fields: Any) -> bool:
    """Write the fields that differ, and return whether any did."""
    changed = {name: value for name, value in fields.items() if getattr(row, name) != value}
    for name, value in changed.items():
        setattr(row, name, value)
    row.save(update_fields=changed)
    return bool(changed)
