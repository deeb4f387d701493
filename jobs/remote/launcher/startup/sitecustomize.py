"""Runs inside a task as its Python starts, to tell the supervisor its stacks and why it exits.

It imports only what is built in, since the user's PYTHONPATH could stand in for anything else.
The other ends of its pipes are launcher/stack_probe.py and launcher/exit_report.py.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import faulthandler
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

MAX_FRAMES = 2000
# For a failed process's other exit handlers, such as those that flush its metrics.
EXIT_SECONDS = 5
STACK_BYTES = 4 * 1024**2
# Functions that fetch a `url`, each with the variable that says where to.
DOWNLOADERS = {"urlretrieve": "filename", "_urlretrieve": "filename", "download_url_to_file": "dst"}


class Pipe:
    """A script may close any descriptor, and its number may then become one of its own files."""

    def __init__(self, descriptor: int, inode: int) -> None:
        self.descriptor, self.inode = descriptor, inode

    @property
    def is_open(self) -> bool:
        try:
            facts = os.fstat(self.descriptor)
        except OSError:
            return False
        return facts.st_ino == self.inode and facts.st_mode & 0o170000 == 0o010000

    def send(self, text: str) -> None:
        data = text.encode()
        while data and self.is_open:
            data = data[os.write(self.descriptor, data) :]


def listen(requests: Pipe, replies: Pipe) -> None:
    if not (requests.is_open and replies.is_open):
        return
    os.set_inheritable(requests.descriptor, False)
    os.set_inheritable(replies.descriptor, False)
    before = thread_ids()
    start_thread(requests, replies)
    started = thread_ids() - before
    thread, dumps = (started.pop(), take_signal(replies)) if len(started) == 1 else (0, 0)
    replies.send(f"ready {os.getpid()} {thread} {dumps} {_thread.get_ident()}\n")


def start_thread(requests: Pipe, replies: Pipe) -> None:
    # The thread inherits this mask, and so never takes a signal that the script is waiting for.
    others = set(range(1, _signal.NSIG)) - {_signal.SIGURG, 32, 33}  # those two are glibc's
    mask = _signal.pthread_sigmask(_signal.SIG_SETMASK, others)
    # Grid Engine's h_vmem makes the default as large as the job's whole memory.
    size = _thread.stack_size(STACK_BYTES)
    starting = _thread.allocate_lock()
    starting.acquire()
    try:
        _thread.start_new_thread(serve, (requests, replies, starting))
        # A thread that is still starting when a short script ends can crash an older Python.
        starting.acquire(timeout=10)
    finally:
        _thread.stack_size(size)
        _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)


def thread_ids() -> "set[str]":
    return set(os.listdir("/proc/self/task") if os.path.isdir("/proc/self/task") else ())


def take_signal(replies: Pipe) -> int:
    """Return faulthandler's descriptor. It is closed if the script sets a handler of its own."""
    # Opened afresh, so that this one alone never blocks.
    path = f"/proc/self/fd/{replies.descriptor}"
    dumps = Pipe(os.open(path, os.O_WRONLY | os.O_NONBLOCK), replies.inode)
    faulthandler.register(_signal.SIGURG, dumps.descriptor, all_threads=True)
    set_handler = _signal.signal

    def signal(number: int, handler: object) -> object:
        if number == _signal.SIGURG and dumps.is_open:
            faulthandler.unregister(number)
            os.close(dumps.descriptor)
        return set_handler(number, handler)

    _signal.signal = signal
    return dumps.descriptor


def serve(requests: Pipe, replies: Pipe, starting: "_thread.LockType") -> None:
    starting.release()
    try:
        while True:
            token = os.read(requests.descriptor, 4096).split()[-1].decode()
            replies.send(f"begin {token}\n")
            replies.send(f"{stacks()}end {token}\n")
            if not requests.is_open:
                return
    except Exception:  # The supervisor has gone, or memory has. Nothing belongs in the task's log.
        return


def stacks() -> str:
    """In faulthandler's format, with the threads' names."""
    # In early 3.11, a collection inside _current_frames can deadlock the interpreter.
    collecting = gc.isenabled()
    gc.disable()
    try:
        frames = sys._current_frames()
    finally:
        if collecting:
            gc.enable()
    del frames[_thread.get_ident()]
    threads = getattr(sys.modules.get("threading"), "_active", {})
    lines = []
    for ident, frame in frames.items():
        name = escaped(str(getattr(threads.get(ident), "name", "")))
        lines += [f"Thread {ident:#x} [{name}] (most recent call first):\n", *calls(frame)]
    return "".join(lines)


