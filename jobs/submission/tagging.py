"""Changing a job's tags and its note."""

from pydantic import BaseModel, ConfigDict

from jobs import audit
from jobs.models import Job, Tag, User
from jobs.models.rows import locked, update
from jobs.planning.tags import Note, Tags
from jobs.runtime import pubsub


class JobChanges(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tags: Tags | None = None
    note: Note | None = None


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
