"""The tags and the note of a job, or of all a sweep's runs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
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
    """Those of most of a sweep's first, middle and last runs. A list cannot read them all."""
    if not sweep_ids:
        return {}
    runs = Job.objects.filter(sweep__in=sweep_ids)
    ends = runs.values("sweep").annotate(first=Min("pk"), last=Max("pk"))
    ids = [pk for a, z in ends.values_list("first", "last") for pk in (a, (a + z) // 2, z)]
    samples = defaultdict(list)
    for job in Job.objects.filter(pk__in=ids).only("sweep", "note").prefetch_related("tags"):
        samples[job.sweep_id].append(job)
    return {sweep_id: _usual(samples[sweep_id]) for sweep_id in sweep_ids}


def _usual(jobs: list[Job]) -> Labels:
    def of_most(values: Iterable[str]) -> list[str]:
        return [value for value, count in Counter(values).items() if 2 * count > len(jobs)]

    notes = of_most(job.note for job in jobs)
    return Labels(of_most(name for job in jobs for name in job.tag_names), "".join(notes))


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
