"""Timing the same page in two settings."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import requests

from benchmarks.rig.rows import Spread, interleaved, p95
from benchmarks.rig.site import Member

PAIRS, LOADS_A_TURN = 7, 6


class Timing(NamedTuple):
    """In milliseconds: the median of each turn, and the p95 of all its loads."""

    turns: Spread
    p95: float


def compare(first: tuple[Member, str], second: tuple[Member, str]) -> tuple[Timing, Timing]:
    with requests.Session() as http:
        http.trust_env = False
        turns = [_turn(http, *first), _turn(http, *second)]
        interleaved(turns[0], turns[1], pairs=1)  # templates are compiled on first use
        ours, theirs = interleaved(turns[0], turns[1], PAIRS)
    return _timing(ours), _timing(theirs)


def _turn(http: requests.Session, member: Member, path: str) -> Callable[[], list[float]]:
    def load() -> float:
        began = time.perf_counter()
        reply = http.get(member.api.url + path, cookies=member.cookies, allow_redirects=False)
        assert reply.status_code == 200, f"{path} answered {reply.status_code}"
        return 1000 * (time.perf_counter() - began)

    return lambda: [load() for _ in range(LOADS_A_TURN)]


def _timing(turns: list[list[float]]) -> Timing:
    medians = Spread(map(statistics.median, turns), " ms", digits=0)
    return Timing(medians, p95([load for turn in turns for load in turn]))
