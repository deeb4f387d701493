"""500 job pages open within 10 s, among 1,000 running jobs, beside 50 that do.

Every line that a stream brings counts, from the first page's opening until all have been open 5 s.
"""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from benchmarks.rig.rows import Row, p95
from benchmarks.rig.site import site_on
from benchmarks.rig.stand_in import StandIn, running_its_jobs
from benchmarks.rig.viewers import Page, watching
from benchmarks.scale import Lab
from tests.harness.machine import wait_for

# Each account has 20 jobs, and its member watches 10.
ACCOUNTS = int(os.environ.get("BENCH_ACCOUNTS", "50"))
ARRIVING_SECONDS, SETTLING_SECONDS = 10, 5


class Burst(NamedTuple):
    """In seconds."""

    delays: list[float]
    loaded_in: list[float]
    live_in: list[float]
    dropped: int


def measure() -> Iterator[Row]:
    with StandIn() as cluster, site_on(cluster, ACCOUNTS) as site:
        lab = Lab(site)
        pages = lab.viewers(Page)
        # Or the first burst would count lines that are still on their way from the jobs' start.
        lab.dropped_for([])
        small = _burst(cluster, lab, lab.viewers(Page)[::10])
        big = _burst(cluster, lab, pages)
    case = f"While {len(pages)} job pages open"
    delays = [
        f"{1000 * p95(each.delays):,.0f} ms, of {len(each.delays):,} lines" for each in (big, small)
    ]
    yield Row(
        f"{case}: a line's delay, p95", delays[0], delays[1], "", "< 1 s", p95(big.delays) < 1
    )
    yield Row(
        f"{case}: logs that lack a line", big.dropped, small.dropped, "", "0", not big.dropped
    )
    yield Row(
        f"{case}: until one loads", _span(big.loaded_in), _span(small.loaded_in), "", "", True
    )
    yield Row(f"{case}: until it is live", _span(big.live_in), _span(small.live_in), "", "", True)


def _burst(cluster: StandIn, lab: Lab, pages: list[Page]) -> Burst:
    with ExitStack() as running:
        running.enter_context(running_its_jobs(cluster))
        with watching(pages, arriving_over=ARRIVING_SECONDS):
            wait_for(lambda: all(page.has_arrived for page in pages), 300)
            time.sleep(SETTLING_SECONDS)
            running.close()
            dropped = lab.dropped_for(pages)
    delays = [line.delay for page in pages for line in page.saying("step")]
    return Burst(delays, [p.loaded_in for p in pages], [p.live_in for p in pages], dropped)


def _span(seconds: list[float]) -> str:
    median, most = statistics.median(seconds), max(seconds)
    return f"{median:.2f} s, p95 {p95(seconds):.2f} s, at most {most:.2f} s"
