"""The tags and the note of a job, or of all a sweep's runs."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db import transaction
from django.db.models import Max, Min
from pydantic import BaseModel, ConfigDict

from jobs import audit, quotas
from jobs.models import Job, Sweep, Tag, User
from jobs.models.rows import locked, update
from jobs.planning.tags import Note, Tags
from jobs.runtime import pubsub


class JobChanges(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tags: Tags | None = None
    note: Note | None = None


class Labels(NamedTuple):
    tag_names: list[str]
    note: str


def labels_of(sweep_ids: Collection[int]) -> dict[int, Labels]:
    """What each sweep's first and last runs share, which spares a list from reading the rest."""
    if not sweep_ids:
        return {}
    runs = Job.objects.filter(sweep__in=sweep_ids).values("sweep")
    ends = runs.annotate(first=Min("pk"), last=Max("pk")).values_list("sweep", "first", "last")
    tags, notes = defaultdict(list), {}
    found = Job.objects.filter(pk__in=[pk for _, *pair in ends for pk in pair]).order_by("tags")
    for pk, note, tag in found.values_list("pk", "note", "tags__name"):
        tags[pk].append(tag)
        notes[pk] = note
    return {
        sweep_id: Labels(
            [name for name in tags[first] if name and name in tags[last]],
            notes[first] if notes[first] == notes[last] else "",
        )
        for sweep_id, first, last in ends
    }


@transaction.atomic
def change_sweep(sweep: Sweep, tags: list[str], note: str, by: User) -> None:
    """Replace what its runs share. A run keeps the tags and the note that are its own."""
    quotas.lock(sweep.lab_id)
    old = labels_of([sweep.pk])[sweep.pk]
    sweep.jobs.filter(note__in=("", old.note)).update(note=note)
    Tag.objects.filter(job__sweep=sweep, name__in=[*old.tag_names, *tags]).delete()
    ids = sweep.jobs.values_list("pk", flat=True)
    rows = (Tag(job_id=pk, name=name) for pk in ids for name in tags)
    Tag.objects.bulk_create(rows, ignore_conflicts=True)
    if by != sweep.owner:
        text = "Changed the tags or note of the job's sweep."
        audit.record(by, "job.tag", text, job=sweep.jobs.earliest("pk"))


def change(job: Job, changes: JobChanges, by: User) -> Job:
    with locked(job.pk) as job:
        if changes.note is not None:
            update(job, note=changes.note)
        if changes.tags is not None:
            job.tags.all().delete()
            Tag.objects.bulk_create(Tag(job=job, name=name) for name in changes.tags)
        if by != job.owner:
            audit.record(by, "job.tag", "Changed the job's tags or note.", job=job)
        pubsub.publish_on_commit(pubsub.job_topic(job.pk))
    return job
