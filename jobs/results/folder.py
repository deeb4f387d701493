"""A job's run folder, as the web process reaches it: by asking a worker, and waiting."""

from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from pydantic import ValidationError

from jobs import access, audit
from jobs.errors import Forbidden, NotFound, invalid
from jobs.models import FINAL, Dependency, Job, User
from jobs.results import pipe
from jobs.results.contents import Contents, Unavailable
from jobs.results.protocol import MOST_ITEMS, Ask, FilesReply, Item
from jobs.runtime import pubsub
from jobs.runtime.celery_tasks import CeleryTask


class FolderListing(NamedTuple):
    items: list[Item]
    total: int


def get(
    job: Job,
    user: User | None,
    path: str,
    wanted: slice | None = None,
    offset: int = 0,
    limit: int = MOST_ITEMS,
) -> FolderListing | Contents:
    """A page of a folder's listing, or the wanted bytes of a file."""
    span = {"start": wanted.start, "end": wanted.stop} if wanted else {}
    reply, body = _ask(job, user, "get", path, offset=offset, limit=limit, **span)
    if reply.kind == "folder":
        return FolderListing(reply.items, reply.count)
    return Contents(body, reply.start, reply.length, reply.size)


def archive(job: Job, user: User, path: str) -> Contents:
    reply, body = _ask(job, user, "archive", path, name=name_of(job, path))
    return Contents(body, 0, reply.length, reply.length)


def name_of(job: Job, path: str) -> str:
    return PurePosixPath(path).name or f"job-{job.pk}"


def can_delete(job: Job) -> bool:
    return not job.is_active and (job.attempt.logs_complete or not job.attempt.is_followed)


def delete(job: Job, user: User, path: str) -> None:
    """Delete a file or a folder or, with an empty path, the whole run folder."""
    if not can_delete(job):
        raise invalid("", "Files can be deleted once the job has ended and its logs are copied.")
    path = path.strip("/")
    if path.partition("/")[0] in ("", "output"):
        _spare_what_is_being_read(job)
    _ask(job, user, "delete", path)
    if not path:
        Job.objects.filter(pk=job.pk, state__in=FINAL).update(files_deleted=True)
    message = f"Deleted {path or 'its run folder'} on the cluster."
    job.events.create(attempt_number=job.attempt.number, message=message, by=user)
    if user.pk != job.owner_id:
        audit.record(user, "job.delete_files", message, job=job)
    pubsub.publish(pubsub.job_topic(job.pk))


def _spare_what_is_being_read(job: Job) -> None:
    if reader := Dependency.objects.being_read().filter(parent=job).first():
        message = f"Job {reader.job_id} uses this job's output and has not ended."
        raise invalid("", f"{message} Cancel it first, or wait.")


def _ask(
    job: Job, user: User | None, action: str, path: str, **more: object
) -> tuple[FilesReply, AsyncIterator[bytes]]:
    _check(job, path)
    view = access.JobView(job, user)
    hidden = {
        "hidden": view.hidden_patterns,
        "hidden_paths": [f"code/{p}" for p in view.hidden_code],
        "hidden_copies": view.hidden_copies,
    }
    ask = {"action": action, "folder": job.run_folder, "path": path, **hidden, **more}
    person = user.pk if user else None
    route = pipe.Route(CeleryTask.FETCH_RESULTS, job.account, person, action == "archive")
    request = Ask.model_validate(ask)
    reply, body = pipe.fetch(route, request.model_dump_json(), partial(_parse, job, request))
    _raise_refusal(job, path, reply)
    return reply, body


def _parse(job: Job, ask: Ask, line: bytes) -> FilesReply:
    said = "The login node's reply made no sense."
    with suppress(ValidationError):
        if (reply := FilesReply.model_validate_json(line)).kind == "unavailable":
            said = reply.message
        elif reply.answers(ask):
            return reply
    raise Unavailable(f"Muster cannot reach {job.cluster}. {said}")


def _check(job: Job, path: str) -> None:
    if job.files_deleted:
        raise NotFound("This job's files have been deleted.")
    if not job.run_folder:
        raise NotFound("This job has no folder on the cluster yet.")
    if "\0" in path or len(path) > 4096 or {".", ".."} & set(path.split("/")):
        raise NotFound("There is no such file in the run folder.")


def _raise_refusal(job: Job, path: str, reply: FilesReply) -> None:
    if reply.kind == "missing" and path.strip("/"):
        raise NotFound(f"There is no {path} in the run folder.")
    if reply.kind == "missing":
        raise NotFound(f"The run folder is not on {job.cluster}. Was it purged?")
    if reply.kind == "refused":
        raise Forbidden(f"{path or 'The run folder'}: {reply.message}")
