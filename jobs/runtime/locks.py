"""Locks between threads and processes. The kernel frees a dead holder's at once."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings


def path_of(name: str) -> Path:
    folder = Path(settings.MUSTER_DATA, "locks")
    folder.mkdir(exist_ok=True)
    return folder / name


@contextmanager
def held(name: str, shared: bool = False) -> Iterator[bool]:
    """Yield whether the lock was free. It never waits."""
    descriptor = os.open(path_of(name), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield _take(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def is_held(name: str) -> bool:
    with held(name, shared=True) as free:
        return not free


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
