"""What the portal itself keeps of a job, which outlasts the run folder."""

import os
import weakref

from jobs.errors import Forbidden, NotFound
from jobs.logs.store import Copy
from jobs.models import Attempt, ScriptVersion, User
from jobs.results import folder
from jobs.results.contents import Contents, Unavailable, joined, local_contents, text_contents
from jobs.scripts import store
from jobs.scripts.erasing import ERASED


def code(version: ScriptVersion, without: frozenset[str] = frozenset()) -> Contents:
    if not version.digest:
        raise NotFound("This code is on the cluster, and the portal has no copy.")
    if version.erased:
        raise NotFound(ERASED)
    archive = store.open_archive(version, without)

    def read(start: int, end: int) -> bytes:
        return os.pread(archive.fileno(), end - start, start)

    weakref.finalize(read, archive.close)
    return local_contents(read, os.fstat(archive.fileno()).st_size, None)


def log(attempt: Attempt, name: str, wanted: slice | None, reader: User | None = None) -> Contents:
    """From the portal's copy if it has those bytes, or else from the cluster, as `reader`."""
    copy = _copy(attempt, name)
    start, end, _ = (wanted or slice(None)).indices(size := copy.size)
    if not size and attempt.logs_deleted:
        held = "has deleted its copy of this log, and cannot get the original"
    elif attempt.is_catching_up and attempt.logs.excerpts.size_of(name) > size:
        held = "has not copied all of this log yet, and cannot get the rest"
    elif any(gap.start < end and start < gap.end for gap in copy.gaps):
        held = "kept only this log's start and end, and cannot get the rest"
    else:
        return local_contents(copy.read, size, wanted)
    try:
        path = f"attempts/{attempt.number}/logs/{name}.log"
        found = folder.get(attempt.job, reader or attempt.job.owner, path, wanted)
        if isinstance(found, Contents):
            return found
        raise NotFound("It is a folder now.")
    except (NotFound, Forbidden, Unavailable) as error:
        raise type(error)(f"Muster {held}. {error}") from None


def kept_log(attempt: Attempt, name: str) -> Contents:
    """All that the portal has, with a line in place of each gap."""
    copy = _copy(attempt, name)
    if not copy.size and attempt.logs_deleted:
        return text_contents("[Muster has deleted its copy of this log.]\n")
    parts: list[Contents] = []
    reached = 0
    for start, end in copy.held:
        if start > reached:
            note = f"\n[Muster did not keep the next {start - reached:,} bytes.]\n"
            parts.append(text_contents(note))
        parts.append(local_contents(copy.read, end, slice(start, end)))
        reached = end
    return joined(parts)


def _copy(attempt: Attempt, name: str) -> Copy:
    if name not in attempt.job.log_names:
        raise NotFound("This job has no such task.")
    return attempt.logs.log(name)
