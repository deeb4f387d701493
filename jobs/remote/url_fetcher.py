"""Fetches URLs with the login node's curl or wget. jobs/remote/operation.py runs it.

Bytes collect in a hidden folder beside the target, with a note of what they are part of. A later
try goes on from them only if the server still describes the file in the same way.
"""

import json
import os
import re
import shutil
import time
from contextlib import suppress
from typing import Dict, List, NamedTuple, Optional, Tuple

from jobs.remote.operation import (
    MORE_ROOM,
    Failed,
    Json,
    Progress,
    call,
    in_units,
    put_in_place,
    require_free,
    say,
    workspace,
)

PROTOCOLS = "=http,https,ftp"
CONNECT_SECONDS, STALL_SECONDS = 30, 120
# wget gives up at this many, and curl at 50.
MAX_REDIRECTS = 20
# In a row, of tries that get no further.
MAX_FRUITLESS_TRIES = 3
REPLACE = "Choose another name, or ask for it to be replaced."
NO_WAY_OUT = (
    "Check the URL. If the site has a proxy, export https_proxy and http_proxy in your login "
    "profile. If the login node has no internet, upload the file under Files."
)
# What curl or wget says, and what that means.
CAUSES = [
    ("No space left|quota exceeded|curl: .23.", "The disk or your quota is full.", MORE_ROOM),
    (
        "resolve proxy|[Pp]roxy tunnel|CONNECT",
        "The site's proxy did not let it through.",
        NO_WAY_OUT,
    ),
    ("resolve host", "The login node cannot find that host.", NO_WAY_OUT),
    (
        "certificate",
        "The server's certificate cannot be verified.",
        "Check the URL. If the site has its own CA bundle, export SSL_CERT_FILE in your profile.",
    ),
    (
        "Protocol .{1,40} (not supported|disabled)|Unsupported scheme",
        "The server redirects to something other than http, https or ftp.",
        "Check the URL.",
    ),
    ("curl: .(9|78).|No such (file|directory)", "The server has no such file.", "Check the URL."),
    ("curl: .67.|Login incorrect", "The server refused the login.", "Check the password."),
    (
        "curl: .7.|refused|unreachable|No route|(Connection|connect).{0,80}(timed out|[Tt]imeout)",
        "The login node cannot connect to that host.",
        NO_WAY_OUT,
    ),
]
NEEDS_LOGIN = "If it needs a login, write the URL as https://NAME:PASSWORD@host/path."
STATUS_FIXES = {
    401: NEEDS_LOGIN,
    403: f"The link may have expired, or the site's proxy may forbid it. {NEEDS_LOGIN}",
    407: "The site's proxy needs a login. Put it in https_proxy, in your login profile.",
    429: "The server has had too many requests. Try again later.",
}


class Answer(NamedTuple):
    """The server's last, after any redirects."""

    status: int
    size: Optional[int]
    # What tells one edition of the file from another.
    marks: List[str]
    is_web_page: bool
    redirects: int = 0


class Cut(Failed):
    """Worth another try."""


class Changed(Exception):
    """The server's file is not the one that was begun."""


def read_answer(text: str) -> Optional[Answer]:
    """From curl's --dump-header or wget's --server-response, of HTTP or FTP."""
    parts = re.split(r"(?m)^ *HTTP/[\d.]+ (\d{3})\b.*\n", text)
    numbers = re.findall(r"(?m)^ *213 (\d{1,18})\s*$", parts[-1])
    if numbers:  # FTP's answers to MDTM and SIZE, in that order
        return Answer(200, int(numbers[-1]), numbers, False)
    if len(parts) < 3:
        return None
    lines = re.findall(r"(?m)^ *([\w-]+): *(.*?)\r?$", parts[-1])
    headers: Dict[str, str] = {name.lower(): value for name, value in lines}
    size = headers.get("content-range", headers.get("content-length", "")).rpartition("/")[2]
    return Answer(
        int(parts[-2]),
        int(size) if re.fullmatch("[0-9]{1,18}", size) else None,
        [size, headers.get("etag", ""), headers.get("last-modified", "")],
        headers.get("content-type", "").startswith("text/html"),
        sum(status.startswith("3") for status in parts[1::2]),
    )


