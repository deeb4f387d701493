"""Browses and changes an account's own files. It runs on the login node.

It answers requests until its input ends. Each request and each reply is a line of JSON, followed by
as many bytes as its `length` says. Links are followed to browse and read, but never to delete,
rename or pack.
"""

import errno
import json
import os
import shutil
import stat
import sys
from contextlib import suppress
from typing import Any, BinaryIO, Iterator, List

from jobs.remote.disk_paths import (
    as_text,
    full_path,
    holds_secrets,
    is_partial,
    is_secret,
    rename_if_free,
    target_of,
)
from jobs.remote.disk_places import places
from jobs.remote.disk_uploads import Body, Declined, PartialFile
from jobs.remote.files import (
    WITHHELD,
    Json,
    Refused,
    RunFolder,
    closing,
    kind_of,
    natural_order,
    widen,
)

# Past this, numbers in names are sorted as text, which is many times quicker.
MAX_SORTED_NATURALLY = 50000
MAX_TREE = 1000000
KINDS_OF_ERROR = {
    errno.ENOENT: "missing",
    errno.EEXIST: "exists",
    errno.ENOSPC: "full",
    errno.EDQUOT: "full",
    errno.EFBIG: "full",
    errno.EACCES: "denied",
    errno.EPERM: "denied",
    errno.EROFS: "denied",
    errno.EIO: "unavailable",
    errno.ESTALE: "unavailable",
}


class Folder(RunFolder):
    """Any folder, to be packed or read from as a run folder is."""

    def __init__(self, path: str, out: BinaryIO) -> None:
        super().__init__(os.path.realpath(path), [], out)

    def hides(self, path: List[str]) -> bool:
        whole = os.path.join(self.root, self.name, *path)
        return is_secret(whole) or is_partial(whole)

    def names(self, folder: int, path: List[str]) -> List[str]:
        """What cannot be read is named now, since later the archive could only be cut off."""
        names = super().names(folder, path)
        for name in names:
            whole = os.path.join(self.root, self.name, *path, name)
            if not os.access(name, os.R_OK, dir_fd=folder) and not os.path.islink(whole):
                raise Declined("denied", f"You may not read {as_text(whole)}.")
        return names


class Request:
    def __init__(self, fields: Json, source: BinaryIO, out: BinaryIO) -> None:
        self.fields = fields
        self.path = full_path(fields.get("path", ""))
        self.body = Body(source, fields.get("length", 0))
        self.reply = Folder("/", out)  # for its ways of answering, until one is packed

    def places(self) -> Json:
        found = places(self.fields["run_root"], self.fields["variables"])
        return {"places": [{"name": as_text(name), "path": as_text(path)} for name, path in found]}

    def listing(self) -> Json:
        names = sorted_names(self.path, self.fields["search"].lower())
        start = self.fields["offset"]
        paths = [os.path.join(self.path, name) for name in names[start:][: self.fields["limit"]]]
        return {"items": list(entries(paths)), "count": len(names)}

    def stat(self) -> Json:
        return {"statuses": [status(full_path(path)) for path in self.fields["paths"]]}

    def space(self) -> Json:
        found = os.statvfs(nearest(self.path))
        total, free = found.f_blocks * found.f_frsize, found.f_bavail * found.f_frsize
        return {"total": total, "free": max(free, 0)}

    def read(self) -> None:
        if is_secret(os.path.realpath(self.path)):
            raise Declined("denied", WITHHELD)
        if kind_of(os.stat(self.path)) != "file":
            raise Refused("It is not a file.")
        with closing(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)) as descriptor:
            found = os.fstat(descriptor)
            if self.fields["version"] not in ("", version_of(found)):
                raise Declined("changed", "It has changed since it was listed.")
            start, end, _ = slice(self.fields["start"], self.fields["end"]).indices(found.st_size)
            length = max(end - start, 0)
            heading = {"size": found.st_size, "start": start, "version": version_of(found)}
            self.reply.answer(dict(heading, kind="done", length=length))
            self.reply.send(descriptor, start, length)

    def archive(self) -> None:
        if os.path.realpath(self.path) == "/":
            raise Refused("Choose a folder inside it.")
        self.reply = Folder(self.path, self.reply.out)
        self.reply.archive([], {"name": self.fields["name"]})

    def tree(self) -> None:
        """A line for everything under a folder, each named by its path from there."""
        lines = []
        for folder, folders, names in os.walk(self.path, onerror=reraise):
            real = os.path.realpath(folder)
            shown = [name for name in folders + names if not is_secret(os.path.join(real, name))]
            for item in entries([os.path.join(folder, name) for name in shown]):
                inside = as_text(folder[len(self.path) :].strip("/"))
                item["name"] = os.path.join(inside, item["name"])
                lines.append(json.dumps(item).encode() + b"\n")
            if len(lines) > MAX_TREE:
                raise Refused(f"It holds over {MAX_TREE:,} files. Take it in parts.")
        self.reply.answer({"kind": "done", "length": sum(map(len, lines))})
        self.reply.out.writelines(lines)

    def make_folder(self) -> Json:
        os.makedirs(self.path)
        return {}

    def rename(self) -> Json:
        self.spare_what_is_needed()
        if holds_secrets(self.path):
            raise Refused("It holds a job's secrets, which Muster removes once the job has ended.")
        target = full_path(self.fields["to"])
        try:
            rename_if_free(self.path, target)
        except OSError as error:
            if error.errno == errno.EXDEV:
                raise Refused("It cannot be moved to another file system.") from None
            if error.errno == errno.EINVAL:
                raise Refused("A folder cannot be moved into itself.") from None
            raise OSError(error.errno, error.strerror, target) from None
        return {"path": as_text(target)}

    def delete(self) -> Json:
        self.spare_what_is_needed()
        if stat.S_ISDIR(os.lstat(self.path).st_mode):
            shutil.rmtree(self.path, onerror=stop_deleting)
        else:
            os.unlink(self.path)
        return {}

    def upload(self) -> Json:
        return PartialFile(self.path, self.fields).write(self.body)

    def upload_offset(self) -> Json:
        return PartialFile(self.path, self.fields).progress()

    def abandon_upload(self) -> Json:
        return PartialFile(self.path, self.fields).remove()

    def spare_what_is_needed(self) -> None:
        os.lstat(self.path)
        folder, name = os.path.split(self.path)
        real = os.path.join(os.path.realpath(folder), name)
        if os.path.dirname(real) == "/" or os.path.ismount(real):
            raise Refused("It is one of the cluster's own folders.")
        own = places(self.fields["run_root"], self.fields["variables"])
        needed = [("one of your account's main folders", path) for _, path in own]
        needed += [("the key by which Muster logs in", full_path("~/.ssh/authorized_keys"))]
        needed += [(what, full_path(path)) for what, path in self.fields["in_use"]]
        for what, path in self.fields["being_read"]:
            if real.startswith(os.path.join(os.path.realpath(full_path(path)), "")):
                raise Refused(f"It is part of {what}.")
            needed.append((what, full_path(path)))
        for what, path in needed:
            ways = {path, os.path.realpath(path)}
            if any(f"{way}/".startswith((f"{real}/", f"{self.path}/")) for way in ways):
                raise Refused(f"It {'is' if ways & {real, self.path} else 'holds'} {what}.")


