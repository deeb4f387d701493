"""An upload on the login node: a partial file beside its target, which a rename completes.

The partial file's size is the only record of progress. Its name holds a key that stands for the
source file, so the bytes of a different file never go on from it.
"""

import fcntl
import os
import stat
import time
from contextlib import contextmanager, suppress
from typing import BinaryIO, Iterator

from jobs.remote.disk_paths import is_partial, partial_path, remove_partials, rename_if_free
from jobs.remote.files import Json, Refused, closing

PIECE = 256 * 1024
# After a refusal, a body with no more than this left is read past. A longer one ends the program.
SHORT_BODY = 1024**2
# Long enough for a writer whose connection was cut to store what it had been sent.
LOCK_SECONDS = 2.0


class Declined(Refused):
    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Body:
    """The bytes that follow a request."""

    def __init__(self, source: BinaryIO, length: int) -> None:
        self.source, self.left = source, length

    def pieces(self, most: int) -> Iterator[memoryview]:
        """Each is overwritten by the next. Fresh memory for each would cost more than the copy."""
        buffer = memoryview(bytearray(min(most, self.left, PIECE)))
        # Asked for more, readinto1 would sit on the bytes that came with the request's line.
        size = len(self.source.peek()) if buffer else 0  # type: ignore[attr-defined]
        while most > 0 and self.left:
            count = self.source.readinto1(buffer[: min(size, most, self.left)])  # type: ignore[attr-defined]
            if not count:
                return
            size, most, self.left = PIECE, most - count, self.left - count
            yield buffer[:count]

    def skip(self, count: int) -> None:
        for _ in self.pieces(count):
            pass

    def discard_if_short(self) -> bool:
        if self.left <= SHORT_BODY:
            self.skip(self.left)
        return not self.left


class PartialFile:
    def __init__(self, target: str, fields: Json) -> None:
        self.target, self.fields = target, fields
        self.path = partial_path(target, fields["key"])
        self.size: int = fields["size"]

    def write(self, body: Body) -> Json:
        """With no offset, begin the upload, or find it begun. The body then starts at byte 0."""
        offset = self.fields["offset"]
        if offset is None:
            self.prepare()
        elif not os.path.lexists(self.path):
            return self.expect(offset, self.progress())
        with self.locked(os.O_CREAT if offset is None else 0) as descriptor:
            reached = os.fstat(descriptor).st_size
            if offset is None:
                body.skip(reached)
            else:
                self.expect(offset, {"offset": reached})
            self.append(descriptor, reached, body)
            return self.settle(descriptor)

    def progress(self) -> Json:
        """It has all the bytes only once it has its name."""
        with suppress(FileNotFoundError):
            found = os.lstat(self.path)
            if found.st_size < self.size:
                return {"offset": found.st_size}
            with self.locked() as descriptor:
                return self.settle(descriptor)
        with suppress(FileNotFoundError):
            found = os.lstat(self.target)
            same_time = abs(found.st_mtime - self.fields["modified"] / 1000) < 2
            if same_time and (found.st_ino, found.st_size) == (self.fields["inode"], self.size):
                return {"offset": self.size}
        raise Declined("gone", "Its partial file has been removed. Send it again.")

    def remove(self) -> Json:
        with suppress(FileNotFoundError):
            os.unlink(self.path)
        return {}

    def expect(self, offset: int, progress: Json) -> Json:
        if offset != progress["offset"]:
            message = f"The cluster has {progress['offset']:,} of its bytes, not {offset:,}."
            raise Declined("changed", message)
        return progress

    def prepare(self) -> None:
        folder = os.path.dirname(self.target)
        if is_partial(self.target):
            raise Refused("That is the name of an unfinished upload. Choose another.")
        if os.path.isdir(self.target):
            raise Refused("A folder has that name.")
        with suppress(FileNotFoundError):
            os.lstat(self.target)  # It also finds a name that is too long.
            if not self.fields["overwrite"]:
                raise Declined("exists", "")
        os.makedirs(folder, exist_ok=True)
        disk = os.statvfs(folder)
        free = disk.f_bavail * disk.f_frsize
        needed = self.size - (os.path.getsize(self.path) if os.path.exists(self.path) else 0)
        if disk.f_blocks and needed > free:
            raise Declined("full", f"It needs {needed:,} more bytes, and {free:,} are free.")

    @contextmanager
    def locked(self, flags: int = 0) -> Iterator[int]:
        mode = 0o777 if self.fields["executable"] else 0o666
        with suppress(FileNotFoundError):  # What replaces a private file is private throughout.
            mode = stat.S_IMODE(os.stat(self.target).st_mode) & 0o777 | 0o600 | mode & 0o100
        try:
            descriptor = os.open(self.path, os.O_WRONLY | os.O_NOFOLLOW | flags, mode)
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.target) from None
        with closing(descriptor):
            if not (wait_for_lock(descriptor) and self.is_at(self.path, descriptor)):
                raise Declined("busy", "Another upload is writing it.")
            yield descriptor

    def append(self, descriptor: int, offset: int, body: Body) -> None:
        for rest in body.pieces(self.size - offset):
            # At an offset, so that even with no locks two writers put each byte in its own place.
            while rest:
                count = os.pwrite(descriptor, rest, offset)
                rest, offset = rest[count:], offset + count
        os.close(os.dup(descriptor))  # NFS tells of a full disk only at a close.

    def settle(self, descriptor: int) -> Json:
        found = os.fstat(descriptor)
        if not self.is_at(self.path, descriptor):
            raise Declined("gone", "Its partial file has been removed. Send it again.")
        if found.st_size > self.size:
            raise Refused("Its partial file is too long. Remove that, and send it again.")
        if found.st_size == self.size:
            os.utime(descriptor, (time.time(), self.fields["modified"] / 1000))
            self.complete(descriptor)
        return {"offset": found.st_size, "inode": found.st_ino}

    def complete(self, descriptor: int) -> None:
        if self.is_at(self.target, descriptor):  # An earlier try was cut off within the rename.
            os.unlink(self.path)
        elif self.fields["overwrite"]:
            os.replace(self.path, self.target)
        else:
            try:
                rename_if_free(self.path, self.target)
            except FileExistsError:
                raise Declined("exists", "It appeared during the upload.") from None
        remove_partials(self.target, self.size)

    def is_at(self, path: str, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.lstat(path), os.fstat(descriptor))
        except FileNotFoundError:
            return False


def wait_for_lock(descriptor: int) -> bool:
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
            continue
        except OSError:  # Lustre may be mounted without locks.
            pass
        return True
