"""A person's own files on a cluster, as the web process reaches them: through a worker's pipe.

A path is absolute, or else in the home folder. Every call may raise NotFound, Forbidden, Invalid
or one of its kinds in jobs.files.errors, and Unavailable if the cluster cannot be asked.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from django.db.models import Min
from pydantic import ValidationError

from jobs import access
from jobs.errors import Forbidden, NotFound, Problem, invalid
from jobs.files.errors import Busy, Changed, Exists, NoSpace
from jobs.files.protocol import MAX_ITEMS, MAX_PATH, DiskReply, Listing, Place, Space, Status, label
from jobs.models import Account, Cluster, Dependency, Job, User
from jobs.remote.disk_uploads import SHORT_BODY
from jobs.results import pipe
from jobs.results.contents import Contents, Unavailable
from jobs.runtime.celery_tasks import CeleryTask


@dataclass(frozen=True)
class Disk:
    user: User
    account: Account

    @classmethod
    def of(cls, user: User, cluster: Cluster) -> "Disk":
        access.cluster_to_see(user, cluster.name)
        if not (account := cluster.account_of(user)):
            raise Forbidden(f"You have no account on {cluster} yet. Connect one on its page.")
        # The demo's cluster is the computer of whoever started it, and that is its site admin.
        if account.user_id != user.pk and not (cluster.is_local and user.is_site_admin):
            raise Forbidden(
                f"Everyone shares one account on {cluster}, and its files are not yours alone. "
                "Muster shows files only in an account of your own."
            )
        return cls(user, account)

    @property
    def cluster(self) -> Cluster:
        return self.account.cluster

    def places(self) -> list[Place]:
        """Home comes first."""
        return self.ask("places", **self._main_folders()).places

    def listing(
        self, path: str, offset: int = 0, limit: int = MAX_ITEMS, search: str = ""
    ) -> Listing:
        """Folders first, then by name. With `search`, only the names that hold it."""
        offset, limit = max(offset, 0), min(limit, MAX_ITEMS)
        reply = self.ask("listing", path, offset=offset, limit=limit, search=search)
        return Listing(path=reply.path, items=reply.items, count=reply.count)

    def stat(self, paths: Sequence[str], seconds: float = pipe.PATIENCE_SECONDS) -> list[Status]:
        """One for each path, in order. Raises Unavailable once `seconds` have passed."""
        if len(paths) > MAX_ITEMS:
            raise invalid("path", f"Ask about at most {MAX_ITEMS:,} paths at once.")
        found = self.ask("stat", seconds=seconds, paths=[checked(path) for path in paths]).statuses
        if len(found) != len(paths):
            raise self._nonsense()
        return found

    def space(self, path: str) -> Space:
        reply = self.ask("space", path)
        return Space(total=reply.total, free=reply.free)

    def read(
        self, path: str, start: int | None = None, end: int | None = None, version: str = ""
    ) -> Contents:
        """A slice of a file. With the `version` that was listed, raises Changed if it has."""
        reply, contents = self._fetch("read", path, start=start, end=end, version=version)
        # A page reads all of a short range into memory, so it must get no more than that.
        if reply.length > len(range(reply.size)[start:end]):
            raise self._nonsense()
        return contents._replace(start=reply.start, size=reply.size)

    def archive(self, path: str) -> Contents:
        """A tar file, whose top folder is `name_of(path)`."""
        return self._fetch("archive", path, is_transfer=True, name=name_of(path))[1]

    def tree(self, path: str) -> Contents:
        """A line of JSON, like an Entry, for everything under a folder. No link is entered."""
        return self._fetch("tree", path, is_transfer=True)[1]

    def make_folder(self, path: str) -> str:
        """With any that are missing above it. Returns its full path."""
        return self.ask("make_folder", path).path

    def rename(self, path: str, to: str) -> str:
        """`to` is the whole new path, and is returned in full. Nothing is ever replaced."""
        return self.ask("rename", path, to=checked(to, "to"), **self._needed_folders()).path

    def delete(self, path: str) -> None:
        """A folder goes with all that it holds. Of a link, only the link goes."""
        self.ask("delete", path, **self._needed_folders())

    def ask(
        self, action: str, path: str = "", seconds: float = pipe.PATIENCE_SECONDS, **fields: Any
    ) -> DiskReply:
        return self._fetch(action, path, seconds=seconds, **fields)[0]

    def send(self, action: str, path: str, body: Contents, **fields: Any) -> DiskReply:
        request = _request(action, path, length=body.length, **fields)
        with pipe.Pipe.to(self._route(is_transfer=body.length > 0)) as way:
            reply = self._parse(way.ask(request, body))
            if reply.kind != "unavailable" and (reply.kind == "done" or body.length <= SHORT_BODY):
                way.keep()
        return self._accepted(reply)

    def _fetch(
        self,
        action: str,
        path: str,
        is_transfer: bool = False,
        seconds: float = pipe.PATIENCE_SECONDS,
        **fields: Any,
    ) -> tuple[DiskReply, Contents]:
        request = _request(action, path, **fields)
        reply, body = pipe.fetch(self._route(is_transfer), request, self._parse, seconds)
        return self._accepted(reply), Contents(body, 0, reply.length, reply.length)

    def _route(self, is_transfer: bool) -> pipe.Route:
        return pipe.Route(CeleryTask.SERVE_FILES, self.account, self.user.pk, is_transfer)

    def _main_folders(self) -> dict[str, Any]:
        return {"run_root": self.account.run_root, "variables": dict(self.account.variables)}

    def _needed_folders(self) -> dict[str, Any]:
        active = Job.objects.active().filter(account=self.account).exclude(run_folder="")
        in_use = [
            (f"the run folder of job {number}, which has not ended", folder)
            for number, folder in active.values_list("pk", "run_folder")
        ]
        read = Dependency.objects.being_read().filter(parent__account=self.account)
        readers = read.values_list("parent", "parent__run_folder").annotate(Min("job")).order_by()
        being_read = [
            (f"the output of job {parent}, which job {job} still needs", f"{folder}/output")
            for parent, folder, job in readers
            if folder
        ]
        return {"in_use": in_use, "being_read": being_read, **self._main_folders()}

    def _parse(self, line: bytes) -> DiskReply:
        try:
            reply = DiskReply.model_validate_json(line)
        except ValidationError:
            raise self._nonsense() from None
        if reply.kind == "unavailable" and not reply.path:
            raise Unavailable(f"Muster cannot reach {self.cluster}. {label(reply.message)}")
        return reply

    def _accepted(self, reply: DiskReply) -> DiskReply:
        path, said = label(reply.path), label(reply.message)
        match reply.kind:
            case "done" | "archive":
                return reply
            case "missing":
                raise NotFound(f"There is no {path} on {self.cluster}.")
            case "gone":
                raise NotFound(f"{path}: {said}")
            case "denied":
                raise Forbidden(f"{path}: {said}")
            case "unavailable":
                raise Unavailable(f"{self.cluster} cannot use {path} just now. {said}")
            case "exists":
                raise Exists(Problem("path", f"{path} already exists."))
            case "full":
                advice = "Free some space there, or choose another folder, and try again."
                raise NoSpace(Problem("path", f"There is no room for {path}. {said} {advice}"))
            case "busy":
                raise Busy(Problem("path", f"{path}: {said}"))
            case "changed":
                raise Changed(Problem("path", f"{path}: {said}"))
        raise invalid("path", f"{path}: {said}")

    def _nonsense(self) -> Unavailable:
        return Unavailable(f"The reply from {self.cluster} made no sense.")


def name_of(path: str) -> str:
    name = PurePosixPath(path).name
    return "home" if name in ("", "~", "..") else label(name)


def checked(path: str, field: str = "path") -> str:
    if len(path) > MAX_PATH:
        raise invalid(field, f"A path may have at most {MAX_PATH:,} characters.")
    if "\0" in path or any("\ud800" <= letter <= "\udfff" for letter in path):
        raise invalid(field, "The path holds a character that is not text.")
    return path


def _request(action: str, path: str, **fields: Any) -> str:
    return json.dumps({"action": action, "path": checked(path), **fields})