class Download:
    def __init__(self, folder: str, file: Json) -> None:
        self.url, self.shown = file["url"], file["shown"]
        self.data, self.log, self.note = (f"{folder}/{name}" for name in ("data", "log", "note"))
        self.began = (time.monotonic(), 0)

    @property
    def size(self) -> int:
        return os.path.getsize(self.data) if os.path.exists(self.data) else 0

    @property
    def answer(self) -> Optional[Answer]:
        return read_answer(_end_of(self.log))

    def complete(self) -> None:
        furthest, fruitless = self.size, 0
        while True:
            try:
                return self._try()
            except Changed:
                say("The server cannot go on from there, or its file has changed. Starting again.")
                self._discard()
                failure = Failed("The server's file keeps changing.", "Try again later.")
            except Cut as cut:
                failure = cut
            fruitless = 0 if self.size > furthest else fruitless + 1
            furthest = max(furthest, self.size)
            if fruitless >= MAX_FRUITLESS_TRIES:
                raise failure
            time.sleep(max(fruitless - 1, 0))

    def _try(self) -> None:
        if self._noted().get("url") != self.shown:
            self._discard()
        start = self.size
        if start:
            say(f"Going on from {in_units(start)}.")
        with open(self.log, "w"):
            self.began = (time.monotonic(), start)
        status, _, errors = call(*self._command(), tick=self._watch)
        self._watch(has_ended=True)
        answer = self.answer
        if start and (status in (33, 36) or (answer and answer.status == 416)):
            raise Changed
        if status or (answer and (answer.status >= 300 or answer.size not in (None, self.size))):
            raise self._failure(answer, errors or _wgets_words(_end_of(self.log)))

    def _command(self) -> Tuple[List[str], str]:
        """The URL goes to its input, since everyone on the node can read its arguments."""
        if shutil.which("curl"):
            command = ["curl", "--silent", "--show-error", "--fail", "--location", "--globoff"]
            command += ["--proto", PROTOCOLS, "--proto-redir", PROTOCOLS, "--netrc-optional"]
            command += ["--connect-timeout", str(CONNECT_SECONDS)]
            command += ["--speed-limit", "1", "--speed-time", str(STALL_SECONDS)]
            command += ["--remote-time", "--continue-at", "-", "--dump-header", self.log]
            return [
                *command,
                "--output",
                self.data,
                "--config",
                "-",
            ], f"url = {json.dumps(self.url)}"
        if shutil.which("wget"):
            command = ["wget", "--no-verbose", "--server-response", "--tries=1", "--continue"]
            command += [f"--connect-timeout={CONNECT_SECONDS}", f"--read-timeout={STALL_SECONDS}"]
            # After a redirect, it may ask on a connection that the server has just closed.
            command += ["--no-http-keep-alive"]
            command += ["--no-glob", "-o", self.log, "-O", self.data, "--input-file=-"]
            return command, f"{self.url}\n"
        raise Failed("The login node has neither curl nor wget.", "Upload the file under Files.")

    def _watch(self, has_ended: bool = False) -> None:
        size, (since, start) = self.size, self.began
        # The headers are all there once the body has begun.
        answer = self.answer if size > start or has_ended else None
        if not answer or answer.status >= 300 or (size == start and answer.size is None):
            return
        note = {"url": self.shown, "marks": answer.marks}
        if self._noted() != note:
            if start:
                raise Changed
            with open(self.note, "w") as file:
                json.dump(note, file)
        self._require_room(answer.size or 0)
        speed = (size - start) / max(time.monotonic() - since, 0.001)
        Progress.count(size, answer.size, f", {in_units(speed)}/s")

    def _require_room(self, whole: int) -> None:
        """Or it would fill the disk before failing, and running jobs would fail with it."""
        disk = shutil.disk_usage(os.path.dirname(self.data))
        if disk.total and whole - self.size > disk.free:
            room = in_units(disk.free + self.size)
            if not self.began[1]:
                self._discard()
            raise Failed(f"It is {in_units(whole)}, and the disk has room for {room}.", MORE_ROOM)

    def _failure(self, answer: Optional[Answer], said: str) -> Failed:
        for pattern, cause, fix in CAUSES:
            if re.search(pattern, re.sub(r"(?:https?|ftp)://\S+", "", said)):
                return Failed(cause, fix, said)
        if answer and answer.redirects >= MAX_REDIRECTS:
            return Failed("The server redirects without end.", "It may need a browser.", said)
        if answer and answer.status >= 400:
            status = answer.status
            fix = STATUS_FIXES.get(status, "Check the URL." if status < 500 else "Try again later.")
            cause = "has no such file" if status in (404, 410) else "refused"
            return Failed(f"The server {cause} (HTTP {status}).", fix, said)
        fix = "Fetch it again, and it goes on where it stopped if the server allows that."
        return Cut(f"The download broke off after {in_units(self.size)}.", fix, said)

    def _noted(self) -> Json:
        with suppress(OSError, ValueError), open(self.note) as file:
            return dict(json.load(file))
        return {}

    def _discard(self) -> None:
        for path in (self.data, self.note):
            with suppress(FileNotFoundError):
                os.remove(path)


def _end_of(path: str) -> str:
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - 100_000, 0))
        return os.fsdecode(file.read())


def _wgets_words(log: str) -> str:
    if shutil.which("curl"):
        return ""
    return "\n".join([line for line in log.splitlines() if not line.startswith(" ")][-5:])


def fetch(file: Json, overwrite: bool) -> List[str]:
    """Return its warnings."""
    target = file["path"]
    if os.path.isdir(target):
        raise Failed(f"{target} is a folder.", "Choose another name.")
    if not overwrite:
        require_free(target, REPLACE)
    say(f"Fetching {file['shown']}")
    with workspace(target, "fetching") as folder:
        download = Download(folder, file)
        try:
            download.complete()
        except BaseException as error:
            if not download.size:
                shutil.rmtree(folder, ignore_errors=True)
            elif isinstance(error, Failed):
                error.fix += f" The first {in_units(download.size)} stay in {folder}."
            raise
        size, answer = download.size, download.answer
        with open(download.data, "ab") as data:
            os.fsync(data.fileno())
        # With the server's date, a purge of old files on scratch would take it at once.
        os.utime(download.data)
        if overwrite:
            os.rename(download.data, target)
        else:
            put_in_place(download.data, target, REPLACE)
        shutil.rmtree(folder, ignore_errors=True)
    say(f"Saved {target} ({in_units(size)}).")
    if answer and answer.is_web_page and not target.lower().endswith((".html", ".htm")):
        return [
            f"The server calls {os.path.basename(target)} a web page: it may be a sign-in page."
        ]
    return []


def run(request: Json) -> Json:
    files, warnings = request["files"], []
    for file in files:
        if len(files) > 1 and not request["overwrite"] and os.path.isfile(file["path"]):
            warnings.append(f"{os.path.basename(file['path'])} was there already, and was kept.")
        else:
            warnings += fetch(file, request["overwrite"])
    return {"size": sum(os.path.getsize(file["path"]) for file in files), "warnings": warnings}
