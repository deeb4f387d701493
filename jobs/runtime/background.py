"""Background threads, of which a process has one each, started when first needed."""

import threading
from collections.abc import Callable

_started: dict[Callable[[], None], threading.Thread] = {}


def keep_running(work: Callable[[], None], name: str) -> None:
    # functools.cache would start one for each of the threads that arrive together.
    if work not in _started:
        thread = threading.Thread(target=work, name=name, daemon=True)
        if _started.setdefault(work, thread) is thread:
            thread.start()
