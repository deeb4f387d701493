"""Which workers are alive, and which of them serves an account.

Each worker holds the first free numbered seat, and reads that seat's Celery queue. All of an
account's work goes to one seat, so that however many workers there are, it logs in once.
"""

import hashlib
import itertools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from jobs import locks
from jobs.models import Account

ANY_WORKER = "muster"
HEARTBEAT_SECONDS = 3
SILENT_SECONDS = 20


class Seat(NamedTuple):
    queue: str
    # Empty if it serves every cluster.
    clusters: tuple[str, ...] = ()


@contextmanager
def seated(clusters: Sequence[str] = ()) -> Iterator[Seat]:
    for number in itertools.count():
        seat = Seat(f"worker-{number}", tuple(clusters))
        with locks.held(seat.queue) as free:
            if free:
                locks.path_of(seat.queue).write_text(" ".join(clusters))
                note_sweep()  # or pages would warn until beat's first tick
                with _beating(seat):
                    yield seat
                return


def alive() -> list[Seat]:
    seats = []
    for path in sorted(locks.path_of("").glob("worker-*")):
        if locks.is_held(path.name) and _is_recent(path.name):
            seats.append(Seat(path.name, tuple(path.read_text().split())))
    return seats


def seat_for(account: Account, seats: Sequence[Seat]) -> Seat | None:
    dedicated = [seat for seat in seats if account.cluster.name in seat.clusters]
    candidates = dedicated or [seat for seat in seats if not seat.clusters]
    # By the highest hash, so that a worker that comes or goes moves only its own share.
    return max(candidates, key=lambda seat: _hash(f"{seat.queue} {account.pk}"), default=None)


def note_sweep() -> None:
    with suppress(OSError):
        locks.path_of("swept").touch()


def are_sweeping() -> bool:
    """Whether beat, the broker and a worker have all worked lately."""
    return _is_recent("swept")


@contextmanager
def _beating(seat: Seat) -> Iterator[None]:
    # The lock tells of a dead worker at once. The heartbeat tells of a frozen one.
    left = threading.Event()

    def beat() -> None:
        while not left.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):
                locks.path_of(seat.queue).touch()

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        left.set()


def _is_recent(name: str) -> bool:
    try:
        return time.time() - locks.path_of(name).stat().st_mtime < SILENT_SECONDS
    except FileNotFoundError:
        return False


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
