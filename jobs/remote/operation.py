"""Runs a fetch, an unpacking or a clone on the login node, and reports on it as it goes.

Its input is one line of JSON: the `source` of the module to run, the `request` for that module's
`run`, and a login shell's `variables`. It stops when its input closes. Each line that it prints is
JSON too. The other end is jobs/clusters/remote_operation.py.
"""

import errno
import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from jobs.remote.disk_paths import as_name, rename_if_free

Json = Dict[str, Any]

TICK_SECONDS = 0.5
# An operation that has just been stopped may still be clearing up.
LOCK_SECONDS = 10
MORE_ROOM = "Delete something, or choose a folder with more room, such as one on scratch."

_printing = threading.Lock()


class Failed(Exception):
    def __init__(self, cause: str, fix: str = "", output: str = "") -> None:
        super().__init__(cause)
        self.fix, self.output = fix, output


class Progress:
    """A line that is told at every tick, which also shows that the login node is alive."""

    line = ""

    @classmethod
    def count(cls, done: int, total: Optional[int], more: str = "") -> None:
        share = f" of {in_units(total)} ({min(100, 100 * done // total)}%)" if total else ""
        cls.line = f"{in_units(done)}{share}{more}"


def tell(**message: Any) -> None:
    with _printing:
        sys.stdout.write(json.dumps(recoded(message, readable)) + "\n")
        sys.stdout.flush()


def say(line: str) -> None:
    Progress.line = ""
    tell(line=line)


def in_units(size: float) -> str:
    """In steps of 1,024, as the pages count."""
    for unit in ("bytes", "KB", "MB", "GB"):
        if size < 1024:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1024
    return f"{size:.1f} TB"


def native(text: str) -> str:
    """Names are UTF-8 on the disk, though in the C locale Python 3.6 takes them for ASCII."""
    return os.fsdecode(text.encode("utf-8", "surrogateescape"))


def readable(text: str) -> str:
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


def recoded(value: Any, recode: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: recoded(each, recode) for key, each in value.items()}
    if isinstance(value, list):
        return [recoded(each, recode) for each in value]
    return recode(value) if isinstance(value, str) else value


def call(
    command: List[str], given: str = "", tick: Optional[Callable[[], None]] = None
) -> Tuple[int, str, str]:
    """Its exit status, output and errors. It has no terminal, so it cannot prompt."""
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    ended: List[Tuple[bytes, bytes]] = []
    talk = threading.Thread(target=lambda: ended.append(child.communicate(os.fsencode(given))))
    talk.daemon = True
    try:
        talk.start()
        while talk.is_alive():
            talk.join(TICK_SECONDS / 2)
            if tick:
                tick()
    except BaseException:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
        talk.join(5)
        raise
    output, errors = ended[0]
    return child.returncode, os.fsdecode(output), os.fsdecode(errors[-4000:])


@contextmanager
def scratch_folder() -> Iterator[str]:
    folder = tempfile.mkdtemp(prefix="muster-")
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def workspace(target: str, doing: str) -> Iterator[str]:
    """A hidden folder beside the target, for one operation at a time. The caller removes it."""
    parent, name = os.path.split(target)
    digest = hashlib.sha256(os.fsencode(name)).hexdigest()[:12]
    folder = os.path.join(parent, f".{doing}-{digest}")
    with open(_lock_in(folder, name)):
        yield folder


def _lock_in(folder: str, name: str) -> int:
    deadline, path = time.monotonic() + LOCK_SECONDS, os.path.join(folder, "lock")
    while time.monotonic() < deadline:
        os.makedirs(folder, 0o700, exist_ok=True)
        if os.path.islink(folder) or os.stat(folder).st_uid != os.getuid():
            raise Failed(f"{folder} is in the way, and is not yours.", "Choose another name.")
        lock = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
        if _take(lock) and os.path.exists(path) and os.path.samestat(os.fstat(lock), os.stat(path)):
            return lock
        os.close(lock)
        time.sleep(0.1)
    raise Failed(f"Another operation is writing {name}.", "Let it end, or stop it.")


def _take(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # Lustre is often mounted without locks.
        pass
    return True


def require_free(target: str, fix: str) -> None:
    if os.path.lexists(target):
        raise Failed(f"{target} already exists, and was left as it is.", fix)


def put_in_place(made: str, target: str, fix: str) -> None:
    """Give it its final name, unless something has taken that meanwhile."""
    try:
        rename_if_free(made, target)
    except FileExistsError:
        require_free(target, fix)
        raise


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _explain(error) from None


def _explain(error: OSError) -> Failed:
    if error.errno == errno.ENOSPC:
        return Failed("The disk is full.", MORE_ROOM)
    if error.errno == errno.EDQUOT:
        return Failed("Your disk quota is used up.", MORE_ROOM)
    path = str(error.filename or "A file")
    if os.path.basename(path).startswith((".fetching-", ".unpacking-")):
        path = os.path.dirname(path)
    return Failed(f"{path}: {error.strerror or error}.", "Check the path, and your rights there.")


def _stop_when_input_closes(main_thread: int) -> None:
    while os.read(0, 4096):
        pass
    signal.pthread_kill(main_thread, signal.SIGTERM)


def _tell_progress() -> None:
    with suppress(OSError):
        while True:
            time.sleep(TICK_SECONDS)
            tell(progress=Progress.line)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(1)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline().decode())
    os.environ.update(recoded(order["variables"], native), LC_ALL="C")
    signal.signal(signal.SIGTERM, _stop)
    threading.Thread(
        target=_stop_when_input_closes, args=[threading.get_ident()], daemon=True
    ).start()
    threading.Thread(target=_tell_progress, daemon=True).start()
    sys.modules["jobs.remote.operation"] = sys.modules[__name__]
    module: Json = {"__name__": "muster"}
    exec(order["source"], module)
    try:
        with explaining():
            tell(result=module["run"](recoded(order["request"], as_name)))
    except Failed as failure:
        tell(failure={"cause": str(failure), "fix": failure.fix, "output": failure.output})
    finally:
        # Python aborts if it ends while another thread is printing.
        _printing.acquire(timeout=5)


if __name__ == "__main__":
    main()
