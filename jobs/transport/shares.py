"""A connection's places for one kind of work, shared out among the people who use its account."""

import threading
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple


class Shares:
    """Nobody gets all the places, and a free one goes to the waiting person who holds fewest."""

    def __init__(self, places: int, each: int) -> None:
        self._places, self._each = places, each
        self._held: Counter[Hashable] = Counter()
        self._waiting: dict[object, Hashable] = {}
        self._changed = threading.Condition()

    def acquire(self, person: Hashable, timeout: float) -> bool:
        ticket = object()
        with self._changed:
            self._waiting[ticket] = person
            if granted := self._changed.wait_for(lambda: self._is_next(ticket), timeout):
                self._held[person] += 1
            del self._waiting[ticket]
            self._changed.notify_all()
        return granted

    def release(self, person: Hashable) -> None:
        with self._changed:
            self._held[person] -= 1
            self._changed.notify_all()

    def _is_next(self, ticket: object) -> bool:
        first = min(self._waiting, key=lambda each: self._held[self._waiting[each]])
        has_room = self._held.total() < self._places
        return first is ticket and has_room and self._held[self._waiting[ticket]] < self._each


class Share(NamedTuple):
    """One person's view of them, which is used as a semaphore is."""

    shares: Shares
    person: Hashable

    def acquire(self, *, timeout: float) -> bool:
        return self.shares.acquire(self.person, timeout)

    def release(self) -> None:
        self.shares.release(self.person)
