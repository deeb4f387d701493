"""A bounded pipe of files under MUSTER_DATA, from the worker that fetches to the web process.

The reader deletes each piece that it has read, and the whole folder when it leaves. The writer
holds a lock on the folder, so the reader learns at once if it has died.
"""

import asyncio
import fcntl
import itertools
import os
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from jobs.results.contents import PIECE, Unavailable

MOST_PIECES = 16
CAPACITY = MOST_PIECES * PIECE
PICKUP_SECONDS = 20
PATIENCE_SECONDS = 150
LOOK_EVERY_SECONDS = 0.01


class Spool:
    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = _root() / name
        self._request = self._folder / "request"
        self._reply = self._folder / "reply"

    @classmethod
    def holding(cls, request: str) -> "Spool":
        spool = cls(secrets.token_hex(16))
        try:
            _remove_abandoned()
            spool._folder.mkdir(parents=True)
            spool._request.write_text(request)
        except OSError as error:
            raise Unavailable(f"The portal cannot write to its disk: {error.strerror}.") from None
        return spool

    def reply(self) -> bytes:
        began = time.monotonic()
        while (reply := self._take(self._reply, began)) is None:
            time.sleep(LOOK_EVERY_SECONDS)
        return reply

    async def body(self, length: int) -> AsyncIterator[bytes]:
        try:
            for path in self._pieces():
                if length <= 0:
                    return
                began = time.monotonic()
                while (piece := await asyncio.to_thread(self._take, path, began)) is None:
                    await asyncio.sleep(LOOK_EVERY_SECONDS)
                length -= len(piece)
                yield piece
        finally:
            self.remove()

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @contextmanager
    def claimed(self) -> Iterator[str]:
        """The request, for its one writer. FileNotFoundError if it is taken or its reader left."""
        with self._locked(fcntl.LOCK_EX):
            request = self._request.read_text()
            self._request.unlink()
            yield request

    def write(self, reply: bytes, body: Iterable[bytes] = ()) -> None:
        self._put(self._reply, reply)
        for number, (path, piece) in enumerate(zip(self._pieces(), body, strict=False)):
            self._wait_until_read(self._folder / str(number - MOST_PIECES))
            self._put(path, piece)

    def _pieces(self) -> Iterator[Path]:
        return (self._folder / str(number) for number in itertools.count())

    def _put(self, path: Path, data: bytes) -> None:
        draft = self._folder / "draft"
        draft.write_bytes(data)
        draft.rename(path)

    def _wait_until_read(self, path: Path) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while path.exists():
            if time.monotonic() > deadline:
                self.remove()
            time.sleep(LOOK_EVERY_SECONDS)

    def _take(self, path: Path, began: float) -> bytes | None:
        # Asked first, because the writer may put its last piece and leave in between.
        problem = self._problem(time.monotonic() - began)
        with suppress(FileNotFoundError):
            data = path.read_bytes()
            path.unlink()
            return data
        if problem:
            self.remove()
            raise Unavailable(problem)
        return None

    def _problem(self, waited: float) -> str:
        if self._request.exists():
            return "No worker took the request." if waited > PICKUP_SECONDS else ""
        if not self._has_writer():
            return "The transfer from the cluster was cut off."
        return "The cluster did not answer in time." if waited > PATIENCE_SECONDS else ""

    def _has_writer(self) -> bool:
        try:
            with self._locked(fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except OSError as error:
            return isinstance(error, BlockingIOError)

    @contextmanager
    def _locked(self, kind: int) -> Iterator[None]:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, kind)
            yield
        finally:
            os.close(descriptor)


def _root() -> Path:
    return Path(settings.MUSTER_DATA, "spool")


def _remove_abandoned() -> None:
    for folder in _root().glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > 2 * PATIENCE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
