"""One file's way to or from a cluster. Each try goes on from the bytes that have arrived."""

import base64
import hashlib
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.client import HTTPMessage
from typing import BinaryIO
from urllib.parse import quote

from jobs.remote.disk_paths import as_name, partial_path, remove_partials, rename_if_free
from portal.cli.client.connection import Failure, Refused, Unreachable
from portal.cli.client.cp.planning import Copy
from portal.cli.client.cp.sides import Cluster, version_of

PIECE = 1024**2
# One request's share of a file: small at first, and within what a proxy already allows for code.
FIRST_CHUNK, MAX_CHUNK = 256 * 1024, 96 * 1024**2
QUICK_SECONDS = 1
PATIENCE_SECONDS = 300


class Transfer:
    def __init__(
        self, cluster: Cluster, copy: Copy, overwrite: bool, advance: Callable[[int], None]
    ) -> None:
        self.cluster, self.portal, self.copy = cluster, cluster.portal, copy
        self.overwrite, self._advance = overwrite, advance
        self.offset = 0

    def run(self, waiting: Callable[[Failure], None]) -> None:
        """Wait out a cut or a restart, for as long as each brings some progress."""
        furthest, since, pause = 0, time.monotonic(), 0.25
        while True:
            try:
                return self.attempt()
            except (Unreachable, Refused) as error:
                if isinstance(error, Refused) and not self.may_pass(error):
                    raise
                if self.offset > furthest:
                    furthest, since, pause = self.offset, time.monotonic(), 0.25
                if time.monotonic() - since > PATIENCE_SECONDS:
                    raise Unreachable(f"{error} Run the same command to go on.") from None
                waiting(error)
                time.sleep(pause := min(2 * pause, 5))

    def attempt(self) -> None:
        raise NotImplementedError

    def may_pass(self, error: Refused) -> bool:
        return error.status in (423, 503)

    def reach(self, offset: int) -> None:
        self._advance(offset - self.offset)
        self.offset = offset


class Upload(Transfer):
    """By tus. Beginning the same file again finds its partial file, so no address is kept."""

    _address = _method = ""

    def attempt(self) -> None:
        item, chunk = self.copy.item, FIRST_CHUNK
        with open(as_name(self.copy.source), "rb", buffering=0) as file:
            if self._address:
                self.reach(int(self._ask("HEAD", self._address, {})["Upload-Offset"]))
            else:
                self._begin(file)
            while self.offset < item.size:
                began, place = time.monotonic(), {"Upload-Offset": str(self.offset)}
                self._send("PATCH", self._address, place, file, chunk)
                if time.monotonic() - began < QUICK_SECONDS:
                    chunk = min(8 * chunk, MAX_CHUNK)

    def may_pass(self, error: Refused) -> bool:
        # With another offset than was thought. A HEAD tells that from a file in the way.
        return super().may_pass(error) or (error.status == 409 and self._method == "PATCH")

    def _begin(self, file: BinaryIO) -> None:
        item = self.copy.item
        metadata = {
            "path": self.copy.target,
            "modified": str(round(item.modified * 1000)),
            "fingerprint": item.version,
            "overwrite": str(self.overwrite).lower(),
            "executable": str(item.executable).lower(),
        }
        pairs = (f"{k} {base64.b64encode(v.encode()).decode()}" for k, v in metadata.items())
        headers = {"Upload-Length": str(item.size), "Upload-Metadata": ",".join(pairs)}
        self.reach(0)
        try:
            answer = self._send("POST", f"{self.cluster.route}/uploads", headers, file, FIRST_CHUNK)
        except Refused as error:
            # It may be this very file, and the answer to an earlier try was lost.
            there = self.cluster.item(self.copy.target) if error.status == 409 else None
            if not (there and there.is_copy_of(item)):
                raise
            self.reach(item.size)
        else:
            self._address = answer["Location"].partition("/api/v1")[2]

    def _send(
        self, method: str, route: str, headers: dict[str, str], file: BinaryIO, most: int
    ) -> HTTPMessage:
        length = min(most, self.copy.item.size - self.offset)
        kind = {"Content-Type": "application/offset+octet-stream", "Content-Length": str(length)}
        answer = self._ask(method, route, headers | kind, self._pieces(file, self.offset + length))
        self.reach(int(answer["Upload-Offset"]))
        return answer

    def _ask(
        self, method: str, route: str, headers: dict[str, str], body: Iterator[bytes] | None = None
    ) -> HTTPMessage:
        self._method = method
        with self.portal.open(method, route, {"Tus-Resumable": "1.0.0", **headers}, body) as answer:
            return answer.headers

    def _pieces(self, file: BinaryIO, end: int) -> Iterator[bytes]:
        while self.offset < end:
            try:
                file.seek(self.offset)
                piece = file.read(min(PIECE, end - self.offset))
            except OSError as error:  # or it would be taken for a lost connection
                raise Failure(f"It cannot be read: {error.strerror}.") from None
            if not piece or version_of(os.fstat(file.fileno())) != self.copy.item.version:
                raise Failure("It changed while it was being sent. Run the command again.")
            yield piece
            self.reach(self.offset + len(piece))


class Download(Transfer):
    """Into a partial file whose name stands for the version of the source."""

    def attempt(self) -> None:
        target, item = as_name(self.copy.target), self.copy.item
        os.makedirs(os.path.dirname(target) or ".", exist_ok=True)
        partial = partial_path(target, hashlib.sha256(item.version.encode()).hexdigest()[:16])
        if not (has_partial := os.path.exists(partial)) or os.path.getsize(partial) < item.size:
            self.reach(os.path.getsize(partial) if has_partial else 0)
            if not self._fetch(partial):
                with suppress(FileNotFoundError):
                    os.unlink(partial)
                raise Failure("It changed while it was being fetched. Run the command again.")
        self.reach(item.size)
        os.utime(partial, (time.time(), item.modified))
        (os.replace if self.overwrite else _rename_if_free)(partial, target)
        remove_partials(target, item.size)

    def _fetch(self, partial: str) -> bool:
        """False if the source is no longer the version that was listed."""
        item = self.copy.item
        route = f"{self.cluster.route}/files?path={quote(self.copy.source)}"
        rest = {"Range": f"bytes={self.offset}-{item.size - 1}", "If-Range": f'"{item.version}"'}
        flags = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
        with self.portal.open("GET", route, rest if item.size else {}) as response:
            expected = (206 if item.size else 200, item.size - self.offset)
            if (response.status, response.length) != expected:
                return False
            # Not to append, so that two runs at once put each byte in its own place.
            with open(os.open(partial, flags, 0o777 if item.executable else 0o666), "wb") as file:
                file.seek(self.offset)
                while piece := self.portal.piece_of(response, PIECE):
                    file.write(piece)
                    self.reach(self.offset + len(piece))
        return True


def _rename_if_free(path: str, target: str) -> None:
    # Windows never replaces a file in a rename.
    (rename_if_free if os.name == "posix" else os.rename)(path, target)