def calls(frame: "FrameType | None") -> "list[str]":
    lines: list[str] = []
    while frame and len(lines) < MAX_FRAMES:
        file, function = escaped(frame.f_code.co_filename), escaped(frame.f_code.co_name)
        lines.append(f'  File "{file}", line {frame.f_lineno} in {function}\n')
        frame = frame.f_back
    return [*lines, "  ...\n"] if frame else lines


def escaped(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


class Exit:
    """Watches for the script's end."""

    def __init__(self, reports: Pipe) -> None:
        self.reports, self.pid = reports, os.getpid()
        self.has_message, self.printed_before = False, None
        self.is_reported = False
        self.has_peers = bool(os.environ.pop("MUSTER_HAS_PEERS", ""))
        if reports.is_open:
            os.set_inheritable(reports.descriptor, False)

    def watch(self) -> None:
        main, real_exit, real_hook = _thread.get_ident(), sys.exit, sys.excepthook

        def exit(status: "str | int | None" = None) -> None:
            if _thread.get_ident() == main:
                # In an `except` block, the exception is the reason, whatever the message says.
                self.has_message = isinstance(status, str) and not sys.exc_info()[0]
                self.printed_before = getattr(sys, "last_value", None)
            real_exit(status)

        def excepthook(*error: "Any") -> None:
            # A script may call the hook itself, to print an error that it has handled.
            if sys._getframe().f_back is None:
                atexit.register(self.hurry)
            real_hook(*error)

        exit.__module__, exit.__qualname__, exit.__doc__ = "sys", "exit", real_exit.__doc__
        sys.exit = exit  # type: ignore[assignment]
        if self.has_peers:
            sys.excepthook = excepthook
        atexit.register(self.report)

    def hurry(self) -> None:
        """A failed process would wait 5 minutes at JAX's exit barrier, and its peers for it.

        It is registered last, so that it runs before JAX's own handler.
        """
        if "jax" in sys.modules and os.getpid() == self.pid:
            self.report()
            nowhere = os.open(os.devnull, os.O_WRONLY)
            faulthandler.dump_traceback_later(EXIT_SECONDS, file=nowhere, exit=True)

    def report(self) -> None:
        error = getattr(sys, "last_value", None)
        said = f"uncaught {type(error).__name__}" if error is not self.printed_before else ""
        try:
            if os.getpid() == self.pid and (said or self.has_message) and not self.is_reported:
                self.is_reported = True
                self.reports.send(f"{said or 'message'}\n")
                self.reports.send(failed_download(error) if said else "")
        except (OSError, TypeError, ValueError):
            pass


def failed_download(error: "BaseException | None") -> str:
    """The URL and the place of the download that raised it. A log seldom gives the place."""
    for _ in range(8):
        trace = error.__traceback__ if error else None
        while trace:
            frame, trace = trace.tb_frame, trace.tb_next
            if frame.f_code.co_name in DOWNLOADERS:
                url = frame.f_locals.get("url")
                place = frame.f_locals.get(DOWNLOADERS[frame.f_code.co_name])
                if isinstance(url, str) and place:
                    # A login or a query may hold a secret.
                    url = "" if "@" in url or "?" in url else url
                    place = os.path.realpath(os.fsdecode(place))
                    return f"download {escaped(url)}\t{escaped(place)}\n"[:3000]
        error = (error.__cause__ or error.__context__) if error else None
    return ""


def step_aside() -> None:
    """Leave the path and the variables as they would have been without this file."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    sys.path_importer_cache.pop(here, None)
    # A shell script may have added to it meanwhile.
    others = [entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry != here]
    if os.environ.pop("MUSTER_PYTHONPATH", None) is not None or others:
        os.environ["PYTHONPATH"] = ":".join(others)
    else:
        del os.environ["PYTHONPATH"]


if __name__ == "sitecustomize":
    step_aside()
    try:
        Exit(Pipe(*map(int, os.environ.pop("MUSTER_EXIT_PIPE", "-1 0").split()))).watch()
        numbers = [int(word) for word in os.environ.pop("MUSTER_STACK_PIPES").split()]
        listen(Pipe(*numbers[:2]), Pipe(*numbers[2:]))
    except Exception:  # The task runs without them.
        pass
    # Load the one that this hides. If there is none, `site` expects the ImportError.
    del sys.modules["sitecustomize"]
    __import__("sitecustomize")