def sorted_names(folder: str, search: str) -> List[str]:
    """Folders come first."""
    real = os.path.realpath(folder)
    folders: List[str] = []
    others: List[str] = []
    for item in os.scandir(folder):
        if search and search not in as_text(item.name).lower():
            continue
        if not (item.name.startswith("secrets") and is_secret(os.path.join(real, item.name))):
            is_folder = os.path.isdir(item.path) if item.is_symlink() else item.is_dir()
            (folders if is_folder else others).append(item.name)
    is_small = len(folders) + len(others) <= MAX_SORTED_NATURALLY
    for names in (folders, others):
        names.sort(key=natural_order if is_small else None)
    return folders + others


def entries(paths: List[str]) -> Iterator[Json]:
    for path in paths:
        with suppress(FileNotFoundError):
            yield entry(path)


def entry(path: str) -> Json:
    """A link has the kind of its target, unless it leads nowhere."""
    found, link = os.lstat(path), ""
    if stat.S_ISLNK(found.st_mode):
        link = as_text(os.readlink(path))
        with suppress(OSError):
            found = os.stat(path)
    name, is_file = os.path.basename(path), kind_of(found) == "file"
    is_unfinished = is_file and is_partial(name)
    return {
        "name": as_text(name) or "/",
        "kind": "partial" if is_unfinished else kind_of(found),
        "size": found.st_size if is_file else None,
        "modified": found.st_mtime,
        "link": link,
        "upload_of": as_text(target_of(name)) if is_unfinished else "",
        "version": version_of(found),
        "executable": is_file and bool(found.st_mode & stat.S_IXUSR),
    }


def status(path: str) -> Json:
    try:
        found = entry(path)
    except OSError as error:
        kind = "denied" if isinstance(error, PermissionError) else "missing"
        folder = nearest(path)
        found = {"kind": kind, "nearest": as_text(folder)}
        found["writable"] = os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)
    else:
        enter = os.X_OK if found["kind"] == "folder" else 0
        found["readable"] = os.access(path, os.R_OK | enter)
        found["writable"] = os.access(path, os.W_OK | enter)
    return dict(found, path=as_text(path))


def nearest(path: str) -> str:
    while path != "/" and not os.path.exists(path):
        path = os.path.dirname(path)
    return path


def version_of(found: os.stat_result) -> str:
    return f"{found.st_size:x}-{abs(found.st_mtime_ns):x}-{found.st_ino:x}"


def reraise(error: OSError) -> None:
    raise error


def stop_deleting(_: object, path: str, failure: Any) -> None:
    """rmtree's own error has only the last part of the path."""
    error = failure[1]
    if not isinstance(error, FileNotFoundError):
        said = f"{error.strerror or error}. The delete stopped there, and other files may be gone"
        raise OSError(error.errno, said, path)


def refusal(error: Exception, path: str) -> Json:
    if isinstance(error, OSError):
        named = error.filename if str(error.filename).startswith("/") else path
        kind = KINDS_OF_ERROR.get(error.errno or 0, "refused")
        return {"kind": kind, "message": f"{error.strerror or error}.", "path": as_text(named)}
    return {"kind": getattr(error, "kind", "refused"), "message": str(error), "path": as_text(path)}


def serve(fields: Json, source: BinaryIO, out: BinaryIO) -> bool:
    """Whether another request can follow."""
    request = Request(fields, source, out)
    try:
        reply = getattr(request, fields["action"])()
        if reply is not None:
            request.reply.answer({"kind": "done", "path": as_text(request.path), **reply})
    except (OSError, Refused, RecursionError) as error:
        # Once bytes are flowing, stopping short of their length is the only way left to say no.
        if request.reply.answered:
            raise
        request.reply.answer(refusal(error, request.path))
    out.flush()
    return request.body.discard_if_short()


if __name__ == "__main__":
    widen(0, 1)
    for line in sys.stdin.buffer:
        if not serve(json.loads(line), sys.stdin.buffer, sys.stdout.buffer):
            break
